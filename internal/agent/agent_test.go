package agent

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/evictd/evictd/internal/base/clock"
	"github.com/evictd/evictd/internal/base/notifier"
	"github.com/evictd/evictd/internal/host/sensor"
	"github.com/evictd/evictd/internal/kube/nodecache"
	"github.com/evictd/evictd/internal/policy"
	"github.com/evictd/evictd/internal/policy/model"
	"github.com/evictd/evictd/internal/policy/settings"
	"github.com/evictd/evictd/signals"
)

var victim = model.PodRef{UID: "victim", Name: "victim"}

// rig runs the loop in a synctest bubble. The test makes the decisions, and the
// rig writes down each action that is carried out and each result that a step gets.
type rig struct {
	*Agent
	t     *testing.T
	began time.Time
	// stop ends the loop, and waits for it.
	stop func()

	mu sync.Mutex
	// next is the decision of the next step.
	next           policy.Decision
	done, received []string
	steps          int
	last           *model.Observation
	moved          bool
	// takes has how long an action takes, and answer how evictions end.
	takes  map[string]time.Duration
	answer model.Outcome
}

const never = time.Hour

func run(t *testing.T, takes map[string]time.Duration, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t, began: time.Now(), takes: takes, answer: model.Accepted}
		view := &nodecache.View{Pods: &model.PodList{}}
		r.Agent = New(Options{
			Sensor: r, Actions: r, View: func() *nodecache.View { return view }, Config: sync.OnceValue(settings.Default),
			Wake: notifier.New(), Stepped: func(*Snapshot) {},
		})
		r.decide = r.scripted
		ctx, cancel := context.WithCancel(t.Context())
		var loop sync.WaitGroup
		loop.Go(func() { r.Run(ctx) })
		r.stop = func() { cancel(); loop.Wait() }
		synctest.Wait()
		test(r)
		r.stop()
		time.Sleep(2 * never) // until the hung actions have ended
	})
}

func (r *rig) scripted(_ *settings.Settings, state policy.State, obs *model.Observation, _ time.Time) (policy.State, policy.Decision) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, result := range obs.Results {
		r.received = append(r.received, fmt.Sprint(result.Action, " ", result.Pod, " ", result.Outcome))
	}
	d := r.next
	r.next, r.steps, r.last = policy.Decision{Stopped: d.Stopped}, r.steps+1, obs
	return state, d
}

func (r *rig) locked(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
}

func (r *rig) decides(d policy.Decision) {
	r.locked(func() { r.next = d })
	r.Wake.Notify()
	synctest.Wait()
}

// expect lets some time pass, and then checks all actions and results so far.
func (r *rig) expect(after time.Duration, done, received string) {
	r.t.Helper()
	time.Sleep(after)
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	if gotDone, gotReceived := strings.Join(r.done, ", "), strings.Join(r.received, ", "); gotDone != done || gotReceived != received {
		r.t.Errorf("did %q and received %q,\nwant %q and %q", gotDone, gotReceived, done, received)
	}
}

func (r *rig) do(ctx context.Context, action string) model.Result {
	r.locked(func() { r.done = append(r.done, fmt.Sprint(action, " at ", time.Since(r.began))) })
	if !clock.Sleep(ctx, r.takes[action]) {
		return model.Result{Outcome: model.TimedOut}
	}
	return model.Result{Outcome: model.Accepted}
}

func (r *rig) Taint(model.Conditions) <-chan struct{} {
	done := make(chan struct{})
	time.AfterFunc(r.takes["taint"], func() { close(done) })
	return done
}

func (r *rig) Evict(ctx context.Context, _ model.Eviction) model.Result {
	if result := r.do(ctx, "evict"); result.Outcome != model.Accepted {
		return result
	}
	return model.Result{Outcome: r.answer}
}

func (r *rig) PrepareKill(signals.PodUID, ...signals.ContainerID) func() model.Result {
	return func() model.Result { return r.do(context.Background(), "kill") }
}

func (r *rig) SetDisruptionTarget(ctx context.Context, _ model.Kill) {
	clock.Sleep(ctx, time.Millisecond)
	r.do(ctx, "condition")
}
func (r *rig) Permit(ctx context.Context) model.Result { return r.do(ctx, "permit") }
func (r *rig) Reclaim(ctx context.Context, _ model.Reclaim) model.Result {
	return r.do(ctx, "reclaim")
}

func (r *rig) Cap(_ context.Context, c model.Cap) model.Result {
	for _, loan := range c.Loans {
		r.do(context.Background(), fmt.Sprint("lend ", int64(loan.Max)))
	}
	return r.do(context.Background(), fmt.Sprint("cap ", int64(c.High-c.Withheld)))
}

func (r *rig) Stop(ctx context.Context, _ model.Stop, report func(model.Result)) {
	report(r.do(ctx, "stop"))
	<-ctx.Done()
	r.do(ctx, "lift")
}

func (r *rig) Read() sensor.Sample {
	return sensor.Sample{At: clock.Now(), Observation: &model.Observation{}}
}

func (r *rig) Stepped(*policy.Trace) sensor.Pace {
	return sensor.Pace{Poll: 100 * time.Millisecond, Quiet: time.Second}
}

func (r *rig) HasMoved(sensor.Pace) (moved bool) {
	r.locked(func() { moved, r.moved = r.moved, false })
	return moved
}

func evicts(e model.Eviction) policy.Decision {
	e.Pod, e.Signal, e.Kind = victim, cmp.Or(e.Signal, signals.MemoryAvailable), cmp.Or(e.Kind, model.Hard)
	e.Evidence = cmp.Or(e.Evidence, &model.Evidence{})
	return policy.Decision{Evictions: []model.Eviction{e}}
}

func TestWhatFollowsAnEviction(t *testing.T) {
	for name, c := range map[string]struct {
		eviction       model.Eviction
		answer         model.Outcome
		stopped        bool
		done, received string
	}{
		"a kill":        {model.Eviction{KillAtOnce: true}, model.Accepted, false, ", kill at 20ms", "accepted, kill victim accepted"},
		"a cap":         {model.Eviction{CapAtOnce: 7}, model.Accepted, false, ", cap 7 at 20ms", "accepted, cap victim accepted"},
		"nothing":       {model.Eviction{}, model.Accepted, false, "", "accepted"},
		"refused kill":  {model.Eviction{KillAtOnce: true}, model.Budget, false, "", "budget"},
		"unknown cap":   {model.Eviction{CapAtOnce: 7}, model.TimedOut, false, "", "timeout"},
		"withheld kill": {model.Eviction{KillAtOnce: true}, model.Accepted, true, "", "accepted, kill victim error"},
		"withheld cap":  {model.Eviction{CapAtOnce: 7}, model.Accepted, true, "", "accepted, cap victim error"},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, map[string]time.Duration{"evict": 20 * time.Millisecond}, func(r *rig) {
				r.answer = c.answer
				r.decides(evicts(c.eviction))
				r.decides(policy.Decision{Stopped: c.stopped})
				r.expect(20*time.Millisecond, "evict at 0s"+c.done, "evict victim "+c.received)
			})
		})
	}
}

func TestTheFirstCapAllowsForWhatThePodTookBeforeTheAnswer(t *testing.T) {
	for takes, want := range map[time.Duration]string{
		0: "cap 400 at 0s", 250 * time.Millisecond: "cap 425 at 250ms", 3 * time.Second: "cap 500 at 3s",
	} {
		run(t, map[string]time.Duration{"evict": takes}, func(r *rig) {
			r.decides(evicts(model.Eviction{CapAtOnce: 500, WithheldAtOnce: 100, Evidence: &model.Evidence{Growth: 100}}))
			r.expect(takes, "evict at 0s, "+want, "evict victim accepted, cap victim accepted")
		})
	}
}

func TestWhatHasBegunIsNotDoneTwice(t *testing.T) {
	run(t, nil, func(r *rig) {
		r.decides(
			policy.Decision{
				Kills: []model.Kill{{Pod: victim, Begun: true}},
				Caps:  []model.Cap{{Pod: victim, High: 7, Begun: true}, {Pod: victim, High: 9}},
			},
		)
		r.expect(time.Second, "cap 9 at 0s", "cap victim accepted")
	})
}

func TestEvictionWaitsForTheTaintOnlyAsLongAsItCanAfford(t *testing.T) {
	for _, c := range []struct {
		eviction     model.Eviction
		taint, waits time.Duration
	}{
		{model.Eviction{Kind: model.Soft}, 300 * time.Millisecond, 300 * time.Millisecond},
		{model.Eviction{Kind: model.Soft}, never, time.Second},
		{model.Eviction{Signal: signals.NodeFSAvailable}, 300 * time.Millisecond, 300 * time.Millisecond},
		{model.Eviction{CapAtOnce: 7}, 10 * time.Millisecond, 10 * time.Millisecond},
		{model.Eviction{CapAtOnce: 7}, never, 50 * time.Millisecond},
		{model.Eviction{KillAtOnce: true}, never, 0},
		{model.Eviction{Signal: model.ContainerLimit}, 0, 0},
	} {
		run(t, map[string]time.Duration{"taint": c.taint}, func(r *rig) {
			r.answer = model.Budget
			r.decides(evicts(c.eviction))
			r.expect(2*time.Second, fmt.Sprint("evict at ", c.waits), "evict victim budget")
		})
	}
}

func TestLastResortDoesNotWaitForItsCondition(t *testing.T) {
	run(t, map[string]time.Duration{"condition": never}, func(r *rig) {
		r.decides(policy.Decision{Kills: []model.Kill{{Pod: victim, Reason: model.LastResort}}})
		r.expect(time.Second, "kill at 0s, condition at 1ms", "kill victim accepted")
	})
}

func TestLoopKeepsItsPaceWhileActionsHang(t *testing.T) {
	run(t, map[string]time.Duration{"evict": never, "kill": never, "cap 7": never, "reclaim": never, "permit": never}, func(r *rig) {
		d := evicts(model.Eviction{})
		d.Kills, d.Caps, d.Reclaims, d.AskPermit = []model.Kill{{}}, []model.Cap{{High: 7}}, []model.Reclaim{{}}, true
		r.decides(d)
		stepsAfter := func(pause time.Duration, want int) {
			time.Sleep(pause)
			synctest.Wait()
			if r.locked(func() { want -= r.steps }); want != 0 {
				t.Errorf("after %v, %d steps are missing", time.Since(r.began), want)
			}
		}
		stepsAfter(3*time.Second, 5) // the first, the decision's, and one a second
		r.locked(func() { r.moved = true })
		stepsAfter(100*time.Millisecond, 6)
	})
}

func TestShutdownTakesInTheLastResultsAndStartsNothing(t *testing.T) {
	for takes, want := range map[time.Duration][2]string{
		time.Second: {"evict at 0s, kill at 1s", "evict victim accepted, kill victim accepted"},
		never:       {"evict at 0s", "evict victim timeout"},
	} {
		run(t, map[string]time.Duration{"evict": takes}, func(r *rig) {
			r.decides(evicts(model.Eviction{KillAtOnce: true}))
			r.locked(func() { r.next = policy.Decision{Kills: []model.Kill{{Pod: victim}}} })
			if r.stop(); time.Since(r.began) > 2*time.Second || !r.last.Stopping {
				t.Errorf("it stopped after %v, and the last step saw %+v", time.Since(r.began), r.last.Standby)
			}
			r.expect(time.Second, want[0], want[1])
		})
	}
}

func TestOnlyAnAcceptedEvictionIsFollowedByALoan(t *testing.T) {
	for answer, want := range map[model.Outcome][2]string{
		model.Accepted: {"evict at 0s, lend 9 at 0s, cap 7 at 0s", "evict victim accepted, cap victim accepted"},
		model.Budget:   {"evict at 0s", "evict victim budget"},
		model.TimedOut: {"evict at 0s", "evict victim timeout"},
	} {
		run(t, nil, func(r *rig) {
			r.answer = answer
			loan := []model.Loan{{Container: "app", Max: 9}}
			r.decides(evicts(model.Eviction{CapAtOnce: 7, LoansAtOnce: loan}))
			r.expect(time.Minute, want[0], want[1])
		})
	}
}

func TestAPauseEndsAStop(t *testing.T) {
	run(t, nil, func(r *rig) {
		r.decides(policy.Decision{Stops: []model.Stop{{Pod: victim}}})
		r.expect(time.Minute, "stop at 0s", "stop victim accepted")
		r.decides(policy.Decision{Stopped: true})
		r.expect(time.Minute, "stop at 0s, lift at 1m0s", "stop victim accepted")
		r.decides(policy.Decision{Stops: []model.Stop{{Pod: victim}}})
		r.expect(time.Minute, "stop at 0s, lift at 1m0s, stop at 2m0s", "stop victim accepted, stop victim accepted")
	})
}
