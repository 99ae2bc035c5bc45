package main

import (
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// awaitFile returns once path exists. It uses no CPU meanwhile, so many waiting pods do not disturb a measurement.
func awaitFile(path string) error {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return os.NewSyscallError("inotify_init", err)
	}
	events := os.NewFile(uintptr(fd), "inotify")
	defer events.Close()
	if _, err := unix.InotifyAddWatch(fd, filepath.Dir(path), unix.IN_CREATE|unix.IN_MOVED_TO); err != nil {
		return &os.PathError{Op: "watch", Path: filepath.Dir(path), Err: err}
	}
	buffer := make([]byte, 4096)
	for {
		if _, err := os.Stat(path); err == nil {
			return nil
		}
		if _, err := events.Read(buffer); err != nil {
			return err
		}
	}
}
