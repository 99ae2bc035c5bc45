package lab

import (
	"context"
	"encoding/json"
	"time"
)

// Summary is the part of the kubelet's /stats/summary that concerns eviction.
type Summary struct {
	Node struct {
		Memory  MemoryStats
		FS      FSStats
		Runtime struct{ ImageFS, ContainerFS FSStats }
		Rlimit  struct{ MaxPID, CurProc Amount }
		// SystemContainers includes "pods", whose available memory is allocatableMemory.available.
		SystemContainers []struct {
			Name   string
			Memory MemoryStats
		}
	}
	Pods []struct {
		PodRef           struct{ Name, Namespace, UID string }
		Memory           MemoryStats
		EphemeralStorage FSStats `json:"ephemeral-storage"`
		ProcessStats     struct {
			ProcessCount Amount `json:"process_count"`
		} `json:"process_stats"`
	}
}

// MemoryStats is the kubelet's view of a cgroup's memory.
type MemoryStats struct {
	Time                                                  time.Time
	AvailableBytes, UsageBytes, WorkingSetBytes, RSSBytes Amount
}

// FSStats is the kubelet's view of a filesystem, or of a share of one.
type FSStats struct {
	Time                                     time.Time
	AvailableBytes, CapacityBytes, UsedBytes Amount
	InodesFree, Inodes, InodesUsed           Amount
}

// Summary asks the kubelet for its statistics. Some are up to 15 s old.
func (l *Lab) Summary(t T) Summary {
	t.Helper()
	summary, err := l.summary(t.Context())
	must(t, err)
	return summary
}

func (l *Lab) summary(ctx context.Context) (summary Summary, err error) {
	body, err := l.Get(ctx, "http://127.0.0.1:10255/stats/summary")
	if err == nil {
		err = json.Unmarshal(body, &summary)
	}
	return summary, err
}
