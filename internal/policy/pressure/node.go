// Package pressure holds each signal against its thresholds: which are met, which are triggered, and the conditions that follow.
package pressure

import (
	"slices"
	"time"

	"github.com/evictd/evictd/internal/policy/model"
	"github.com/evictd/evictd/internal/policy/settings"
	"github.com/evictd/evictd/signals"
)

// Node is the node as one step sees it.
type Node struct {
	Settings *settings.Settings
	*model.Observation
	Now     time.Time
	Signals Statuses
}

// writerLead is the least time by which a head start on a filesystem comes before the kubelet's
// threshold: enough to find a fast writer, evict it and kill it.
const writerLead = 4 * time.Second

// Outrun reports whether a fast writer has used up half of the lead on the kubelet. The rest is needed to stop it.
func (st *Status) Outrun() bool {
	return st.Raised && st.Reading.Available < st.Thresholds.Kubelet+model.GrownIn(st.Reading.Fall, writerLead/2)
}

// Read gives each signal its reading, its thresholds and its pool. capped says that a
// victim's memory is capped, which causes stalls that say nothing of the node.
func Read(cfg *settings.Settings, obs *model.Observation, now time.Time, capped bool) *Node {
	n, host := &Node{Settings: cfg, Observation: obs, Now: now, Signals: make(Statuses, len(signals.Names()))}, obs.Host()
	for i, name := range signals.Names() {
		st := &n.Signals[i]
		*st = Status{Name: name, Reading: reading(obs, name), Stats: obs.PodStats[name], Thresholds: cfg.Thresholds(name, host)}
		st.Pool = n.Signals[slices.IndexFunc(n.Signals, st.measuresTheSameAs)].Name
		ahead := min(st.Thresholds.Kubelet+model.GrownIn(st.Reading.Fall, writerLead), st.Reading.Capacity)
		if name.Resource().OnFilesystem() && st.Thresholds.Hard.HeadStart && st.Thresholds.Kubelet > 0 && ahead > st.Thresholds.Hard.Value {
			st.Thresholds.Hard.Value, st.Raised = ahead, true
		}
		if st.Known() {
			st.Stalling = Thrashes(st.Reading.Stalls[0]) && Thrashes(st.Reading.Stalls[1]) && !capped
			st.measure(cfg.MemoryAccounting, now)
		}
	}
	return n
}

// MayAct reports whether pods may be evicted, capped or killed at all.
func (n *Node) MayAct() bool { return n.Pods != nil && !n.Stopped() }

// reading returns a signal's reading, which is unknown if absent or impossible.
func reading(obs *model.Observation, name signals.Name) model.Reading {
	reading, observed := obs.Readings[name]
	if !observed {
		return model.Reading{Error: "not observed", Unsupported: true}
	}
	for _, left := range []signals.Amount{reading.Available, reading.Obtainable} {
		if _, err := signals.NewReading(left, reading.Capacity); err != nil && reading.Error == "" {
			return model.Reading{Error: err.Error(), Filesystem: reading.Filesystem}
		}
	}
	return reading
}

func (st *Status) measuresTheSameAs(other Status) bool {
	sameFilesystem := st.Reading.Filesystem != 0 && st.Reading.Filesystem == other.Reading.Filesystem
	return other.Name == st.Name || sameFilesystem && st.Name.Resource() == other.Name.Resource()
}

// measure picks the figures of an accounting. A stall can make the lower figure count, but it meets no threshold by itself.
func (st *Status) measure(accounting settings.Accounting, now time.Time) {
	guarded := st.Name.Resource() == signals.Memory && accounting == settings.Guarded
	st.Available, st.excusesCache = st.Reading.Available, guarded && !st.Stalling
	if guarded {
		st.Available = min(st.Available, st.Reading.Obtainable)
	}
	st.Effective = st.Available
	if st.excusesCache {
		st.Effective = st.Reading.Obtainable
	}
	if st.Stats == nil {
		return
	}
	// The pod stats are older than the reading, so they are first carried forward by the pods' growth.
	st.Outside = st.Reading.Capacity - st.Effective
	for _, usage := range st.Stats.Usage {
		st.Outside -= st.relief(usage) + model.GrownIn(usage.Growth, min(now.Sub(st.Stats.At), time.Second))
	}
}

// Leads returns, for each pool that is short, the signal that asks the most of it. So
// one filesystem is one shortage, however many names it has.
func (n *Node) Leads() (leads []*Status) {
	for i := range n.Signals {
		st := &n.Signals[i]
		switch at := slices.IndexFunc(leads, func(lead *Status) bool { return lead.Pool == st.Pool }); {
		case st.Triggered == "":
		case at < 0:
			leads = append(leads, st)
		case st.asksMoreThan(leads[at]):
			leads[at] = st
		}
	}
	return leads
}

func (st *Status) asksMoreThan(other *Status) bool {
	switch {
	case st.Known() != other.Known():
		return st.Known()
	case st.reach(st.Triggered) != other.reach(other.Triggered):
		return st.reach(st.Triggered) > other.reach(other.Triggered)
	case st.Triggered != other.Triggered:
		return st.Triggered == model.Hard
	}
	return st.Target() > other.Target()
}
