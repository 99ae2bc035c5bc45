package signals

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/prometheus/procfs"
)

// Consumer is a systemd unit or a process that is not part of a pod.
type Consumer struct {
	// Name is the host's own text, and can hold any character.
	Name string
	// PID is zero for a unit.
	PID  int
	Used Amount
}

// Units returns the systemd services and scopes outside pods, by what they hold
// of Memory (page cache aside) or PIDs, the largest first. One that cannot be read
// is left out.
func (h *Host) Units(resource Resource) []Consumer {
	var units []Consumer
	for queue := []string{""}; len(queue) > 0; queue = queue[1:] {
		children, _ := h.children(queue[0]) // a cgroup may go while it is listed
		for _, cgroup := range children {
			switch name := path.Base(cgroup); {
			case isPodsPath(name):
			case path.Ext(name) == ".slice":
				queue = append(queue, cgroup)
			case path.Ext(name) == ".service" || path.Ext(name) == ".scope":
				if used, err := h.cgroupUse(resource, PodCgroup{Path: cgroup}); err == nil {
					units = append(units, Consumer{Name: name, Used: used})
				}
			}
		}
	}
	return largestFirst(units)
}

func (h *Host) cgroupUse(resource Resource, cgroup PodCgroup) (Amount, error) {
	if resource == PIDs {
		return h.PodThreads(cgroup)
	}
	memory, err := h.PodMemory(cgroup)
	return memory.WorkingSet - memory.Cache, err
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
