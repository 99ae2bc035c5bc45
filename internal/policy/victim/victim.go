// Package victim is the ledger of the evictions under way, with their caps and kills.
package victim

import (
	"slices"
	"time"

	"github.com/evictd/evictd/internal/policy/model"
	"github.com/evictd/evictd/signals"
)

// Phase is how far a victim has come.
//
//	Requested ─▶ Terminating ─▶ Released ─▶ Settled
//	    ▼             ▼                        │
//	DryRunOnly      Stuck ◀────────────────────┘
//
// One that holds much again, or whose files begin to go, is Terminating again. A refusal forgets a
// Requested victim. One that is Settled or Stuck is forgotten when its pod has gone, and its kill has reported back.
type Phase string

// The phases.
const (
	Requested   Phase = "requested"   // its eviction has no answer yet
	Terminating Phase = "terminating" // it still holds more than a tenth of what it held
	Released    Phase = "released"    // it has let go, and the signal has a moment to show that
	Settled     Phase = "settled"     // its effect on the signal has been measured
	Stuck       Phase = "stuck"       // its time is up, and nothing that it holds is counted on
	DryRunOnly  Phase = "dry_run"     // it counts as terminating for as long as the shortage lasts
)

// Force is what evictd has done to a victim, beyond asking for its eviction.
type Force string

// The forces. A victim's Force only ever moves down this list.
const (
	Unforced    Force = ""
	Capping     Force = "capping" // its cap has been asked for
	Capped      Force = "capped"
	CapFailed   Force = "cap_failed"
	Killing     Force = "killing"    // its kill has been asked for
	ForceKilled Force = "killed"     // its cgroup was seen empty
	Unkillable  Force = "unkillable" // a kill failed, or the pod was already gone and is not evictd's to kill
)

// Victim is a pod that was chosen, until it is gone and accounted for. It is capped or killed only
// after the API has accepted its eviction, unless it is a LastResort.
type Victim struct {
	model.Eviction
	// Pool is the pool that it is to relieve, or "" for a limit of its own.
	Pool signals.Name `json:"pool,omitempty"`
	// Outside is what the signal had in use outside pods when it was chosen. If
	// the pod goes and the signal stays, that figure rises by what the pod held.
	Outside signals.Amount `json:"outside,omitempty"`
	// LastResort marks a pod that has no eviction, and so stays on the node.
	LastResort bool `json:"lastResort,omitempty"`
	// High has, for a last resort that gives notice, the cap of each container that is stopped. Remains is what the others hold.
	High    map[signals.ContainerID]signals.Amount `json:"high,omitempty"`
	Remains signals.Amount                         `json:"remains,omitempty"`
	// RoomFor has the keys of choose.RoomMade that its eviction sets.
	RoomFor []string `json:"roomFor,omitempty"`

	Phase Phase `json:"phase"`
	Force Force `json:"force,omitempty"`
	// Since is when it last moved on: to another phase, by a kill, or by giving some back. Deadline is when its grace period ends.
	Since    time.Time `json:"since"`
	Deadline time.Time `json:"deadline,omitzero"`
	// Given is the most that it has given back. Missed is set once it was judged not to have moved the signal.
	Given  signals.Amount `json:"given,omitempty"`
	Missed bool           `json:"missed,omitempty"`
	// Cap is its memory.high. That of the pod's own cgroup was last written at CappedAt.
	Cap       signals.Amount  `json:"cap,omitempty"`
	CappedAt  time.Time       `json:"cappedAt,omitzero"`
	KilledFor model.KillCause `json:"killedFor,omitempty"`
}

func (v *Victim) enter(phase Phase, now time.Time) { v.Phase, v.Since = phase, now }

// Pending reports whether its effect on the signal is still to come.
func (v *Victim) Pending() bool {
	return v.Phase == Requested || v.Phase == Terminating || v.Phase == Released
}

// Contained reports whether its memory is capped, or about to be.
func (v *Victim) Contained() bool { return v.Force == Capping || v.Force == Capped }

// Killed reports whether it is killed, or about to be.
func (v *Victim) Killed() bool { return v.Force == Killing || v.Force == ForceKilled }

// Killable reports whether a kill is still open to evictd.
func (v *Victim) Killable() bool { return !v.Killed() && v.Force != Unkillable }

// Ledger has at most one victim for each pod, in the order in which they were chosen.
type Ledger []*Victim

// Of returns a pod's victim, or nil.
func (l Ledger) Of(uid signals.PodUID) *Victim {
	if i := slices.IndexFunc(l, func(v *Victim) bool { return v.Pod.UID == uid }); i >= 0 {
		return l[i]
	}
	return nil
}

// Any reports whether a victim matches.
func (l Ledger) Any(match func(*Victim) bool) bool { return slices.ContainsFunc(l, match) }

// Unanswered returns the owner of each victim that is Requested.
func (l Ledger) Unanswered() (owners []model.Owner) {
	for _, v := range l {
		if v.Phase == Requested {
			owners = append(owners, v.Owner)
		}
	}
	return owners
}

// Clone returns a copy that shares no victim.
func (l Ledger) Clone() (clone Ledger) {
	for _, v := range l {
		if v != nil { // a damaged file may have null
			clone = append(clone, new(*v))
		}
	}
	return clone
}

// Resume returns the ledger to go on with after a restart. What the last process had under way will never report back.
func (l Ledger) Resume(now time.Time) Ledger {
	for _, v := range l {
		v.Since, v.Deadline = model.Earliest(v.Since, now), model.Earliest(v.Deadline, now.Add(v.Grace))
		if v.Force == Killing {
			v.Force = ForceKilled
		}
	}
	return slices.DeleteFunc(l, func(v *Victim) bool { return v.Phase == Requested || v.Phase == DryRunOnly })
}
