package tools

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// release is a published executable, or a .tar.gz that holds one, and the file that lists its SHA-256.
type release struct{ url, checksumURL string }

// download writes the program that dest is named after to dest.
func (r release) download(ctx context.Context, dest string) error {
	sums, err := get(ctx, r.checksumURL)
	if err != nil {
		return err
	}
	data, err := get(ctx, r.url)
	if err != nil {
		return err
	}
	if sum := fmt.Sprintf("%x", sha256.Sum256(data)); sum != listedSum(string(sums), path.Base(r.url)) {
		return fmt.Errorf("%s has checksum %s, which %s does not list for it", r.url, sum, r.checksumURL)
	}
	if strings.HasSuffix(r.url, ".tar.gz") {
		if data, err = extract(data, filepath.Base(dest)); err != nil {
			return fmt.Errorf("find %s in %s: %w", filepath.Base(dest), r.url, err)
		}
	}
	if err := os.WriteFile(dest+".partial", data, 0o755); err != nil {
		return err
	}
	return os.Rename(dest+".partial", dest)
}

// listedSum reads the output of sha256sum, or a bare sum.
func listedSum(sums, file string) string {
	for line := range strings.Lines(sums) {
		fields := strings.Fields(line)
		if len(fields) == 1 || len(fields) == 2 && strings.TrimPrefix(fields[1], "*") == file {
			return fields[0]
		}
	}
	return ""
}

func extract(archive []byte, name string) ([]byte, error) {
	unzipped, err := gzip.NewReader(bytes.NewReader(archive))
	if err != nil {
		return nil, err
	}
	files := tar.NewReader(unzipped)
	for {
		header, err := files.Next()
		if err != nil {
			return nil, err
		}
		if header.Typeflag == tar.TypeReg && path.Base(header.Name) == name {
			return io.ReadAll(files)
		}
	}
}

func get(ctx context.Context, url string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("GET %s: %s", url, response.Status)
	}
	return io.ReadAll(response.Body)
}
