package dist

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"time"
)

// fileTime is the time of every packed file, so that a rebuild gives the same bytes.
var fileTime = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)

// Archive writes the .tar.gz for arch: the binary, the unit and its configuration, completions and the license.
func (b *Builder) Archive(ctx context.Context, arch string) (string, error) {
	dir, err := b.stage(ctx, arch)
	if err != nil {
		return "", err
	}
	name := fmt.Sprintf("evictd_%s_linux_%s", b.Version(), arch)
	file := b.output(name + ".tar.gz")
	return file, pack(file, name, os.DirFS(dir))
}

// pack writes the files of tree, below the directory top, as a gzipped tar.
func pack(file, top string, tree fs.FS) error {
	out, err := os.Create(file)
	if err != nil {
		return err
	}
	zipped := gzip.NewWriter(out)
	w := tar.NewWriter(zipped)
	err = fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		data, err := fs.ReadFile(tree, name)
		if err != nil {
			return err
		}
		header := &tar.Header{Name: path.Join(top, name), Mode: 0o644, Size: int64(len(data)), ModTime: fileTime}
		if info.Mode()&0o100 != 0 {
			header.Mode = 0o755
		}
		if err := w.WriteHeader(header); err != nil {
			return err
		}
		_, err = w.Write(data)
		return err
	})
	return errors.Join(err, w.Close(), zipped.Close(), out.Close())
}
