package signals

import (
	"bytes"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// Glance is the cheapest look at a node. It tells whether anything has moved, and
// so whether the signals are worth reading again.
type Glance struct {
	MemAvailable, Threads Amount
}

// Glance costs about a tenth of reading the memory and PID signals.
func (h *Host) Glance() (Glance, error) {
	path := h.Path("proc/meminfo")
	head, err := readHead(path)
	if err != nil {
		return Glance{}, err
	}
	_, rest, _ := bytes.Cut(head, []byte("MemAvailable:"))
	kibibytes, _, _ := bytes.Cut(rest, []byte("kB"))
	available, err := parseAmount(path, string(kibibytes))
	if err != nil {
		return Glance{}, fmt.Errorf("no MemAvailable: %w", err)
	}
	threads, err := h.threads()
	return Glance{MemAvailable: available * KiB, Threads: threads}, err
}

// readHead returns the first lines of a kernel file in three system calls. The os
// package takes ten, for a poller that these files do not use.
func readHead(path string) ([]byte, error) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: path, Err: err}
	}
	defer unix.Close(fd)
	head := make([]byte, 256)
	n, err := unix.Read(fd, head)
	if err != nil {
		return nil, &os.PathError{Op: "read", Path: path, Err: err}
	}
	return head[:n], nil
}
