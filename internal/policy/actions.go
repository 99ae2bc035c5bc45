package policy

import (
	"cmp"
	"time"

	"github.com/evictd/evictd/internal/policy/choose"
	"github.com/evictd/evictd/internal/policy/explain"
	"github.com/evictd/evictd/internal/policy/model"
	"github.com/evictd/evictd/internal/policy/victim"
	"github.com/evictd/evictd/signals"
)

// carryOut turns a plan into actions, and reports what holds.
func (s *step) carryOut(p *choose.Plan) {
	st, shortage := p.Status, p.Shortage
	if p.Reclaim {
		shortage.ReclaimingFor = st.Name
		s.out.Reclaims = append(s.out.Reclaims, model.Reclaim{Signal: st.Name, Target: st.Target()})
	}
	switch {
	case p.Measure:
		s.awaitStats(&shortage, st.Name)
	case p.Pods == nil || shortage.ReclaimingFor != "":
	case p.Stopped() || shortage.Open, st.Stats != nil && !st.Stats.At.Before(shortage.StatsAfter):
		shortage.StatsAfter = time.Time{} // what arrives later is too old by the time that it is used
	}
	awaited := choose.Hold{}
	for i, row := range p.Evict {
		v := p.Victim(row, len(p.Evict)-i)
		if !s.evict(v, explain.Eviction(p, row, v.Evidence.Cause)) {
			awaited = choose.Hold{Reason: model.HoldFleetBrake, Brief: true}
			break
		}
		p.Victims, awaited, shortage.WaitingSince = s.Victims, choose.Hold{Reason: model.HoldAPI, Brief: true}, time.Time{}
	}
	if p.LastResort != nil && p.Settings.LastResort {
		v := p.LastResort
		v.Why = explain.LastResort(p, v.Evidence.Cause)
		if earlier := s.Victims.Of(v.Pod.UID); earlier != nil && earlier.Phase == victim.Requested {
			s.state.Count(p.Settings.RateLimit, v.Owner, p.Now) // that eviction may yet go through
		}
		s.Add(v)
	}
	p.Victims, p.Hold = s.Victims, cmp.Or(p.Hold, awaited)
	hold, news := shortage.Report(p)
	st.Hold, s.state.Shortages[st.Pool] = explain.Hold(p, hold), shortage
	if news {
		s.notice(explain.Signal(s.Node, st, model.Holding))
	}
}

// evict asks for a victim's eviction. It reports false if the fleet brake must be asked first.
func (s *step) evict(v *victim.Victim, why string) bool {
	if v.Kind == model.Soft && s.Node.Settings.FleetBrake.Enabled {
		granted, ask := s.state.Permit.Take(s.Node.Now)
		s.out.AskPermit = s.out.AskPermit || ask
		if !granted {
			return false
		}
	}
	v.Why = why
	s.Add(v)
	s.out.Evictions = append(s.out.Evictions, v.Eviction)
	return true
}

// enforceOwnLimits evicts the pods that have outgrown a limit of their own, and warns of containers that soon will.
func (s *step) enforceOwnLimits() {
	n := s.Node
	evict := func(pod *model.Pod, signal signals.Name, why string, evidence model.Evidence) {
		if v := s.input().ForOwnLimit(pod, signal, evidence); v != nil {
			s.evict(v, why)
		}
	}
	for _, violation := range n.OverLimit {
		if n.Settings.EnforceStorageLimits && n.MayAct() && !n.Pods.Lacks(violation.Pod) {
			pod, usage := n.Pods.ByUID[violation.Pod], n.Signals.Of(signals.NodeFSAvailable).Held(violation.Pod)
			evidence := model.Evidence{Resource: signals.Disk, Usage: usage, Request: pod.Requests.Disk, Limit: pod.Limits.Disk}
			evict(pod, model.StorageLimit, explain.OverStorageLimit(violation), evidence)
		}
	}
	for _, c := range choose.AtLimits(n, s.state.Warned, s.state.Thrashing) {
		if c.Thrashes {
			s.notice(explain.Thrashing(c))
		}
		if c.Warn {
			s.notice(explain.NearLimit(c))
		}
		if c.Evict {
			evidence := model.Evidence{Resource: signals.Memory, Container: c.Name, Usage: c.Used, Limit: c.Limit, Growth: c.Growth}
			evict(c.Pod, model.ContainerLimit, explain.NearOwnLimit(c), evidence)
		}
	}
}

// apply takes in the result of an earlier action.
func (s *step) apply(result model.Result) {
	switch result.Action {
	case model.ActionEvict:
		s.evictionAnswered(result)
	case model.ActionReclaim:
		s.reclaimEnded(result)
	case model.ActionPermit:
		s.state.Permit.Answer(result, s.Node.Now)
	default:
		s.Apply(result)
	}
}

func (s *step) evictionAnswered(result model.Result) {
	n, v := s.Node, s.Victims.Of(result.Pod)
	switch {
	case v == nil && n.Pods != nil && !n.Pods.Lacks(result.Pod): // the last resort did not wait for this answer, and is over
		pod := n.Pods.ByUID[result.Pod]
		late := model.Eviction{Pod: pod.PodRef, Owner: pod.Owner, Signal: result.Signal, Grace: victim.LeastGrace, Why: explain.LateAnswer}
		s.notice(explain.Answer(&late, result))
	case v != nil && v.LastResort:
		s.notice(explain.Answer(&v.Eviction, result))
		s.AnswerLate(v, result)
	case v != nil && v.Phase == victim.Requested:
		s.notice(explain.Answer(&v.Eviction, result))
		s.Answer(v, result)
		s.state.Answer(n.Settings.RateLimit, v.Owner, result, n.Now)
		if result.Outcome != model.Accepted && result.Outcome != model.DryRun {
			return
		}
		s.changeShortage(v.Pool, func(shortage *choose.Shortage) { shortage.Hold, shortage.RelievedAt = "", n.Now })
		for _, key := range v.RoomFor {
			s.state.RoomMade[key] = n.Now
		}
	}
}

func (s *step) reclaimEnded(result model.Result) {
	news := true
	for pool, shortage := range s.state.Shortages {
		if shortage.ReclaimingFor != result.Signal {
			continue
		}
		news = shortage.ReclaimedAt.IsZero()
		shortage.ReclaimingFor, shortage.ReclaimedAt = "", s.Node.Now
		if result.Freed > 0 {
			s.awaitStats(&shortage, result.Signal)
		}
		s.state.Shortages[pool] = shortage
	}
	if result.Detail != "" && (news || result.Freed > 0) {
		s.notice(model.Notice{Event: model.Reclaimed, Signal: result.Signal, Outcome: result.Outcome, Actual: result.Freed, Text: result.Detail})
	}
}

func (s *step) victimChanged(change victim.Change) {
	s.notice(explain.Change(change, s.Node.Now))
	if v := change.Victim; change.Event == model.EvictionJudged {
		s.changeShortage(v.Pool, func(shortage *choose.Shortage) { shortage.Judge(v.LastResort, change.Moved(), v.Missed) })
	}
}
