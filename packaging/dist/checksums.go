package dist

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

// checksums lists files in the format that `sha256sum --check` reads.
func (b *Builder) checksums(files []string) (string, error) {
	var list []byte
	for _, file := range slices.Sorted(slices.Values(files)) {
		data, err := os.ReadFile(file)
		if err != nil {
			return "", err
		}
		list = fmt.Appendf(list, "%x  %s\n", sha256.Sum256(data), filepath.Base(file))
	}
	file := b.output("SHA256SUMS")
	return file, writeFile(file, list, 0o644)
}
