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

// Debian 12 is the last release whose kernel and systemd support cgroup v1.
var bootstrapArgs = []string{
	"--variant=apt",
	"--architectures=amd64",
	"--include=" + strings.Join([]string{
		"systemd", "systemd-sysv", "dbus", "kmod", "tiny-initramfs", "linux-image-cloud-amd64",
		"containerd", "runc", "containernetworking-plugins", "iproute2", "iptables", "nftables",
		"openssh-server", "earlyoom", "fuse3", "util-linux", "e2fsprogs", "curl", "procps",
	}, ","),
	"--dpkgopt=path-exclude=/usr/share/doc/*",
	"--dpkgopt=path-exclude=/usr/share/man/*",
	"--dpkgopt=path-exclude=/usr/share/locale/*",
	"bookworm",
}

// base returns a Debian tree as a tar file. It is cached apart from the disk, since only this step downloads.
func base(ctx context.Context, cache string, progress func(string)) (string, error) {
	const file = "debian.tar"
	dir, err := cached(cache, "base", digest([]byte(strings.Join(bootstrapArgs, " "))), func(dir string) error {
		mmdebstrap, err := tools.Find(ctx, tools.Mmdebstrap)
		if err != nil {
			return err
		}
		if os.Geteuid() != 0 {
			if _, err := tools.Find(ctx, tools.NewUIDMap); err != nil {
				return err
			}
		}
		progress("bootstrapping Debian for the node (once; it takes a minute or two)")
		return run(ctx, dir, mmdebstrap, append(bootstrapArgs, file)...)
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
