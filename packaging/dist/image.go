package dist

import (
	"context"
	"path/filepath"

	"github.com/evictd/evictd/packaging/ociimage"
)

// ImageRepository is the image's name in the archive and in the chart's default values.
const ImageRepository = "ghcr.io/evictd/evictd"

// Image writes an OCI archive with one image for each architecture.
func (b *Builder) Image(ctx context.Context, architectures ...string) (string, error) {
	var images []ociimage.Image
	for _, arch := range architectures {
		binary, err := b.Binary(ctx, arch)
		if err != nil {
			return "", err
		}
		image, err := ociimage.Build(ociimage.Spec{
			Arch: arch,
			Files: []ociimage.File{
				{Path: "/evictd", Source: binary},
				{Path: "/LICENSE", Source: filepath.Join(b.options.Root, "LICENSE"), Mode: 0o644},
			},
			Entrypoint: []string{"/evictd"},
			Labels: map[string]string{
				"org.opencontainers.image.title":    "evictd",
				"org.opencontainers.image.version":  b.Version(),
				"org.opencontainers.image.licenses": "Apache-2.0",
				"org.opencontainers.image.source":   "https://github.com/evictd/evictd",
			},
		})
		if err != nil {
			return "", err
		}
		images = append(images, image)
	}
	file := b.output("evictd_" + b.Version() + "_oci.tar")
	return file, ociimage.WriteArchive(file, ImageRepository+":"+b.Version(), images...)
}
