package process

import (
	"os"
	"path/filepath"
	"time"

	"github.com/evictd/evictd/test/internal/filelock"
)

const scratchPattern = "evictd-scratch-*"

// Scratch creates a temporary directory that goes on remove or on an interrupt. One that a crash leaves behind goes
// when Scratch is next called.
func Scratch() (dir string, remove func(), err error) {
	sweepScratch()
	dir, err = os.MkdirTemp("", scratchPattern)
	if err != nil {
		return "", nil, err
	}
	lock, err := filelock.Try(dir)
	if err != nil {
		return "", nil, err
	}
	discard := func() {
		_ = os.RemoveAll(dir)
		lock.Release()
	}
	forget := OnInterrupt(discard)
	return dir, func() { discard(); forget() }, nil
}

func sweepScratch() {
	dirs, _ := filepath.Glob(filepath.Join(os.TempDir(), scratchPattern))
	for _, dir := range dirs {
		// A new directory may not be locked yet.
		if info, err := os.Lstat(dir); err != nil || !info.IsDir() || time.Since(info.ModTime()) < 10*time.Second {
			continue
		}
		if lock, err := filelock.Try(dir); err == nil {
			_ = os.RemoveAll(dir)
			lock.Release()
		}
	}
}
