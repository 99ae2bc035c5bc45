//go:build linux

package signals

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// readKernelFile reads one of the kernel's counter files. Those never block, so the Go
// scheduler is not told of the calls: waking its monitor thread would cost an idle agent
// more than the calls do.
func readKernelFile(path string) (text string, err error) {
	name, err := unix.BytePtrFromString(path)
	if err != nil {
		return "", err
	}
	cwd := unix.AT_FDCWD
	fd, _, errno := unix.RawSyscall(unix.SYS_OPENAT, uintptr(cwd), uintptr(unsafe.Pointer(name)), unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NONBLOCK)
	if errno != 0 {
		return "", &os.PathError{Op: "open", Path: path, Err: errno}
	}
	defer unix.RawSyscall(unix.SYS_CLOSE, fd, 0, 0) //nolint:errcheck // it was only read
	var page [4096]byte
	for {
		n, _, errno := unix.RawSyscall(unix.SYS_READ, fd, uintptr(unsafe.Pointer(&page[0])), uintptr(len(page)))
		if errno != 0 {
			return "", &os.PathError{Op: "read", Path: path, Err: errno}
		}
		// The kernel gives as many whole lines as fit, and none is half a page long.
		if text += string(page[:n]); int(n) < len(page)/2 {
			return text, nil
		}
	}
}

// readAmount reads a file that holds one non-negative integer.
func readAmount(path string) (Amount, error) {
	data, err := readKernelFile(path)
	if err != nil {
		return 0, err
	}
	return parseAmount(path, data)
}

func parseAmount(source, text string) (Amount, error) {
	n, err := strconv.ParseUint(strings.TrimSpace(text), 10, 63)
	if err != nil {
		return 0, fmt.Errorf("%s: %w", source, err)
	}
	return clamp(n), nil
}

// readLimit reads a cgroup's limit, which is noLimit if it has none.
func readLimit(path string) (Amount, error) {
	data, err := readKernelFile(path)
	if err != nil || strings.TrimSpace(data) == "max" {
		return noLimit, err
	}
	limit, err := parseAmount(path, data)
	return min(limit, noLimit), err // cgroup v1 spells "max" as a huge number
}

const noLimit = maxPlausibleMemory

// readCounters reads a file with a name and a number on each line, such as
// memory.stat or meminfo. Sizes are in bytes. An empty file is an error.
func readCounters(path string) (map[string]Amount, error) {
	data, err := readKernelFile(path)
	if err != nil {
		return nil, err
	}
	counters := make(map[string]Amount, 64)
	for line := range strings.Lines(data) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		value, inKiB := strings.CutSuffix(value, " kB")
		n, err := strconv.ParseUint(strings.TrimSpace(value), 10, 64)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		if inKiB {
			n *= uint64(KiB)
		}
		counters[strings.TrimSuffix(name, ":")] = clamp(n)
	}
	if len(counters) == 0 {
		return nil, fmt.Errorf("%s has no counters", path)
	}
	return counters, nil
}
