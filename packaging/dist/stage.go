package dist

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
)

// stage lays out the files that the archive and the packages for arch share, and returns their directory.
func (b *Builder) stage(ctx context.Context, arch string) (string, error) {
	binary, err := b.Binary(ctx, arch)
	if err != nil {
		return "", err
	}
	dir := filepath.Join(b.work, "stage-"+arch)
	err = errors.Join(
		copyFile(binary, filepath.Join(dir, "evictd"), 0o755),
		b.writeCompletions(ctx, filepath.Join(dir, "completions")))
	for _, name := range []string{"LICENSE", "systemd/evictd.service", "systemd/config.yaml", "systemd/evictd.default"} {
		err = errors.Join(err, copyFile(filepath.Join(b.options.Root, name), filepath.Join(dir, name), 0o644))
	}
	return dir, err
}

// writeCompletions asks this machine's build for the scripts, which suit every architecture.
func (b *Builder) writeCompletions(ctx context.Context, dir string) error {
	native, err := b.Binary(ctx, runtime.GOARCH)
	if err != nil {
		return err
	}
	for _, shell := range []string{"bash", "zsh", "fish"} {
		script, err := run(ctx, b.work, nil, native, "completion", shell)
		if err != nil {
			return err
		}
		if err := writeFile(filepath.Join(dir, "evictd."+shell), script, 0o644); err != nil {
			return err
		}
	}
	return nil
}

func copyFile(from, to string, mode os.FileMode) error {
	data, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return writeFile(to, data, mode)
}

// writeFile gives the file exactly mode, whatever the umask.
func writeFile(file string, data []byte, mode os.FileMode) error {
	if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
		return err
	}
	if err := os.WriteFile(file, data, mode); err != nil {
		return err
	}
	return os.Chmod(file, mode)
}
