// Package guestdisk builds the lab node's kernel and disks, and caches them under a digest of what went into them.
package guestdisk

import (
	"context"
	"crypto/ed25519"
	"embed"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/crypto/ssh"

	"github.com/evictd/evictd/test/internal/filelock"
	"github.com/evictd/evictd/test/internal/tools"
)

// The disks are small, so that filling one is quick.
const (
	rootSize, rootInodes       = "2400M", "32768"
	imageFSSize, imageFSInodes = "1536M", "24576"
)

//go:embed overlay customize.sh
var files embed.FS

// Disks holds the paths of what a VM boots from. The VM must not write to them.
type Disks struct {
	Kernel, Root string
	// ImageFS is an empty filesystem. The guest keeps containerd's root on it, if it is attached.
	ImageFS string
	// SSHKey is both the guest's host key and the key that logs in as root.
	SSHKey string
}

// Build returns the disks, building them if the cache does not have them.
func Build(ctx context.Context, progress func(string)) (Disks, error) {
	cache, err := tools.CacheDir("lab")
	if err != nil {
		return Disks{}, err
	}
	lock, err := filelock.Acquire(ctx, filepath.Join(cache, "lock"), func() {
		progress("waiting for another build of the node's disk")
	})
	if err != nil {
		return Disks{}, err
	}
	defer lock.Release()

	tree, err := base(ctx, cache, progress)
	if err != nil {
		return Disks{}, fmt.Errorf("bootstrap Debian: %w", err)
	}
	kubeletPath, err := tools.Find(ctx, tools.Kubelet)
	if err != nil {
		return Disks{}, err
	}
	kubelet, err := os.ReadFile(kubeletPath)
	if err != nil {
		return Disks{}, err
	}
	key, err := contentKey(tree, kubelet)
	if err != nil {
		return Disks{}, err
	}
	dir, err := cached(cache, "disk", key, func(dir string) error {
		progress("building the node's disk")
		return assemble(ctx, dir, tree, kubelet)
	})
	if err != nil {
		return Disks{}, fmt.Errorf("build the node's disk: %w", err)
	}
	in := func(name string) string { return filepath.Join(dir, name) }
	return Disks{Kernel: in("vmlinuz"), Root: in("root.img"), ImageFS: in("imagefs.img"), SSHKey: in("key")}, nil
}

func contentKey(tree string, kubelet []byte) (string, error) {
	parts := [][]byte{kubelet, []byte(filepath.Base(filepath.Dir(tree)) + rootSize + rootInodes + imageFSSize + imageFSInodes)}
	err := fs.WalkDir(files, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := files.ReadFile(path)
		parts = append(parts, []byte(path), data)
		return err
	})
	return digest(parts...), err
}

func assemble(ctx context.Context, dir, tree string, kubelet []byte) error {
	mke2fs, err := tools.Find(ctx, tools.Mke2fs)
	if err != nil {
		return err
	}
	private, public, err := newKey()
	if err != nil {
		return err
	}
	err = errors.Join(
		os.CopyFS(dir, files),
		os.MkdirAll(filepath.Join(dir, "overlay/usr/local/bin"), 0o755),
		os.WriteFile(filepath.Join(dir, "overlay/usr/local/bin/kubelet"), kubelet, 0o755),
		os.WriteFile(filepath.Join(dir, "overlay/etc/ssh/lab_key"), private, 0o600),
		os.WriteFile(filepath.Join(dir, "overlay/etc/ssh/lab_key.pub"), public, 0o644),
		os.WriteFile(filepath.Join(dir, "key"), private, 0o600),
	)
	if err != nil {
		return err
	}
	argv := []string{"sh", "customize.sh", tree, mke2fs, rootSize, rootInodes}
	if os.Geteuid() != 0 {
		fakeroot, err := tools.Find(ctx, tools.Fakeroot)
		if err != nil {
			return err
		}
		argv = append([]string{fakeroot}, argv...)
	}
	if err := run(ctx, dir, argv[0], argv[1:]...); err != nil {
		return err
	}
	return run(ctx, dir, mke2fs, "-q", "-t", "ext4", "-b", "4096", "-m", "1", "-N", imageFSInodes,
		"-E", "lazy_itable_init=0,lazy_journal_init=0", "imagefs.img", imageFSSize)
}

func newKey() (private, public []byte, err error) {
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, nil, err
	}
	block, err := ssh.MarshalPrivateKey(key, "")
	if err != nil {
		return nil, nil, err
	}
	publicKey, err := ssh.NewPublicKey(key.Public())
	if err != nil {
		return nil, nil, err
	}
	return pem.EncodeToMemory(block), ssh.MarshalAuthorizedKey(publicKey), nil
}
