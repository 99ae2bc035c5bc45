package tools

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
)

func aptInstall(ctx context.Context, name string) error {
	say("installing " + name + " with apt-get")
	aptUpdate(ctx)
	return aptAsRoot(ctx, "install", "--yes", "--no-install-recommends", name)
}

// aptUnpack takes the program that dest is named after out of a package, without installing the package.
func aptUnpack(ctx context.Context, name, dest string) error {
	if _, err := exec.LookPath("apt-get"); err != nil {
		return err
	}
	dir, err := os.MkdirTemp(filepath.Dir(dest), "partial-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	// Some releases give the program a package of its own.
	const script = `cd "$1" && { apt-get -qq download "$2" || apt-get -qq download "$3"; } && dpkg-deb -x ./*.deb .`
	unpack := []string{"sh", "-c", script, "sh", dir, filepath.Base(dest), name}
	if run(ctx, unpack...) != nil {
		aptUpdate(ctx)
		if err := run(ctx, unpack...); err != nil {
			return err
		}
	}
	return os.Rename(filepath.Join(dir, "usr", "bin", filepath.Base(dest)), dest)
}

// aptUpdate only reports a failure: one broken source causes it, and a package may well come from another.
func aptUpdate(ctx context.Context) {
	if err := aptAsRoot(ctx, "update"); err != nil {
		say(err.Error())
	}
}

func aptAsRoot(ctx context.Context, args ...string) error {
	argv := []string{"sudo", "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq", "-o", "DPkg::Lock::Timeout=300"}
	if os.Geteuid() == 0 {
		argv = argv[1:]
	}
	return run(ctx, append(argv, args...)...)
}
