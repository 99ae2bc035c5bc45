//go:build linux

package signals

import (
	"fmt"
	"strings"
)

// Glance is the cheapest look at a node. It tells whether anything has moved, and
// so whether the signals are worth reading again.
type Glance struct {
	MemAvailable, Threads Amount
}

// Glance costs a fraction of reading the memory and PID signals.
func (h *Host) Glance() (Glance, error) {
	path := h.Path("proc/meminfo")
	info, err := readKernelFile(path)
	if err != nil {
		return Glance{}, err
	}
	_, rest, _ := strings.Cut(info, "MemAvailable:")
	kibibytes, _, _ := strings.Cut(rest, "kB")
	available, err := parseAmount(path, kibibytes)
	if err != nil {
		return Glance{}, fmt.Errorf("no MemAvailable: %w", err)
	}
	threads, err := h.threads()
	return Glance{MemAvailable: available * KiB, Threads: threads}, err
}
