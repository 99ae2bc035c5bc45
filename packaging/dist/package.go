package dist

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
)

// nfpm is run by version, which keeps its dependencies out of go.mod.
const nfpm = "github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.46.0"

// Format is a kind of Linux package.
type Format string

// The formats of a release.
const (
	Deb Format = "deb"
	RPM Format = "rpm"
)

// Package writes the package of one format for arch.
func (b *Builder) Package(ctx context.Context, format Format, arch string) (string, error) {
	dir, err := b.stage(ctx, arch)
	if err != nil {
		return "", err
	}
	// The configuration looks for the scripts beside the staged directory.
	source, scripts := filepath.Join(b.options.Root, "packaging", "linux"), filepath.Join(b.work, "scripts")
	if err := os.RemoveAll(scripts); err != nil {
		return "", err
	}
	if err := os.Symlink(source, scripts); err != nil {
		return "", err
	}
	file := b.output(fmt.Sprintf("evictd_%s_%s.%s", b.Version(), arch, format))
	env := []string{"EVICTD_ARCH=" + arch, "EVICTD_VERSION=" + b.Version(), fmt.Sprint("SOURCE_DATE_EPOCH=", fileTime.Unix())}
	_, err = run(ctx, dir, env, "go", "run", nfpm, "package",
		"--config", filepath.Join(source, "nfpm.yaml"), "--packager", string(format), "--target", file)
	return file, err
}
