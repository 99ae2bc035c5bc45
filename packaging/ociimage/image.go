// Package ociimage builds container images from a few files, with no container
// engine and no registry. The same inputs give the same bytes.
package ociimage

import (
	"archive/tar"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// epoch stands in for every timestamp, so that a digest depends on content alone.
var epoch = time.Unix(0, 0).UTC()

// File is a regular file of an image, owned by root.
type File struct {
	Path   string      // absolute, inside the image
	Source string      // where to read it on this machine
	Mode   fs.FileMode // permission bits; zero means 0755
}

// Spec describes a one-layer Linux image with no base.
type Spec struct {
	Arch       string // as GOARCH spells it
	Files      []File
	Entrypoint []string
	Labels     map[string]string
}

// Image is a built image, held in memory.
type Image struct {
	image    v1.Image
	platform v1.Platform
}

// Build reads the files of spec and returns the image.
func Build(spec Spec) (Image, error) {
	if spec.Arch == "" {
		return Image{}, fmt.Errorf("image has no architecture")
	}
	content, err := tarOf(spec.Files)
	if err != nil {
		return Image{}, err
	}
	layer, err := tarball.LayerFromOpener(
		func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(content)), nil },
		tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
	if err != nil {
		return Image{}, fmt.Errorf("compress layer: %w", err)
	}

	image := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	image, err = mutate.ConfigFile(image, &v1.ConfigFile{
		OS:           "linux",
		Architecture: spec.Arch,
		Created:      v1.Time{Time: epoch},
		RootFS:       v1.RootFS{Type: "layers"},
		Config:       v1.Config{Entrypoint: spec.Entrypoint, Labels: spec.Labels},
	})
	if err != nil {
		return Image{}, fmt.Errorf("set image configuration: %w", err)
	}
	image, err = mutate.Append(image, mutate.Addendum{Layer: layer, History: v1.History{Created: v1.Time{Time: epoch}}})
	if err != nil {
		return Image{}, fmt.Errorf("add layer: %w", err)
	}
	return Image{image: image, platform: v1.Platform{OS: "linux", Architecture: spec.Arch}}, nil
}

// tarOf packs files in path order, each after its parent directories, with no owner and no time.
func tarOf(files []File) ([]byte, error) {
	files = slices.SortedFunc(slices.Values(files), func(a, b File) int { return strings.Compare(a.Path, b.Path) })
	var buf bytes.Buffer
	w := tarWriter{Writer: tar.NewWriter(&buf), written: map[string]bool{".": true}}
	for _, f := range files {
		if err := w.file(f); err != nil {
			return nil, err
		}
	}
	err := w.Close()
	return buf.Bytes(), err
}

// tarWriter remembers the names of its entries.
type tarWriter struct {
	*tar.Writer
	written map[string]bool
}

func (w tarWriter) dir(name string) error {
	if w.written[name] {
		return nil
	}
	if err := w.dir(path.Dir(name)); err != nil {
		return err
	}
	w.written[name] = true
	return w.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: name + "/", Mode: 0o755, ModTime: epoch})
}

func (w tarWriter) file(f File) error {
	if !path.IsAbs(f.Path) || path.Clean(f.Path) != f.Path || f.Path == "/" {
		return fmt.Errorf("image path %q is not a clean absolute file path", f.Path)
	}
	data, err := os.ReadFile(f.Source)
	if err != nil {
		return fmt.Errorf("image file %s: %w", f.Path, err)
	}
	name := f.Path[1:]
	if w.written[name] {
		return fmt.Errorf("%s is listed twice", name)
	}
	if err := w.dir(path.Dir(name)); err != nil {
		return err
	}
	w.written[name] = true
	header := &tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: int64(cmp.Or(f.Mode.Perm(), 0o755)), Size: int64(len(data)), ModTime: epoch}
	if err := w.WriteHeader(header); err != nil {
		return err
	}
	_, err = w.Write(data)
	return err
}
