package guestdisk

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
)

// cached returns the directory for a key, calling build to fill it if it is not there. The caller holds the
// cache's lock.
func cached(cache, kind, key string, build func(dir string) error) (string, error) {
	dir := filepath.Join(cache, kind+"-"+key)
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}
	partial := filepath.Join(cache, kind+"-partial")
	if err := os.RemoveAll(partial); err != nil {
		return "", err
	}
	if err := os.Mkdir(partial, 0o755); err != nil {
		return "", err
	}
	defer os.RemoveAll(partial)
	if err := build(partial); err != nil {
		return "", err
	}
	return dir, os.Rename(partial, dir)
}

func digest(parts ...[]byte) string {
	hash := sha256.New()
	for _, part := range parts {
		hash.Write(part)
		hash.Write([]byte{0})
	}
	return fmt.Sprintf("%x", hash.Sum(nil)[:8])
}
