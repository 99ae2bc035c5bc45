package probe

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"
)

// Gauge reads how much of a resource is left.
type Gauge func() (Amount, error)

// KubeletMemory gauges memory by the kubelet's formula, given where the host's cgroups are mounted.
func KubeletMemory(cgroupRoot string) (Gauge, error) {
	total, err := field("/proc/meminfo", "MemTotal:")
	if err != nil {
		return nil, err
	}
	total *= KiB
	v1 := filepath.Join(cgroupRoot, "memory")
	if _, err := os.Stat(v1); err == nil {
		return func() (Amount, error) {
			usage, usageErr := number(v1 + "/memory.usage_in_bytes")
			inactive, statErr := field(v1+"/memory.stat", "total_inactive_file")
			return total - max(0, usage-inactive), errors.Join(usageErr, statErr)
		}, nil
	}
	return func() (Amount, error) {
		stat, err := fields(cgroupRoot+"/memory.stat", "anon", "file", "inactive_file")
		if err != nil {
			return 0, err
		}
		return total - max(0, stat[0]+stat[1]-stat[2]), nil
	}, nil
}

// MemAvailable is the kernel's estimate.
func MemAvailable() (Amount, error) {
	kib, err := field("/proc/meminfo", "MemAvailable:")
	return kib * KiB, err
}

// FreeBytes gauges the space that an ordinary user can still take on the filesystem of path.
func FreeBytes(path string) Gauge {
	return func() (Amount, error) {
		var fs unix.Statfs_t
		err := unix.Statfs(path, &fs)
		return Amount(fs.Bavail) * Amount(fs.Frsize), err
	}
}

// FreeInodes gauges the inodes left on the filesystem of path.
func FreeInodes(path string) Gauge {
	return func() (Amount, error) {
		var fs unix.Statfs_t
		err := unix.Statfs(path, &fs)
		return Amount(fs.Ffree), err
	}
}

// FreePIDs gauges PIDs by the kubelet's formula.
func FreePIDs() (Amount, error) {
	pidMax, pidErr := number("/proc/sys/kernel/pid_max")
	threadsMax, threadsErr := number("/proc/sys/kernel/threads-max")
	loadavg, loadErr := os.ReadFile("/proc/loadavg")
	if err := errors.Join(pidErr, threadsErr, loadErr); err != nil {
		return 0, err
	}
	_, rest, _ := bytes.Cut(loadavg, []byte("/"))
	threads, err := leadingNumber(rest)
	return min(pidMax, threadsMax) - threads, err
}

func oomKills() (int, error) {
	kills, err := field("/proc/vmstat", "oom_kill")
	return int(kills), err
}

func field(path, key string) (Amount, error) {
	values, err := fields(path, key)
	if err != nil {
		return 0, err
	}
	return values[0], nil
}

// fields reads a file of "key value" lines.
func fields(path string, keys ...string) ([]Amount, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	values := make([]Amount, len(keys))
	for i, key := range keys {
		rest, ok := bytes.CutPrefix(data, []byte(key+" "))
		if !ok {
			_, rest, _ = bytes.Cut(data, []byte("\n"+key+" "))
		}
		if values[i], err = leadingNumber(rest); err != nil {
			return nil, fmt.Errorf("%s in %s: %w", key, path, err)
		}
	}
	return values, nil
}

func number(path string) (Amount, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return 0, err
	}
	return leadingNumber(data)
}

func leadingNumber(data []byte) (Amount, error) {
	for word := range bytes.FieldsSeq(data) {
		n, err := strconv.ParseInt(string(word), 10, 64)
		return Amount(n), err
	}
	return 0, errors.New("no value")
}
