//go:build linux

package signals

import (
	"fmt"
	"strings"
)

// PIDs reads pid.available: the lower of pid_max and threads-max, less the
// threads that exist.
func (h *Host) PIDs() (Reading, error) {
	pidMax, err := readAmount(h.Path("proc/sys/kernel/pid_max"))
	if err != nil {
		return Reading{}, err
	}
	threadsMax, err := readAmount(h.Path("proc/sys/kernel/threads-max"))
	if err != nil {
		return Reading{}, err
	}
	threads, err := h.threads()
	if err != nil {
		return Reading{}, err
	}
	capacity := min(pidMax, threadsMax)
	return NewReading(capacity-threads, capacity)
}

// threads reads the number after the slash in "0.10 0.20 0.30 2/345 6789".
func (h *Host) threads() (Amount, error) {
	path := h.Path("proc/loadavg")
	data, err := readKernelFile(path)
	if err != nil {
		return 0, err
	}
	_, rest, found := strings.Cut(data, "/")
	if !found {
		return 0, fmt.Errorf("%s: no thread count in %q", path, data)
	}
	count, _, _ := strings.Cut(rest, " ")
	return parseAmount(path, count)
}
