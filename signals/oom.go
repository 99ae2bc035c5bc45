//go:build linux

package signals

import (
	"fmt"
	"path/filepath"
)

// LimitOOMs counts the times that a cgroup ran out of memory at a limit.
type LimitOOMs struct {
	// Own is at the cgroup's own limit, and Below at that of a cgroup inside it.
	Own, Below Amount
}

// LimitOOMs reads a cgroup's counts, which outlive the cgroups inside it. It is
// ErrUnsupported on cgroup v1, which keeps none.
func (h *Host) LimitOOMs(cgroup string) (LimitOOMs, error) {
	if h.mode != CgroupV2 {
		return LimitOOMs{}, fmt.Errorf("memory.events: %w", ErrUnsupported)
	}
	dir := h.CgroupDir("memory", cgroup)
	all, err := readCounter(filepath.Join(dir, "memory.events"), "oom")
	if err != nil {
		return LimitOOMs{}, err
	}
	own, err := readCounter(filepath.Join(dir, "memory.events.local"), "oom")
	return LimitOOMs{Own: own, Below: max(0, all-own)}, err
}

// OOMKills reads how many of a cgroup's processes the kernel has killed, whichever
// limit was reached. On cgroup v2 that includes the cgroups inside it, even those
// that have been removed. On v1 it does not.
func (h *Host) OOMKills(cgroup string) (Amount, error) {
	return readCounter(h.memoryFile(cgroup, "memory.oom_control", "memory.events"), "oom_kill")
}

func readCounter(path, name string) (Amount, error) {
	counters, err := readCounters(path)
	count, found := counters.find(name)
	if err == nil && !found {
		err = fmt.Errorf("%s has no %s count", path, name)
	}
	return count, err
}
