//go:build linux

package signals

import (
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// HostOptions locates a host. The zero value is the machine the program is on.
type HostOptions struct {
	// Root is where the host's / is mounted.
	Root string
	// CgroupRoot is the kubelet's cgroupRoot. Without it, the pods' cgroup is
	// searched for from the top of the hierarchy.
	CgroupRoot string
}

// Host reads one node. It is safe for concurrent use.
type Host struct {
	opts HostOptions
	mode CgroupMode

	mu         sync.Mutex
	kubepods   string // relative to the hierarchy; "" until it is found
	searchErr  error  // why it is not
	lastSearch time.Time
}

// NewHost returns a reader for the host. It does not fail: whatever is missing
// is reported by the readings that need it.
func NewHost(opts HostOptions) *Host {
	h := &Host{opts: opts, mode: CgroupNone}
	switch {
	case exists(h.Path(cgroupMount, "cgroup.controllers")):
		h.mode = CgroupV2
	case exists(h.Path(cgroupMount, "memory")):
		h.mode = CgroupV1
		if exists(h.Path(cgroupMount, "unified")) {
			h.mode = CgroupHybrid
		}
	}
	return h
}

const cgroupMount = "sys/fs/cgroup"

// Path returns where a path of the host is seen from this process.
func (h *Host) Path(elem ...string) string {
	root := h.opts.Root
	if root == "" {
		root = "/"
	}
	return filepath.Join(root, filepath.Join(elem...))
}

// CgroupMode returns the layout of the host's cgroups.
func (h *Host) CgroupMode() CgroupMode { return h.mode }

// CgroupDir returns the directory of a cgroup, given relative to the top of the
// hierarchy. The controller ("memory", "pids", "freezer") matters only on v1.
func (h *Host) CgroupDir(controller, cgroup string) string {
	if h.mode == CgroupV2 {
		return h.Path(cgroupMount, cgroup)
	}
	return h.Path(cgroupMount, controller, cgroup)
}

// InCgroupNamespace reports whether the top of the visible hierarchy is a
// container's cgroup and not the host's. Such a root has a limit file, which
// the real one lacks. It is always false on v1, where the two look alike.
func (h *Host) InCgroupNamespace() bool {
	return h.mode == CgroupV2 && exists(h.Path(cgroupMount, "memory.max"))
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// Live reports whether the host is the running kernel, and not a copy of its files.
// Only then does a system call tell of the same machine.
func (h *Host) Live() bool {
	var fs unix.Statfs_t
	return unix.Statfs(h.Path("proc/meminfo"), &fs) == nil && fs.Type == unix.PROC_SUPER_MAGIC
}
