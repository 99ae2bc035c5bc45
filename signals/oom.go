package signals

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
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
	all, err := readOOMEvents(filepath.Join(dir, "memory.events"))
	if err != nil {
		return LimitOOMs{}, err
	}
	own, err := readOOMEvents(filepath.Join(dir, "memory.events.local"))
	return LimitOOMs{Own: own, Below: max(0, all-own)}, err
}

func readOOMEvents(path string) (Amount, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return 0, err
	}
	for line := range strings.Lines(string(data)) {
		if count, found := strings.CutPrefix(line, "oom "); found {
			return parseAmount(path, count)
		}
	}
	return 0, fmt.Errorf("%s has no oom count", path)
}
