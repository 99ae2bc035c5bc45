package victim

import (
	"cmp"
	"maps"
	"slices"

	"github.com/evictd/evictd/internal/policy/model"
	"github.com/evictd/evictd/internal/policy/pressure"
	"github.com/evictd/evictd/signals"
)

// Update is one step's work on a ledger: what it is told, and what it asks for in turn.
type Update struct {
	Node    *pressure.Node
	Victims Ledger
	Endings Endings
	Kills   []model.Kill
	Stops   []model.Stop
	Caps    []model.Cap
	// Tell is called with each thing that has happened to a victim.
	Tell func(Change)
}

// Change is something that has happened to a victim.
type Change struct {
	Event  model.Event
	Victim *Victim
	// Result is that of the action, if one led to it. Gave is, for EvictionJudged, what the victim gave back.
	Result model.Result
	Gave   signals.Amount
}

// Add takes in a victim whose eviction is being asked for. If it is a last resort, it stops or kills it.
func (u *Update) Add(v *Victim) {
	u.forget(v.Pod.UID)
	u.Victims = append(u.Victims, v)
	if !v.LastResort {
		v.enter(Requested, u.Node.Now)
		return
	}
	v.enter(Terminating, u.Node.Now)
	v.Deadline = u.Node.Now.Add(v.Grace)
	u.await(v)
	if v.High == nil {
		u.kill(v, model.Kill{Signal: v.Signal}, model.KilledAsLastResort)
		return
	}
	v.Force, v.Cap = Capping, v.CapAtOnce
	u.Stops = append(u.Stops, model.Stop{Pod: v.Pod, Signal: v.Signal, Grace: v.Grace, High: v.High, Withheld: v.WithheldAtOnce})
}

func (u *Update) forget(uid signals.PodUID) {
	u.Victims = slices.DeleteFunc(u.Victims, func(v *Victim) bool { return v.Pod.UID == uid })
}

// Answer takes in the answer to a Requested victim's eviction, and takes note of what was to follow it at once.
func (u *Update) Answer(v *Victim, result model.Result) {
	n := u.Node
	v.enter(Terminating, n.Now)
	v.Deadline = n.Now.Add(v.Grace)
	if result.Outcome == model.Accepted {
		u.await(v)
	}
	switch outcome, gone := result.Outcome, n.Pods.Lacks(v.Pod.UID); {
	case outcome == model.DryRun:
		v.Phase, v.Deadline = DryRunOnly, n.Now
	case outcome == model.Gone || outcome == model.Conflict:
		v.Force = Unkillable // someone else removed it, and it is still releasing what it held
	case outcome != model.Accepted:
		u.forget(v.Pod.UID)
	case n.Stopped() && !n.Stopping:
	case v.KillAtOnce && gone:
		u.markKilled(v, model.KilledAtHardThreshold) // only its result is still to come
	case v.KillAtOnce:
		u.kill(v, model.Kill{Signal: v.Signal, Begun: true}, model.KilledAtHardThreshold)
	case v.CapAtOnce > 0 && !gone:
		u.cap(v, true)
	}
}

// AnswerLate takes in the answer to an eviction that the last resort did not wait for. What follows an accepted one at
// once is a cap on the pod, far below what it holds by now. So that cap is due for renewal.
func (u *Update) AnswerLate(v *Victim, result model.Result) {
	if result.Outcome == model.Accepted {
		v.CappedAt = u.Node.Now.Add(-recapInterval)
	}
}

// markKilled ends a victim's grace period. One that was stuck is counted on again.
func (u *Update) markKilled(v *Victim, cause model.KillCause) {
	v.enter(Terminating, u.Node.Now)
	v.Force, v.KilledFor, v.Deadline = Killing, cause, model.Earliest(v.Deadline, u.Node.Now.Add(LeastGrace))
	if awaited, is := u.Endings[v.Pod.UID]; is {
		awaited.KilledFor = cause
		u.Endings[v.Pod.UID] = awaited
	}
}

func (u *Update) kill(v *Victim, kill model.Kill, cause model.KillCause) {
	u.markKilled(v, cause)
	kill.Pod, kill.Reason, kill.Containers = v.Pod, model.HardKill, slices.Sorted(maps.Keys(v.High))
	if v.LastResort {
		kill.Reason = model.LastResort
	}
	u.Kills = append(u.Kills, kill)
}

// cap asks for a victim's cap and loans. Containers that have come into sight since the last time get theirs.
func (u *Update) cap(v *Victim, begun bool) {
	if st := u.Node.Signals.Of(signals.MemoryAvailable); st.Stats != nil {
		holds := resident(u.Node, st, v.Pod.UID)
		if !begun {
			v.lend(u.Node, holds)
		}
		if v.CapAtOnce != v.Cap { // a new cap rises from what the pod holds by now
			v.WithheldAtOnce = min(v.WithheldAtOnce, max(0, v.CapAtOnce-holds))
		}
	}
	v.Force, v.Cap, v.CappedAt = cmp.Or(v.Force, Capping), v.CapAtOnce, u.Node.Now
	later := model.StillWithheld(v.WithheldAtOnce, v.Grace-v.Deadline.Sub(u.Node.Now), v.Grace)
	u.Caps = append(u.Caps, model.Cap{Pod: v.Pod, High: v.Cap, Withheld: later, Loans: v.LoansAtOnce, PodMax: v.PodMaxAtOnce, Begun: begun})
}

// Apply takes in the result of a kill, a cap or a stop.
func (u *Update) Apply(result model.Result) {
	v := u.Victims.Of(result.Pod)
	if v == nil || v.Phase == Requested {
		return
	}
	var event model.Event
	switch {
	case result.Action == model.ActionKill:
		event = v.killEnded(result.Outcome)
	case result.Action == model.ActionCap && !v.LastResort, result.Action == model.ActionStop && v.High != nil:
		event = v.capEnded(result.Outcome)
	}
	if event == model.Killed && result.Outcome == model.DryRun {
		v.enter(DryRunOnly, u.Node.Now)
		v.Deadline = u.Node.Now
	}
	if event != "" {
		u.Tell(Change{Event: event, Victim: v, Result: result})
	}
}

// capEnded returns what there is to tell of a cap. That of a last resort comes with its stop, which is told as a kill.
func (v *Victim) capEnded(outcome model.Outcome) model.Event {
	failed, first := outcome != model.Accepted && outcome != model.DryRun, v.Force == Capping
	if failed && v.Contained() {
		v.Force, v.High, v.Remains = CapFailed, nil, 0
		return model.ContainmentFailed
	}
	if first {
		v.Force = Capped
	}
	switch {
	case v.LastResort && !failed:
		return model.Killed
	case first:
		return model.Contained
	}
	return ""
}

// killEnded returns what there is to tell of a kill.
func (v *Victim) killEnded(outcome model.Outcome) model.Event {
	switch {
	case v.Force == ForceKilled:
		return "" // the last resort came first, and the late answer to its eviction led to a second kill
	case outcome == model.DryRun:
	case outcome == model.Accepted:
		v.Force = ForceKilled
	case v.Force != Killing:
		return "" // a pause withheld the kill that was to follow its eviction
	default:
		v.Force = Unkillable
		return model.KillFailed
	}
	return model.Killed
}
