package main

import (
	"flag"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// hangMount mounts a FUSE filesystem and never answers it, so that stat and statfs block there as on a dead NFS
// server. When the process ends they fail instead, until the directory is unmounted.
func hangMount(flags *flag.FlagSet) work {
	dir := flags.String("dir", "/mnt/hung", "the mount point, a `directory` that is created if missing")
	return func(settled func()) error {
		if err := os.MkdirAll(*dir, 0o755); err != nil {
			return err
		}
		fd, err := unix.Open("/dev/fuse", unix.O_RDWR, 0)
		if err != nil {
			return &os.PathError{Op: "open", Path: "/dev/fuse", Err: err}
		}
		options := fmt.Sprintf("fd=%d,rootmode=40000,user_id=0,group_id=0,allow_other", fd)
		if err := unix.Mount("hung", *dir, "fuse", 0, options); err != nil {
			return &os.PathError{Op: "mount", Path: *dir, Err: err}
		}
		settled()
		return nil
	}
}
