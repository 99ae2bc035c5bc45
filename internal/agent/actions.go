package agent

import (
	"context"
	"time"

	"github.com/evictd/evictd/internal/policy"
	"github.com/evictd/evictd/internal/policy/model"
	"github.com/evictd/evictd/signals"
)

// Actions does what decisions ask for: Live for real, and DryRun not at all.
// All but Taint may block, and are called off the loop.
type Actions interface {
	// Taint's channel is closed once the Node has the conditions' taints, or cannot get them.
	Taint(model.Conditions) <-chan struct{}
	Evict(context.Context, model.Eviction) model.Result
	// PrepareKill finds the processes of a pod, or of some of its containers, for a kill that may follow.
	PrepareKill(signals.PodUID, ...signals.ContainerID) (kill func() model.Result)
	SetDisruptionTarget(context.Context, model.Kill)
	Cap(context.Context, model.Cap) model.Result
	// Stop reports once it is under way, and goes on until the containers have ended or the context has.
	Stop(context.Context, model.Stop, func(model.Result))
	Reclaim(context.Context, model.Reclaim) model.Result
	Permit(context.Context) model.Result
}

const (
	// reclaimLimit bounds how long a clean-up can put off an eviction.
	reclaimLimit = 2 * time.Minute
	// prepareDelay lets the eviction's request leave first.
	prepareDelay = 2 * time.Millisecond
)

// act starts a decision's work. ctx ends with the loop, and graceful a little
// later: what has been asked of the API server is worth finishing.
func (a *Agent) act(ctx, graceful context.Context, d *policy.Decision, synced bool) {
	a.stopped.Store(d.Stopped)
	for _, kill := range d.Kills {
		if kill.Reason == model.LastResort {
			a.running.Go(func() { a.Actions.SetDisruptionTarget(graceful, kill) })
		}
		if !kill.Begun {
			a.running.Go(func() {
				a.report(model.ActionKill, kill.Pod.UID, kill.Signal, a.Actions.PrepareKill(kill.Pod.UID, kill.Containers...)())
			})
		}
	}
	for _, c := range d.Caps {
		if !c.Begun {
			a.running.Go(func() { a.report(model.ActionCap, c.Pod.UID, "", a.Actions.Cap(ctx, c)) })
		}
	}
	a.stopContainers(ctx, d)
	var tainted <-chan struct{}
	if synced { // until then, the pressure that the Node still shows has not been taken over
		tainted = a.Actions.Taint(d.Conditions())
	}
	for _, eviction := range d.Evictions {
		a.running.Go(func() { a.evict(graceful, eviction, tainted) })
	}
	for _, reclaim := range d.Reclaims {
		a.running.Go(func() {
			ctx, cancel := context.WithTimeout(ctx, reclaimLimit)
			defer cancel()
			a.report(model.ActionReclaim, "", reclaim.Signal, a.Actions.Reclaim(ctx, reclaim))
		})
	}
	if d.AskPermit {
		a.running.Go(func() { a.report(model.ActionPermit, "", "", a.Actions.Permit(ctx)) })
	}
}

// stopContainers starts a decision's stops. A pause ends those that are under way: their caps are lifted, and no SIGKILL follows.
func (a *Agent) stopContainers(ctx context.Context, d *policy.Decision) {
	if d.Stopped && a.cancelStops != nil {
		a.cancelStops()
		a.stops, a.cancelStops = nil, nil
	}
	for _, stop := range d.Stops {
		if a.stops == nil {
			a.stops, a.cancelStops = context.WithCancel(ctx)
		}
		unpaused := a.stops
		a.running.Go(func() {
			a.Actions.Stop(unpaused, stop, func(result model.Result) { a.report(model.ActionStop, stop.Pod.UID, stop.Signal, result) })
		})
	}
}

// taintTimeout is how long an eviction waits for the taint, which keeps the
// victim's replacement off this node.
func taintTimeout(e model.Eviction) time.Duration {
	if len(e.LoansAtOnce) > 0 || e.Kind == model.Hard && !e.Signal.Resource().OnFilesystem() {
		return 50 * time.Millisecond // a leak of 2Gi a second takes 100Mi meanwhile
	}
	return time.Second
}

// evict asks for an eviction and, once it is accepted, does what is to follow at once.
func (a *Agent) evict(ctx context.Context, e model.Eviction, tainted <-chan struct{}) {
	uid, began, prepared := e.Pod.UID, time.Now(), make(chan func() model.Result, 1)
	if e.KillAtOnce {
		// The taint and the eviction leave together, and the pod is found while the API server thinks.
		time.AfterFunc(prepareDelay, func() { prepared <- a.Actions.PrepareKill(uid) })
	} else {
		select {
		case <-tainted:
		case <-time.After(taintTimeout(e)):
		}
	}
	result := a.Actions.Evict(ctx, e)
	a.report(model.ActionEvict, uid, e.Signal, result)
	if result.Outcome != model.Accepted {
		return
	}
	afterEviction := func(action model.Action, do func() model.Result) {
		result := model.Result{Outcome: model.Failed, Detail: "the agent has been paused, or stands by, since it asked for the eviction"}
		if !a.stopped.Load() {
			result = do()
		}
		a.report(action, uid, e.Signal, result)
	}
	if e.KillAtOnce {
		afterEviction(model.ActionKill, <-prepared)
	}
	if e.CapAtOnce > 0 {
		// The pod has grown while the API server thought. Far above its cap, each of its page faults would sleep for 2 s.
		withheld := max(0, e.WithheldAtOnce-model.GrownIn(e.Evidence.Growth, time.Since(began)))
		c := model.Cap{Pod: e.Pod, High: e.CapAtOnce, Withheld: withheld, Loans: e.LoansAtOnce, PodMax: e.PodMaxAtOnce}
		afterEviction(model.ActionCap, func() model.Result { return a.Actions.Cap(ctx, c) })
	}
}

// report hands the loop an action's result.
func (a *Agent) report(action model.Action, pod signals.PodUID, signal signals.Name, result model.Result) {
	result.Action, result.Pod, result.Signal = action, pod, signal
	a.mu.Lock()
	a.results = append(a.results, result)
	a.mu.Unlock()
	a.Wake.Notify()
}

func (a *Agent) takeResults() (results []model.Result) {
	a.mu.Lock()
	defer a.mu.Unlock()
	results, a.results = a.results, nil
	return results
}
