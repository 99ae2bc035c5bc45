package policy

import (
	"fmt"
	"strings"
	"time"
)

// podErrorsBeforeBlame is how many server errors in a row it takes to blame the
// pod. One error is more likely the server's, and moving on to the next pod
// would evict the wrong one the moment that the server recovers.
const podErrorsBeforeBlame = 3

func (s *step) applyResults() {
	for _, result := range s.obs.Results {
		switch result.Action {
		case ActionEvict:
			if v := s.victim(result.Pod); v != nil && v.Phase == Requested {
				s.evictionEnded(v, result)
			} else {
				s.answeredLate(v, result)
			}
		case ActionKill:
			if v := s.victim(result.Pod); v != nil && v.Phase != Requested {
				s.killEnded(v, result)
			}
		case ActionCap:
			if v := s.victim(result.Pod); v != nil {
				s.capEnded(v, result)
			}
		case ActionReclaim:
			s.reclaimEnded(result)
		case ActionPermit:
			s.state.Permit = Permit{GoodUntil: s.now.Add(permitLife)}
			if result.Outcome != Accepted && result.Outcome != DryRun {
				s.state.Permit = Permit{AskAfter: s.now.Add(max(time.Second, min(result.RetryAfter, longestRetryAfter)))}
			}
		}
	}
}

func evictionNotice(v *Victim, result Result) Notice {
	notice := Notice{Event: EvictionRefused, Signal: v.Signal, Pod: v.Pod, Outcome: result.Outcome}
	switch result.Outcome {
	case Accepted:
		notice.Event, notice.Text = Evicted, fmt.Sprintf("Evicted %s with %v of grace. %s", v.Pod, v.Grace, v.Why)
	case DryRun:
		notice.Event, notice.Text = Evicted, fmt.Sprintf("Would have evicted %s (dry run). %s", v.Pod, v.Why)
	case Gone, Conflict:
		notice.Text = fmt.Sprintf("%s was already gone.", v.Pod)
	default:
		notice.Text = fmt.Sprintf("The eviction of %s failed (%s): %s", v.Pod, result.Outcome, result.Detail)
	}
	if notice.Event == Evicted {
		v.attachEvidence(&notice)
	}
	return notice
}

// attachEvidence completes a notice that gives the victim's Why.
func (v *Victim) attachEvidence(n *Notice) {
	if n.Owner, n.Evidence = v.Owner, v.Evidence; v.Evidence == nil {
		return
	}
	cause, resource := v.Evidence.Cause, v.Evidence.Resource
	if seen := cause.SeenFrom(v.Pod.Namespace); seen != cause {
		n.PodText = strings.Replace(n.Text, cause.sentence(resource), seen.sentence(resource), 1)
	}
}

func (s *step) evictionEnded(v *Victim, result Result) {
	s.notice(evictionNotice(v, result))
	switch result.Outcome {
	case Accepted, DryRun:
		s.accepted(v, result.Outcome)
		s.countEviction(v.Owner)
		s.state.API = Refusal{}
		delete(s.state.Refusals, v.Pod.UID)
		if shortage, open := s.state.Shortages[v.Pool]; open {
			shortage.Hold = ""
			s.state.Shortages[v.Pool] = shortage
		}
	case Gone, Conflict:
		// Someone else removed it. It is still releasing what it held, but no
		// eviction was accepted, so it is not evictd's to kill.
		v.accept(s.now)
		v.Force = Unkillable
	default:
		s.refuse(v.Pod, result)
	}
}

// countEviction counts one against the rate limit and the owner's back-off.
func (s *step) countEviction(owner Owner) {
	if s.state.charge(s.cfg, s.now); owner.UID != "" {
		s.state.Owners[owner.UID] = ownerBackoff.next(s.state.Owners[owner.UID], s.now)
	}
}

// answeredLate tells of an answer that the last resort did not wait for. v is nil once that kill is over.
func (s *step) answeredLate(v *Victim, result Result) {
	if v == nil && s.obs.Pods != nil && !s.isGone(result.Pod) {
		pod := s.obs.Pods.ByUID[result.Pod]
		v = &Victim{LastResort: true, Eviction: Eviction{
			Pod: pod.PodRef, Owner: pod.Owner, Signal: result.Signal, Grace: hardGrace, Why: "The answer came after the last resort had killed the pod.",
		}}
	}
	if v != nil && v.LastResort {
		s.notice(evictionNotice(v, result))
	}
}

// accepted takes note of what was to follow an eviction at once.
func (s *step) accepted(v *Victim, outcome Outcome) {
	// Only the first relief is kept, for as long as the culprit does not slow.
	if p := v.Pardon; p.Culprit != "" && !s.state.Culprits[p.Culprit].keptPace(p.Resource, p.Rate) {
		s.state.Culprits[p.Culprit] = p
	}
	if outcome == DryRun {
		v.dryRun(s.now)
		return
	}
	switch v.accept(s.now); {
	case s.out.Stopped && !s.obs.Stopping:
	case v.KillAtOnce && s.isGone(v.Pod.UID):
		v.kill(s.now, hardIsMet) // only its result is still to come
	case s.isGone(v.Pod.UID):
	case v.KillAtOnce:
		s.kill(v, v.Signal, hardIsMet, true)
	case v.CapAtOnce > 0:
		s.cap(v, v.CapAtOnce, true)
	}
}

// refuse forgets a victim, and sets aside either it or the whole API.
func (s *step) refuse(pod PodRef, result Result) {
	s.forget(pod.UID)
	if result.Outcome == TimedOut {
		s.state.charge(s.cfg, s.now) // it may have gone through
	}
	refusal := Refusal{Outcome: result.Outcome, Detail: result.Detail}
	aboutPod := result.Outcome == Budget || result.Outcome == Forbidden
	if aboutPod || result.Outcome == Failed {
		refusal.Backoff = refusalBackoff.next(s.state.Refusals[pod.UID].Backoff, s.now)
		if aboutPod = aboutPod || refusal.Count >= podErrorsBeforeBlame; !aboutPod {
			refusal.Until = s.now
		}
		s.state.Refusals[pod.UID] = refusal
	}
	if aboutPod {
		s.state.API = Refusal{}
		return
	}
	refusal.Backoff = apiBackoff.next(s.state.API.Backoff, s.now)
	if asked := s.now.Add(min(result.RetryAfter, longestRetryAfter)); asked.After(refusal.Until) {
		refusal.Until = asked
	}
	s.state.API = refusal
}

func (s *step) reclaimEnded(result Result) {
	st := s.out.Status(result.Signal)
	if st == nil {
		return
	}
	shortage, open := s.state.Shortages[st.Pool]
	if result.Detail != "" && (result.Freed > 0 || shortage.ReclaimedAt.IsZero()) {
		s.notice(Notice{Event: Reclaimed, Signal: st.Name, Outcome: result.Outcome, Actual: result.Freed, Text: result.Detail})
	}
	if open {
		shortage.Reclaiming, shortage.ReclaimedAt = false, s.now
		if result.Freed > 0 {
			s.awaitStats(&shortage, st.Name)
		}
		s.state.Shortages[st.Pool] = shortage
	}
}
