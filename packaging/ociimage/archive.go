package ociimage

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
)

// WriteArchive writes a tarred OCI image layout to file, under the name ref,
// which needs a registry and a tag (example.test/hog:1). `ctr images import`
// takes it under that name. Several images, one for each architecture, become
// one multi-architecture image.
func WriteArchive(file, ref string, images ...Image) error {
	tag, err := name.NewTag(ref, name.StrictValidation)
	if err != nil {
		return fmt.Errorf("image name %q: %w", ref, err)
	}
	root, err := rootOf(images)
	if err != nil {
		return fmt.Errorf("image %s: %w", ref, err)
	}
	root.Annotations = map[string]string{
		"io.containerd.image.name":          ref,
		"org.opencontainers.image.ref.name": tag.TagStr(),
	}
	content, err := layoutTar(mutate.AppendManifests(empty.Index, root))
	if err != nil {
		return err
	}
	return os.WriteFile(file, content, 0o666)
}

// rootOf returns what the name points to: the one image, or an index of several.
func rootOf(images []Image) (root mutate.IndexAddendum, err error) {
	var entries []mutate.IndexAddendum
	seen := map[string]bool{}
	for _, img := range images {
		if seen[img.platform.Architecture] {
			return root, fmt.Errorf("two images for %s", img.platform)
		}
		seen[img.platform.Architecture] = true
		entries = append(entries, mutate.IndexAddendum{Add: img.image, Descriptor: v1.Descriptor{Platform: &img.platform}})
	}
	switch len(entries) {
	case 0:
		return root, errors.New("no image to write")
	case 1:
		return entries[0], nil
	}
	return mutate.IndexAddendum{Add: mutate.AppendManifests(empty.Index, entries...)}, nil
}

// layoutTar packs the image layout that has index at its top.
func layoutTar(index v1.ImageIndex) ([]byte, error) {
	dir, err := os.MkdirTemp("", "evictd-image-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	written, err := layout.Write(dir, index)
	if err != nil {
		return nil, err
	}
	// The library indents this file, which no released archive does.
	if err := written.WriteFile("oci-layout", []byte(`{"imageLayoutVersion":"1.0.0"}`), 0o644); err != nil {
		return nil, err
	}
	var files []File
	err = fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files = append(files, File{Path: "/" + path, Source: filepath.Join(dir, path), Mode: 0o644})
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return tarOf(files)
}
