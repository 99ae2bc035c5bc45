//go:build linux

package signals

import (
	"cmp"
	"fmt"
	"time"

	"github.com/shirou/gopsutil/v3/mem"
)

// Memory reads memory.available.
func (h *Host) Memory() (NodeMemory, error) {
	root, err := h.readMemcg("")
	if err != nil {
		return NodeMemory{}, err
	}
	info, err := mem.VirtualMemoryWithContext(h.env)
	if err != nil {
		return NodeMemory{}, fmt.Errorf("%s: %w", h.Path("proc/meminfo"), err)
	}
	// The kernel's reserves keep MemFree above zero even when nothing is available.
	if info.Total == 0 || info.Available == 0 && info.Free == 0 {
		return NodeMemory{}, fmt.Errorf("%s is missing, or lacks MemTotal or MemAvailable", h.Path("proc/meminfo"))
	}
	total := clamp(info.Total)
	reading, err := root.reading(total, total, clamp(info.Available))
	if err != nil {
		return NodeMemory{}, err
	}
	return NodeMemory{
		MemoryReading: reading, SwapTotal: clamp(info.SwapTotal), SwapFree: clamp(info.SwapFree), HugePages: h.hugePages(),
	}, nil
}

// hugePages has the pages of every size, which gopsutil does not report. They are
// seldom reserved anew, so the figure is kept for a while.
func (h *Host) hugePages() Amount {
	h.mu.Lock()
	defer h.mu.Unlock()
	if time.Since(h.hugeRead) >= 10*time.Second {
		if info, err := readCounters(h.Path("proc/meminfo")); err == nil {
			h.huge, h.hugeRead = max(info["Hugetlb"], info["HugePages_Total"]*info["Hugepagesize"]), time.Now()
		}
	}
	return h.huge
}

// MemoryUse is what the whole node holds.
type MemoryUse struct {
	// Used is the memory that cannot be reclaimed, plus the swap in use.
	Used Amount
	// MemAvailable and SwapFree are the kernel's own figures.
	MemAvailable, SwapFree Amount
}

// MemoryUse reads /proc/meminfo, and no cgroup.
func (h *Host) MemoryUse() (MemoryUse, error) {
	path := h.Path("proc/meminfo")
	info, err := readCounters(path)
	available, found := info["MemAvailable"]
	if err != nil || !found || available > info["MemTotal"] {
		return MemoryUse{}, cmp.Or(err, fmt.Errorf("%s lacks MemTotal or MemAvailable", path))
	}
	return MemoryUse{Used: info["MemTotal"] - available + info["SwapTotal"] - info["SwapFree"], MemAvailable: available, SwapFree: info["SwapFree"]}, nil
}

// AllocatableMemory reads allocatableMemory.available: the room under the limit
// of the cgroup that holds all pods, or under nodeCapacity if that is lower.
// It is ErrUnsupported on a host with no such cgroup.
func (h *Host) AllocatableMemory(nodeCapacity Amount) (MemoryReading, error) {
	kubepods, err := h.PodsCgroup()
	if err != nil {
		return MemoryReading{}, err
	}
	pods, err := h.readMemcg(kubepods)
	if err != nil {
		h.recheckPodsCgroup(kubepods)
		return MemoryReading{}, err
	}
	capacity := nodeCapacity
	if limit, limited, _ := h.MemoryLimit(kubepods); limited && limit > 0 {
		capacity = min(capacity, limit)
	}
	return pods.reading(nodeCapacity, capacity, capacity-pods.workingSet()+pods.cache())
}

// reading checks the counters against the memory that the node has.
func (m memcg) reading(installed, capacity, obtainable Amount) (MemoryReading, error) {
	if m.inactiveFile > installed || m.activeFile > installed || obtainable > capacity {
		return MemoryReading{}, fmt.Errorf("%w: more page cache or free memory than the %d bytes installed", ErrImpossible, installed)
	}
	available := capacity - m.workingSet()
	if available < 0 && m.workingSet() <= installed {
		available = 0 // a cgroup at its limit may be charged a little past it
	}
	reading, err := NewReading(available, capacity)
	if err != nil {
		return MemoryReading{}, err
	}
	// Only page cache can make the cgroup's figure too low.
	obtainable = min(obtainable, available+m.cache())
	return MemoryReading{Reading: reading, Obtainable: max(0, obtainable), Usage: m.usage}, nil
}
