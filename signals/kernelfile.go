//go:build linux

package signals

import (
	"fmt"
	"math"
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

// counters is a file with a name and a number on each line, such as memory.stat or
// meminfo. A reader wants a few of many, so they are not worth hashing.
type counters []counter

type counter struct {
	name  string
	value Amount // in bytes, if it is a size
}

func (c counters) find(name string) (value Amount, found bool) {
	for _, counter := range c {
		if counter.name == name {
			return counter.value, true
		}
	}
	return 0, false
}

// sum counts a name that is missing as zero.
func (c counters) sum(names ...string) (total Amount) {
	for _, name := range names {
		value, _ := c.find(name)
		total += value
	}
	return total
}

// readCounters takes an empty file for an error.
func readCounters(path string) (counters, error) {
	text, err := readKernelFile(path)
	if err != nil {
		return nil, err
	}
	all := make(counters, 0, 80)
	for line := range strings.Lines(text) {
		name, value, _ := strings.Cut(line, " ")
		value, inKiB := strings.CutSuffix(strings.TrimSpace(value), " kB")
		n, err := strconv.ParseUint(value, 10, 64)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		if inKiB {
			n = min(n, math.MaxInt64>>10) << 10
		}
		all = append(all, counter{strings.TrimSuffix(name, ":"), clamp(n)})
	}
	if len(all) == 0 {
		return nil, fmt.Errorf("%s has no counters", path)
	}
	return all, nil
}
