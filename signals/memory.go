package signals

import (
	"fmt"

	"github.com/shirou/gopsutil/v3/mem"
)

// MemoryReading is a memory signal by two measures.
type MemoryReading struct {
	// Reading is by the kubelet's formula: capacity less the cgroup's working
	// set. It counts active page cache as used, and misses kernel memory and
	// reserved huge pages.
	Reading
	// Obtainable is what the kernel could hand out without swapping, page cache
	// included: MemAvailable for the node, and the room under the limit once the
	// cache is dropped for the pods' cgroup.
	Obtainable Amount
	// Usage is the cgroup's own counter, with all page cache in it.
	Usage Amount
}

// Guarded returns the lower of the two measures.
func (m MemoryReading) Guarded() Amount { return min(m.Available, m.Obtainable) }

// NodeMemory is memory.available, and the node's swap.
type NodeMemory struct {
	MemoryReading
	SwapTotal, SwapFree Amount
}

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
	return NodeMemory{MemoryReading: reading, SwapTotal: clamp(info.SwapTotal), SwapFree: clamp(info.SwapFree)}, nil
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
		h.forgetPodsCgroup()
		return MemoryReading{}, err
	}
	capacity := nodeCapacity
	if pods.limit > 0 {
		capacity = min(capacity, pods.limit)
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
