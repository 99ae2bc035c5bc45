//go:build linux

package signals

import (
	"cmp"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/prometheus/procfs"
)

// Consumer is a systemd unit, a process or a part of the kernel, outside pods.
type Consumer struct {
	// Name is the host's own text, and can hold any character.
	Name string
	// PID is set for a process.
	PID  int
	Used Amount
}

// Units returns the systemd services and scopes outside pods, by what they hold
// of Memory (with swap, and without cache) or PIDs, the largest first. Where systemd
// does not name the cgroups, as on Talos, a unit is a path such as
// "podruntime/kubelet". One that cannot be read is left out.
func (h *Host) Units(resource Resource) []Consumer {
	var units []Consumer
	queue, _ := h.children("")
	for ; len(queue) > 0; queue = queue[1:] {
		cgroup, name := queue[0], path.Base(queue[0])
		kind := path.Ext(name)
		if isPodsPath(name) {
			continue
		}
		if kind == ".slice" || kind == "" && cgroup == name {
			if children, _ := h.children(cgroup); len(children) > 0 { // it may go while it is listed
				queue = append(queue, children...)
				continue
			}
		}
		if kind == "" {
			name = cgroup
		}
		if used, err := h.cgroupUse(resource, PodCgroup{Path: cgroup}); err == nil {
			units = append(units, Consumer{Name: name, Used: used})
		}
	}
	return largestFirst(units)
}

// KernelMemory returns the memory that belongs to no process and cannot be dropped,
// by kind, the largest first. The pods' part is left out where their cgroup counts it.
func (h *Host) KernelMemory() ([]Consumer, error) {
	info, err := readCounters(h.Path("proc/meminfo"))
	var pods counters
	if kubepods, err := h.PodsCgroup(); err == nil {
		pods, _ = readCounters(filepath.Join(h.CgroupDir("memory", kubepods), "memory.stat"))
	}
	return largestFirst([]Consumer{
		{Name: "unreclaimable slab", Used: info.sum("SUnreclaim") - pods.sum("slab_unreclaimable")},
		{Name: "page tables", Used: info.sum("PageTables") - pods.sum("pagetables")},
		{Name: "vmalloc", Used: info.sum("VmallocUsed") - pods.sum("vmalloc")},
		{Name: "per-CPU data", Used: info.sum("Percpu") - pods.sum("percpu")},
		{Name: "tmpfs and shared memory", Used: info.sum("Shmem") - max(pods.sum("shmem"), pods.sum("total_shmem"))},
		{Name: "reserved huge pages", Used: info.sum("Hugetlb")},
	}), err
}

func (h *Host) cgroupUse(resource Resource, cgroup PodCgroup) (Amount, error) {
	if resource == PIDs {
		return h.PodThreads(cgroup)
	}
	memory, err := h.PodMemory(cgroup)
	return memory.WorkingSet - memory.Cache + memory.Swap, err
}

// Processes returns the largest processes outside pods, at most limit of them, by
// resident Memory or by PIDs. It reads nothing that waits for a process's locks.
func (h *Host) Processes(resource Resource, limit int) ([]Consumer, error) {
	proc, err := procfs.NewFS(h.Path("proc"))
	if err != nil {
		return nil, err
	}
	all, err := proc.AllProcs()
	var found []Consumer
	for _, process := range all {
		if stat, err := process.Stat(); err == nil { // it may have ended
			used := Amount(stat.ResidentMemory())
			if resource == PIDs {
				used = Amount(stat.NumThreads)
			}
			found = append(found, Consumer{Name: stat.Comm, PID: process.PID, Used: used})
		}
	}
	var outside []Consumer
	for _, consumer := range largestFirst(found) {
		if len(outside) == limit {
			break
		}
		if !inPod(proc, consumer.PID) {
			outside = append(outside, consumer)
		}
	}
	return outside, err
}

func inPod(proc procfs.FS, pid int) bool {
	process, err := proc.Proc(pid)
	if err != nil {
		return false
	}
	cgroups, _ := process.Cgroups()
	return slices.ContainsFunc(cgroups, func(c procfs.Cgroup) bool { return isPodsPath(c.Path) })
}

// isPodsPath also knows another pod's cgroup as a pod sees it, relative to its own.
func isPodsPath(cgroup string) bool {
	return strings.Contains(cgroup, "kubepods") || strings.Contains(cgroup, "../pod") ||
		strings.Contains(cgroup, "../besteffort/") || strings.Contains(cgroup, "../burstable/")
}

func largestFirst(consumers []Consumer) []Consumer {
	consumers = slices.DeleteFunc(consumers, func(c Consumer) bool { return c.Used <= 0 })
	slices.SortFunc(consumers, func(a, b Consumer) int {
		return cmp.Or(cmp.Compare(b.Used, a.Used), cmp.Compare(a.Name, b.Name), cmp.Compare(a.PID, b.PID))
	})
	return consumers
}
