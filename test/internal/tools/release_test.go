package tools

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"
)

func TestDownload(t *testing.T) {
	program := []byte("the program")
	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	files := tar.NewWriter(zipped)
	err := files.AddFS(fstest.MapFS{"linux/LICENSE": {Data: []byte("text")}, "linux/helm": {Data: program}})
	if err := errors.Join(err, files.Close(), zipped.Close()); err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(http.FileServerFS(fstest.MapFS{
		"helm":        {Data: program},
		"helm.sha256": {Data: fmt.Appendf(nil, "%x", sha256.Sum256(program))},
		"helm.tar.gz": {Data: archive.Bytes()},
		"SUMS":        {Data: fmt.Appendf(nil, "00  other.tar.gz\n%x  helm.tar.gz\n", sha256.Sum256(archive.Bytes()))},
	}))
	defer server.Close()

	for _, tc := range []struct {
		name, file, sums string
		want             []byte
	}{
		{"bare program", "helm", "helm.sha256", program},
		{"archive", "helm.tar.gz", "SUMS", program},
		{"wrong checksum", "helm.tar.gz", "helm.sha256", nil},
		{"not listed", "helm", "SUMS", nil},
		{"no checksums", "helm", "missing", nil},
	} {
		t.Run(tc.name, func(t *testing.T) {
			dest := filepath.Join(t.TempDir(), "helm")
			err := release{server.URL + "/" + tc.file, server.URL + "/" + tc.sums}.download(t.Context(), dest)
			got, _ := os.ReadFile(dest)
			if !bytes.Equal(got, tc.want) || (err == nil) != (tc.want != nil) {
				t.Errorf("wrote %q with error %v, want %q", got, err, tc.want)
			}
		})
	}
}
