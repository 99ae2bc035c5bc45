package victim

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/evictd/evictd/internal/policy/model"
	"github.com/evictd/evictd/internal/policy/pressure"
	"github.com/evictd/evictd/internal/policy/settings"
	"github.com/evictd/evictd/ranking"
	"github.com/evictd/evictd/signals"
)

// A contained victim keeps its grace period until the node can no longer afford it.
// Its memory is capped meanwhile, and its files or PIDs watched.
const (
	// KillLead is the time allowed to notice, kill, and see a victim's growth stop. A filesystem is read less often.
	KillLead, diskKillLead = 250 * time.Millisecond, time.Second
	// killMargin is kept above exhaustion of memory, and above the kubelet's hard threshold for it.
	killMargin = 16 * signals.MiB
	// freeingRate is how much memory a killed pod gives back in a second: measured under emulation, 1.3 to 3.8Gi of ordinary pages.
	freeingRate = 2 * signals.GiB
	// A pod that would creep past the room is capped below its usage, by at most 1/deepestCut.
	// At 5% below, a Go program of 1.2Gi no longer finishes its shutdown.
	deepestCut = 50
)

// FreeingTime returns how long a killed pod takes to give back what it holds.
func FreeingTime(resource signals.Resource, held signals.Amount) time.Duration {
	if resource != signals.Memory {
		return 0
	}
	return time.Duration(float64(held) / float64(freeingRate) * float64(time.Second))
}

// TakenDuringKill returns by how much a signal would still fall if a pod were killed
// now. The pod stops growing soon, but the rest goes on while its pages are freed.
func TakenDuringKill(st *pressure.Status, uid signals.PodUID) signals.Amount {
	own, all := st.Stats.Usage[uid].Growth, st.Stats.OutsideGrowth
	for _, usage := range st.Stats.Usage {
		all += ranking.Rate(signals.Amount(usage.Growth)) // whole numbers add up alike in any order
	}
	switch resource := st.Name.Resource(); {
	case resource.OnFilesystem():
		return model.GrownIn(st.Reading.Fall, diskKillLead)
	case resource == signals.PIDs:
		return model.GrownIn(max(all, st.Reading.Fall), KillLead)
	}
	return model.GrownIn(all, KillLead) + model.GrownIn(max(0, all-own), FreeingTime(signals.Memory, st.Held(uid)))
}

// creep returns how far a throttled pod passes its cap in a usual grace period: measured, it is 32Mi at 300Mi,
// and 530Mi at 20Gi. The kernel's sleeps grow with the square of the excess as a share of the cap, which gives the power.
func creep(usage signals.Amount) signals.Amount {
	return signals.Amount(0.7 * math.Pow(float64(usage/signals.MiB), 2.0/3) * float64(signals.MiB))
}

// spare returns how much more of a signal's resource the node can give before a victim must be killed, and the signal
// that has the least. A hard threshold that means "at once" ends that, but not for a last resort, which is past it already.
func (v *Victim) spare(n *pressure.Node, of *pressure.Status) (least signals.Amount, tightest *pressure.Status) {
	resource := of.Name.Resource()
	for i := range n.Signals {
		st := &n.Signals[i]
		if st.Name.Resource() != resource || resource.OnFilesystem() && st.Pool != of.Pool || !st.Known() || st.Stats == nil {
			continue
		}
		room := st.Left() - st.Thresholds.Floor
		if st.Thresholds.Kubelet > 0 {
			room = min(room, st.Reading.Available-st.Thresholds.Kubelet)
		}
		if resource == signals.Memory {
			room -= killMargin
		}
		if st.Thresholds.Hard.Stop != settings.Contain && !v.LastResort {
			room = min(room, st.Level(model.Hard)-st.Thresholds.Hard.Value)
		}
		room -= TakenDuringKill(st, v.Pod.UID)
		if tightest == nil || room < least {
			least, tightest = room, st
		}
	}
	return least, tightest
}

// GraceOf returns a pod's own grace period, within what the settings allow.
func GraceOf(cfg *settings.Settings, pod *model.Pod) time.Duration {
	grace := pod.Grace
	if cfg.MaxPodGrace >= 0 {
		grace = min(grace, cfg.MaxPodGrace)
	}
	return max(grace.Truncate(time.Second), LeastGrace)
}

// Prepare says how a pod is stopped for a signal's threshold. It is one of sharing pods that
// are still to be given their part of what the node can spare.
func (l Ledger) Prepare(n *pressure.Node, st *pressure.Status, kind model.Kind, pod *model.Pod, sharing int) *Victim {
	v := &Victim{Pool: st.Pool, Outside: st.Outside, Eviction: model.Eviction{
		Pod: pod.PodRef, Owner: pod.Owner, Signal: st.Name, Kind: kind, Grace: GraceOf(n.Settings, pod), Held: st.Held(pod.UID),
	}}
	// A cap must not outlast evictd by more than the grace period that evictd gave, so an earlier deletion must end within that.
	endsInTime := pod.DeleteBy.IsZero() || pod.DeleteBy.After(n.Now) && pod.DeleteBy.Sub(n.Now) <= v.Grace
	if st.Thresholds.Of(kind).Stop == settings.Contain && endsInTime && v.Grace > LeastGrace {
		l.contain(n, st, v, sharing)
	}
	if kind == model.Hard && v.CapAtOnce == 0 && !v.Watched {
		v.Grace, v.KillAtOnce = LeastGrace, n.Settings.Kills() && (v.killRelieves(st) || !pod.DeleteBy.IsZero())
	}
	return v
}

// contain gives a victim a cap or a watch, if the node has room.
// The cap is as high as the node can afford, since a throttled runtime drains slowly: about 100Mi of room lets one
// with a collector finish. A JVM of 1.2Gi that goes on leaking takes over 15 s under any cap, even one raised in steps.
func (l Ledger) contain(n *pressure.Node, st *pressure.Status, v *Victim, sharing int) {
	room, _ := v.spare(n, st)
	if st.Name.Resource() != signals.Memory {
		v.Watched = room > 0
		return
	}
	for _, other := range l {
		if other.CapAtOnce > 0 && other.Pending() && other.Killable() {
			room -= max(0, other.CapAtOnce+creep(other.CapAtOnce)-st.Held(other.Pod.UID))
		}
	}
	if room > 0 && st.Measured(v.Pod.UID) {
		resident := resident(n, st, v.Pod.UID)
		v.CapAtOnce = capWithin(resident, room/signals.Amount(sharing)-creep(resident))
		v.lend(n, resident)
		v.WithheldAtOnce = max(0, v.CapAtOnce-resident)
	}
}

func capWithin(resident, room signals.Amount) signals.Amount {
	return max(1, resident+max(-resident/deepestCut, room))
}

// resident returns a pod's memory that cannot be reclaimed. Its containers may have been read later than the pod.
func resident(n *pressure.Node, st *pressure.Status, uid signals.PodUID) (sum signals.Amount) {
	for _, used := range containersOf(n, st, uid) {
		sum += used
	}
	usage := st.Stats.Usage[uid]
	return max(sum, usage.Used-usage.Cache-usage.Swap+model.GrownIn(usage.Growth, min(n.Now.Sub(st.Stats.At), time.Second)))
}

func containersOf(n *pressure.Node, st *pressure.Status, uid signals.PodUID) map[signals.ContainerID]signals.Amount {
	used := map[signals.ContainerID]signals.Amount{}
	for _, c := range st.Stats.Usage[uid].Containers {
		used[c.ID] = c.Used
	}
	for _, c := range n.Containers.Of(uid) {
		used[c.ID] = c.Used
	}
	return used
}

// lend raises the limit of each container that could reach it under the victim's cap, by what the cap leaves and at most
// by the limit again. If a container would reach even that, it lowers the cap, so that the throttle comes first.
func (v *Victim) lend(n *pressure.Node, resident signals.Amount) {
	room := v.CapAtOnce + creep(v.CapAtOnce) - resident
	for _, c := range n.Containers.Of(v.Pod.UID) {
		if c.Limit == 0 || c.Used+room <= c.Limit || slices.ContainsFunc(v.LoansAtOnce, func(l model.Loan) bool { return l.Container == c.ID }) {
			continue
		}
		loan := min(c.Limit, room)
		v.LoansAtOnce = append(slices.Clip(v.LoansAtOnce), model.Loan{Container: c.ID, Max: c.Limit + loan})
		v.PodMaxAtOnce = cmp.Or(v.PodMaxAtOnce, n.Pods.ByUID[v.Pod.UID].Limits.Memory) + loan
		if left := c.Limit + loan - c.Used; loan < room && model.GrownIn(c.Growth, v.Grace) > left {
			v.CapAtOnce = min(v.CapAtOnce, capWithin(resident, left-2*creep(resident+left)))
		}
	}
	if limit := n.Pods.ByUID[v.Pod.UID].Limits.Memory; limit > 0 && v.PodMaxAtOnce > 0 {
		v.CapAtOnce = min(v.CapAtOnce, v.PodMaxAtOnce) // what it cannot reach is left for other victims
	}
}

// GiveNotice turns a last resort's kill of a culprit into a stop of the containers that rose, if this is the last
// moment at which the node can afford their caps. It reports whether it has.
func (v *Victim) GiveNotice(n *pressure.Node, st *pressure.Status) bool {
	pod, usage, rise := n.Pods.ByUID[v.Pod.UID], st.Stats.Usage[v.Pod.UID], st.Culprits[v.Pod.UID].Rise
	grace, resident := GraceOf(n.Settings, pod), resident(n, st, v.Pod.UID)
	room, _ := v.spare(n, st)
	needs := min(creep(resident)-resident/deepestCut, model.GrownIn(usage.Growth, grace))
	if !pod.Restarts || !pod.DeleteBy.IsZero() || grace == LeastGrace || usage.Growth <= 0 || room <= 0 || room > max(0, needs)+killMargin {
		return false
	}
	rose, used, lookBack := map[signals.ContainerID]signals.Amount{}, containersOf(n, st, v.Pod.UID), st.Stats.LookBackWithin(rise.Over)
	for id := range pod.Containers {
		hasRisen := func(c model.ContainerRise) bool {
			return c.ID == id && c.AbovePeak.At(lookBack) >= rise.Amount/signals.Amount(2*len(pod.Containers))
		}
		if len(pod.Containers) == 1 {
			rose[id] = resident
		} else if slices.ContainsFunc(usage.Containers, hasRisen) {
			rose[id] = used[id]
		}
	}
	if len(rose) == 0 {
		return false
	}
	v.Grace, v.Held, v.High, v.WithheldAtOnce = grace, 0, map[signals.ContainerID]signals.Amount{}, room
	for id, used := range rose {
		share, passes := room/signals.Amount(len(rose)), creep(used)
		if share > passes/2 {
			passes /= 2 // the cap can then rise, and a pod passes one that rises by less
		}
		v.Held, v.High[id] = v.Held+used, capWithin(used, share-passes)
		v.CapAtOnce, v.WithheldAtOnce = v.CapAtOnce+v.High[id], min(v.WithheldAtOnce, max(0, v.High[id]-used))
	}
	v.Remains = max(0, resident-v.Held)
	v.CapAtOnce += v.Remains
	return true
}
