package policy

import (
	"slices"
	"strings"
	"time"

	"github.com/evictd/evictd/internal/config"
	"github.com/evictd/evictd/ranking"
	"github.com/evictd/evictd/signals"
)

// Observation is all that one step knows of the world. Its maps and slices are
// shared between steps, and nobody writes to them.
//
// Incident records store these types as JSON, so their names are a format.
type Observation struct {
	// Readings are taken after the censuses, so a pod that is releasing its share
	// can be counted twice, which is safe, but is never missed by both.
	Readings map[signals.Name]Reading `json:"readings"`
	// Census has the latest measurement of the pods for each signal.
	Census map[signals.Name]*Census `json:"census,omitempty"`
	// Pods is nil until the pod list and the Node are synced.
	Pods *PodList `json:"pods,omitempty"`
	// OverLimit has the pods that are over their own storage limits.
	OverLimit []Violation `json:"overLimit,omitempty"`
	Paused    bool        `json:"paused,omitempty"`
	// Standby gives the reason when Paused is not the annotation's doing.
	Standby string `json:"standby,omitempty"`
	// Reloaded is set in the first step after a new configuration.
	Reloaded bool `json:"reloaded,omitempty"`
	// Results answer the actions of earlier steps. Each action gets exactly one.
	Results []Result `json:"results,omitempty"`
}

// Reading is one sample of a signal. With an Error, it has no numbers.
type Reading struct {
	signals.Reading
	Error string `json:"error,omitempty"`
	// Unsupported marks an Error that only says that the host has no such signal.
	Unsupported bool `json:"unsupported,omitempty"`
	// Obtainable is set for memory: see signals.MemoryReading.
	Obtainable signals.Amount `json:"obtainable,omitempty"`
	// Stalling is set while tasks wait for memory because the node is short of it.
	Stalling bool `json:"stalling,omitempty"`
	// Fall is how fast the signal is steadily falling.
	Fall ranking.Rate `json:"fall,omitempty"`
	// Filesystem is equal for the signals of one filesystem.
	Filesystem signals.Device `json:"filesystem,omitempty"`
}

// Host returns the facts that lines depend on.
func (o *Observation) Host() config.Host {
	host := config.Host{Capacity: make(map[signals.Name]signals.Amount, len(o.Readings))}
	for name, reading := range o.Readings {
		if reading.Error == "" {
			host.Capacity[name] = reading.Capacity
		}
	}
	host.ContainersOnNodeFS = o.Readings[signals.ContainerFSAvailable].Filesystem == o.Readings[signals.NodeFSAvailable].Filesystem
	return host
}

// Census is what each pod holds of one signal's resource. A pod that is missing
// has gone or could not be measured, and is no candidate.
type Census struct {
	// At is when the measurement began: nothing in it is older.
	At     time.Time                `json:"at"`
	Shares map[signals.PodUID]Share `json:"shares"`
	// Obtainable, if set, is that of memory.available when the measurement began.
	Obtainable signals.Amount `json:"obtainable,omitempty"`
}

// Share is one pod's part of a Census.
type Share struct {
	Used signals.Amount `json:"used"`
	// Cache is the part of Used that is reclaimable page cache.
	Cache  signals.Amount `json:"cache,omitempty"`
	Growth ranking.Rate   `json:"growth,omitempty"`
}

// PodList has the pods that are bound to the node.
type PodList struct {
	ByUID map[signals.PodUID]*Pod `json:"byUID"`
}

// Pod is what the policy knows of a pod. It holds nothing secret.
type Pod struct {
	PodRef
	Priority ranking.Priority `json:"priority,omitempty"`
	QoS      ranking.QoS      `json:"qos"`
	Requests Resources        `json:"requests,omitzero"`
	Limits   Resources        `json:"limits,omitzero"`
	// Grace is the pod's own termination grace period.
	Grace time.Duration `json:"grace"`
	Owner Owner         `json:"owner,omitzero"`

	Static bool `json:"static,omitempty"`
	// Self marks the pod that evictd runs in.
	Self bool `json:"self,omitempty"`
	// Protect is the pod's protect annotation.
	Protect bool `json:"protect,omitempty"`
	// Finished marks a pod that has succeeded or failed.
	Finished bool `json:"finished,omitempty"`
	// DeleteBy is when the grace period of a pod that is being deleted ends.
	DeleteBy time.Time `json:"deleteBy,omitzero"`
}

// PodRef names a pod.
type PodRef struct {
	UID       signals.PodUID `json:"uid"`
	Namespace string         `json:"namespace,omitempty"`
	Name      string         `json:"name"`
}

func (p PodRef) String() string {
	if p.Namespace == "" {
		return p.Name
	}
	return p.Namespace + "/" + p.Name
}

// Owner is a pod's controller. A bare pod has the zero Owner.
type Owner struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
	UID  string `json:"uid"`
}

// Resources holds requests or limits. Zero means none.
type Resources struct {
	Memory signals.Amount `json:"memory,omitempty"`
	Disk   signals.Amount `json:"disk,omitempty"`
	Inodes signals.Amount `json:"inodes,omitempty"`
	PIDs   signals.Amount `json:"pids,omitempty"`
}

// Of returns the field for a resource.
func (r *Resources) Of(resource signals.Resource) *signals.Amount {
	switch resource {
	case signals.Memory:
		return &r.Memory
	case signals.Disk:
		return &r.Disk
	case signals.Inodes:
		return &r.Inodes
	default:
		return &r.PIDs
	}
}

// Violation is a pod over one of its own storage limits.
type Violation struct {
	Pod    signals.PodUID `json:"pod"`
	Reason string         `json:"reason"`
}

// Action is a kind of work that a step asks for.
type Action string

// The actions that have a Result.
const (
	ActionEvict   Action = "evict"
	ActionKill    Action = "kill"
	ActionReclaim Action = "reclaim"
	// ActionPermit asks the fleet brake for one soft eviction.
	ActionPermit Action = "permit"
)

// Outcome is how an action ended.
type Outcome string

// The outcomes. Any action can be Accepted, Failed or DryRun. The others belong
// to evictions.
const (
	Accepted Outcome = "accepted"
	Failed   Outcome = "error"
	DryRun   Outcome = "dry_run"

	Budget    Outcome = "budget"    // a disruption budget forbids it
	Throttled Outcome = "throttled" // the API server is shedding load
	Forbidden Outcome = "forbidden"
	Gone      Outcome = "gone"     // there is no such pod
	Conflict  Outcome = "conflict" // the name now belongs to another pod
	// Unreachable means that the request was never sent, and TimedOut that it
	// may or may not have taken effect.
	Unreachable Outcome = "unreachable"
	TimedOut    Outcome = "timeout"
)

// EvictionOutcomes lists every way in which an eviction can end.
func EvictionOutcomes() []Outcome {
	return []Outcome{Accepted, Budget, Throttled, Forbidden, Gone, Conflict, Failed, Unreachable, TimedOut, DryRun}
}

// Result reports how an action ended.
type Result struct {
	Action  Action         `json:"action"`
	Pod     signals.PodUID `json:"pod,omitempty"`
	Signal  signals.Name   `json:"signal,omitempty"`
	Outcome Outcome        `json:"outcome"`
	// Detail is the other side's own words, or what a reclaim removed.
	Detail     string        `json:"detail,omitempty"`
	RetryAfter time.Duration `json:"retryAfter,omitempty"`
	// Freed is what a reclaim gave back.
	Freed signals.Amount `json:"freed,omitempty"`
}

// The annotations that evictd obeys: on a pod, and on the Node.
const (
	ProtectAnnotation = "evictd/protect"
	PauseAnnotation   = "evictd/pause"
)

// IsTrue reads an annotation's value. Both annotations stop evictions, so any
// usual way to write "true" counts.
func IsTrue(value string) bool {
	return slices.Contains([]string{"true", "yes", "on", "1"}, strings.ToLower(strings.TrimSpace(value)))
}
