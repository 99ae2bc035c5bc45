package tools

import (
	"context"
	"os"
	"path/filepath"
)

// condaInstall puts the catalog's programs from one conda-forge package into dir. They are all Go programs, which
// need nothing else from their environment.
func condaInstall(ctx context.Context, from source, dir string) error {
	root := dir + ".partial"
	if err := os.RemoveAll(root); err != nil {
		return err
	}
	defer os.RemoveAll(root)
	prefix := filepath.Join(root, "env")
	err := run(ctx, "micromamba", "create", "--yes", "--quiet", "--no-deps", "--always-copy", "--prefix", prefix,
		"--override-channels", "--channel", "conda-forge", from.conda+"=="+from.version)
	if err != nil {
		return err
	}
	for p, other := range catalog {
		if other.conda != from.conda {
			continue
		}
		if err := os.Rename(filepath.Join(prefix, "bin", string(p)), filepath.Join(dir, string(p))); err != nil {
			return err
		}
	}
	return nil
}
