package guestdisk

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/evictd/evictd/test/internal/tools"
)

func bootstrapArgs(suite Suite) []string {
	packages := []string{
		"systemd", "systemd-sysv", "dbus", "kmod", "tiny-initramfs", "linux-image-cloud-amd64",
		"containerd", "runc", "containernetworking-plugins", "iproute2", "iptables", "nftables",
		"openssh-server", "earlyoom", "fuse3", "util-linux", "e2fsprogs", "curl", "procps",
	}
	if suite == Newest.Suite {
		packages = append(packages, "rpm")
	}
	return []string{
		"--variant=apt",
		"--architectures=amd64",
		"--include=" + strings.Join(packages, ","),
		"--dpkgopt=path-exclude=/usr/share/doc/*",
		"--dpkgopt=path-exclude=/usr/share/man/*",
		"--dpkgopt=path-exclude=/usr/share/locale/*",
		string(suite),
	}
}

// base returns a Debian tree as a tar file. It is cached apart from the disk, since only this step downloads.
func base(ctx context.Context, cache string, suite Suite, progress func(string)) (string, error) {
	const file = "debian.tar"
	dir, err := cached(cache, "base", digest([]byte(strings.Join(bootstrapArgs(suite), " "))), func(dir string) error {
		mmdebstrap, err := tools.Find(ctx, tools.Mmdebstrap)
		if err != nil {
			return err
		}
		if os.Geteuid() != 0 {
			if _, err := tools.Find(ctx, tools.NewUIDMap); err != nil {
				return err
			}
		}
		progress("bootstrapping Debian " + string(suite) + " for the node (once; it takes a minute or two)")
		return run(ctx, dir, mmdebstrap, append(bootstrapArgs(suite), file)...)
	})
	return filepath.Join(dir, file), err
}

func run(ctx context.Context, dir, program string, args ...string) error {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = dir
	// SIGTERM, because mmdebstrap has mounts to undo.
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", filepath.Base(program), err, out)
	}
	return nil
}

// Program returns one from /usr/bin of a Debian suite's tree. It needs no network once that guest has been built.
func Program(ctx context.Context, suite Suite, name string) ([]byte, error) {
	cache, err := tools.CacheDir("lab")
	if err != nil {
		return nil, err
	}
	tree, err := base(ctx, cache, suite, func(string) {})
	if err != nil {
		return nil, err
	}
	return exec.CommandContext(ctx, "tar", "--extract", "--to-stdout", "--file", tree, "./usr/bin/"+name).Output()
}
