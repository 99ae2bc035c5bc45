//go:build linux

package signals

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"path/filepath"

	"github.com/containerd/cgroups/v3/cgroup1"
	v1stats "github.com/containerd/cgroups/v3/cgroup1/stats"
)

// memcg is one memory cgroup's counters, in bytes, the same for v1 and v2.
type memcg struct {
	usage, inactiveFile, activeFile, swap Amount
	reclaimableSlab                       Amount // known on v2 only
}

// workingSet is the kubelet's measure of use. The two counters are updated
// apart, so the difference can dip below zero.
func (m memcg) workingSet() Amount { return max(0, m.usage-m.inactiveFile) }

// cache is the part of the working set that the kernel can drop.
func (m memcg) cache() Amount { return min(m.activeFile, m.workingSet()) }

func (h *Host) readMemcg(cgroup string) (memcg, error) {
	switch h.mode {
	case CgroupV2:
		return h.readMemcgV2(cgroup)
	case CgroupV1, CgroupHybrid:
		return h.readMemcgV1(cgroup)
	default:
		return memcg{}, fmt.Errorf("no memory cgroup is mounted at %s", h.Path(cgroupMount))
	}
}

// readMemcgV2 reads three files, where containerd/cgroups reads eight, and gives zero for
// one that it cannot read. This is on the way from a threshold to an eviction.
func (h *Host) readMemcgV2(cgroup string) (m memcg, err error) {
	dir := h.CgroupDir("memory", cgroup)
	stat, err := readCounters(dir + "/memory.stat")
	if err != nil {
		return m, err
	}
	m = memcg{inactiveFile: stat.sum("inactive_file"), activeFile: stat.sum("active_file"), reclaimableSlab: stat.sum("slab_reclaimable")}
	// The root has no memory.current, unless it is only the top of a cgroup namespace.
	if m.usage, err = readAmount(dir + "/memory.current"); cgroup == "" && errors.Is(err, fs.ErrNotExist) {
		if m.usage, err = stat.sum("anon", "file"), nil; m.usage == 0 {
			err = fmt.Errorf("%s/memory.stat counts no pages", dir)
		}
		return m, err
	}
	swap, swapErr := readAmount(dir + "/memory.swap.current")
	if m.swap = swap; !errors.Is(swapErr, fs.ErrNotExist) { // a kernel need not account swap
		err = cmp.Or(err, swapErr)
	}
	return m, err
}

func (h *Host) readMemcgV1(cgroup string) (memcg, error) {
	ignored := []string{"kmem", "kmem.tcp"}
	// The node's swap comes from meminfo, and a kernel need not account a pod's.
	if cgroup == "" || !exists(filepath.Join(h.CgroupDir("memory", cgroup), "memory.memsw.usage_in_bytes")) {
		ignored = append(ignored, "memsw")
	}
	var metrics v1stats.Metrics
	controller := cgroup1.NewMemory(h.Path(cgroupMount), cgroup1.IgnoreModules(ignored...))
	if err := controller.Stat(cgroup, &metrics); err != nil {
		return memcg{}, err
	}
	stat := metrics.GetMemory()
	if stat.GetTotalInactiveFile() == 0 { // the library gives that for an empty file too
		if _, err := readCounters(h.memoryFile(cgroup, "memory.stat", "memory.stat")); err != nil {
			return memcg{}, err
		}
	}
	usage := clamp(stat.GetUsage().GetUsage())
	return memcg{
		usage:        usage,
		inactiveFile: clamp(stat.GetTotalInactiveFile()),
		activeFile:   clamp(stat.GetTotalActiveFile()),
		swap:         max(0, clamp(stat.GetSwap().GetUsage())-usage), // memsw is memory plus swap
	}, nil
}

// clamp keeps a wrapped counter huge, and so impossible, instead of negative,
// and leaves room to add a few such counters.
func clamp(n uint64) Amount { return Amount(min(n, math.MaxInt64/8)) }
