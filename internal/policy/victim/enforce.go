package victim

import (
	"cmp"
	"time"

	"github.com/evictd/evictd/internal/policy/model"
	"github.com/evictd/evictd/internal/policy/pressure"
	"github.com/evictd/evictd/internal/policy/settings"
	"github.com/evictd/evictd/signals"
)

const (
	// runaway is the share by which a pod has passed a cap that does not hold. At 18% the kernel's sleeps are at their longest.
	runaway = 0.2
	// recapInterval spaces the writes of a cap. A systemd reload removes it.
	recapInterval = 250 * time.Millisecond
)

// Enforce kills the victims that cannot be waited for, and renews the caps of those that can.
// The API cannot shorten a stop that has begun.
func (u *Update) Enforce() {
	n := u.Node
	for _, v := range u.Victims {
		mayKill := n.MayAct() && v.Killable() && (n.Settings.Kills() || v.CapAtOnce > 0)
		if !mayKill || v.Phase != Terminating && v.Phase != Stuck || n.Pods.HasStopped(v.Pod.UID) {
			continue
		}
		if v.CapAtOnce > 0 && v.Force == Unforced {
			u.cap(v, false) // a pause or a restart came in between
		}
		signal, cause := v.hardThresholdAgainst(n), model.KilledAtHardThreshold
		if signal == "" {
			signal, cause = v.outstays(n)
		}
		podIsCapped := v.Contained() && (!v.LastResort || !v.CappedAt.IsZero())
		if signal != "" {
			u.kill(v, model.Kill{Signal: signal}, cause)
		} else if podIsCapped && n.Now.Sub(v.CappedAt) >= recapInterval {
			u.cap(v, false)
		}
	}
}

// Guarded reports whether its use of a resource is capped or watched.
func (v *Victim) Guarded(resource signals.Resource) bool {
	return v.Contained() && resource == signals.Memory || v.Watched && v.Killable() && resource == v.Signal.Resource()
}

// hardThresholdAgainst returns a signal whose hard threshold leaves a victim no grace period, or "".
func (v *Victim) hardThresholdAgainst(n *pressure.Node) signals.Name {
	switch {
	case v.KillAtOnce:
		return v.Signal
	case v.Kind == model.Soft || v.Grace > LeastGrace:
		for i := range n.Signals {
			st := &n.Signals[i]
			tolerated := v.Guarded(st.Name.Resource()) && (st.Thresholds.Hard.Stop == settings.Contain || v.LastResort)
			if st.HardMet && v.killRelieves(st) && !tolerated {
				return st.Name
			}
		}
	}
	return ""
}

// killRelieves reports whether a victim's kill matters to a hard threshold: it was chosen for that resource,
// is its culprit, or holds a tenth of the need. A kill frees no files, so on a disk it only serves to stop a writer.
func (v *Victim) killRelieves(st *pressure.Status) bool {
	if st.Name.Resource().OnFilesystem() {
		return st.IsCulprit(v.Pod.UID) && st.Stats.Usage[v.Pod.UID].AbovePeak.At(0) > 0
	}
	return v.Signal.Resource() == st.Name.Resource() || st.IsCulprit(v.Pod.UID) || st.Held(v.Pod.UID) > st.Need()/10
}

// outstays says for which signal and why a contained victim must be killed. If it need not, it sets that signal's Spare.
func (v *Victim) outstays(n *pressure.Node) (signals.Name, model.KillCause) {
	own := cmp.Or(n.Signals.Of(v.Signal), n.Signals.Of(signals.MemoryAvailable))
	if !v.Guarded(own.Name.Resource()) {
		return "", ""
	}
	room, st := v.spare(n, own)
	if st == nil {
		return "", "" // an unknown reading is no reason to kill
	}
	usage := st.Stats.Usage[v.Pod.UID]
	switch {
	case !st.HardMet && !own.HardMet, v.Watched && !v.killRelieves(st):
	case room <= 0:
		return st.Name, model.KilledUnaffordable
	case v.Cap > 0 && float64(usage.Used-usage.Cache-usage.Swap) > float64(v.Cap)*(1+runaway)+float64(st.Thresholds.Floor):
		return st.Name, model.KilledPastCap
	case n.Now.Sub(v.Deadline) > killSlack:
		return st.Name, model.KilledPastGrace
	}
	st.Spare = max(1, min(room, cmp.Or(st.Spare, room)))
	return "", ""
}
