package policy_test

import (
	"slices"
	"testing"
	"time"

	"github.com/evictd/evictd/internal/policy/model"
	"github.com/evictd/evictd/ranking"
	"github.com/evictd/evictd/signals"
)

// nearItsLimit returns a node with 8Gi to spare, which has asked for the eviction of a pod at 90% of its 1000Mi.
func nearItsLimit(t *testing.T, yaml string, available signals.Amount) *node {
	t.Helper()
	n := newNode(t, "evictNearLimit: 90%\n"+yaml)
	n.obs.CanCap = true
	n.pod("a", memory, 300*mi).Limits.Memory = 1000 * mi // the pods were measured a while ago
	n.set(memory, available)
	n.sidecar(0, 900*mi, ranking.Rate(100*mi))
	n.at(0, "NearMemoryLimit a, evict a 30s")
	return n
}

func TestALoanIsWhatTheNodeCanSpareAndAtMostTheLimitAgain(t *testing.T) {
	for available, want := range map[signals.Amount][2]signals.Amount{8 * gi: {2000 * mi, 2000 * mi}, 700 * mi: {1500 * mi, 1610 * mi}} {
		e := nearItsLimit(t, "", available).decision.Evictions[0]
		if len(e.LoansAtOnce) != 1 || e.LoansAtOnce[0].Max < want[0] || e.LoansAtOnce[0].Max > want[1] || e.PodMaxAtOnce != e.LoansAtOnce[0].Max {
			t.Fatalf("with %d available: %+v", available, e)
		}
		if e.CapAtOnce < 1300*mi || e.CapAtOnce > e.PodMaxAtOnce-100*mi {
			t.Errorf("the cap of %d leaves no room to drain, or comes too close to the limit of %d", e.CapAtOnce, e.PodMaxAtOnce)
		}
	}
	if e := nearItsLimit(t, "containment: never", 8*gi).decision.Evictions[0]; e.LoansAtOnce != nil || e.CapAtOnce > 0 {
		t.Errorf("with containment off: %+v", e)
	}
}

func TestALoanIsRenewedAndNeverGrows(t *testing.T) {
	n := nearItsLimit(t, "", 8*gi)
	n.answer(model.Accepted)
	n.step()
	first := n.decision.Caps
	n.sidecar(1, 1000*mi, ranking.Rate(100*mi))
	n.obs.Containers.Containers[0].Limit = 2000 * mi
	n.now = n.now.Add(time.Second)
	n.step()
	if len(first) != 1 || len(n.decision.Caps) != 1 || !slices.Equal(first[0].Loans, n.decision.Caps[0].Loans) || !n.state.Busy() {
		t.Errorf("first %+v, and then %+v", first, n.decision.Caps)
	}
}

func TestNothingIsLentAfterARefusalOrInADryRun(t *testing.T) {
	for _, outcome := range []model.Outcome{model.Budget, model.DryRun, model.TimedOut} {
		n := nearItsLimit(t, "", 8*gi)
		n.answer(outcome)
		n.at(0.1, "")
	}
}

// keptByABudget returns a node at 0s, on which a leak's eviction is being asked for at the default hard threshold.
func keptByABudget(t *testing.T, yaml string) *node {
	t.Helper()
	n := newNode(t, yaml)
	n.obs.CanCap, n.obs.CanStop = true, true
	leak := n.leak("leak")
	leak.Restarts, leak.Containers = true, map[signals.ContainerID]string{"app": "app", "proxy": "proxy"}
	n.change("leak", func(u *model.Usage) {
		u.Containers = []model.ContainerRise{{ID: "app", Used: 1948 * mi, AbovePeak: u.AbovePeak}, {ID: "proxy", Used: 100 * mi}}
	})
	n.set(memory, 260*mi)
	n.step()
	return n
}

func TestTheLastResortGivesNoticeWhereItCan(t *testing.T) {
	for name, c := range map[string]struct {
		yaml   string
		change func(*node)
		want   string
	}{
		"to the container that rose": {"", func(*node) {}, "stop leak [app]"},
		"not to a Job":               {"", func(n *node) { n.pods["leak"].Restarts = false }, ""},
		"not without the runtime":    {"", func(n *node) { n.obs.CanStop = false }, ""},
		"not once it has stopped":    {"", func(n *node) { n.change("leak", func(u *model.Usage) { u.Growth = 0 }) }, ""},
		"not with containment off":   {"containment: never", func(*node) {}, ""},
		"not with lastResort off":    {"lastResort: false", func(*node) {}, "Holding blocked"},
		"not while paused":           {"", func(n *node) { n.obs.Paused = true }, "Holding paused"},
	} {
		t.Run(name, func(t *testing.T) {
			n := keptByABudget(t, c.yaml)
			n.answer(model.Budget)
			n.at(0.01, "Holding blocked") // not before it must
			c.change(n)
			n.set(memory, 220*mi)
			n.at(0.4, c.want)
		})
	}
}

func TestAStoppedContainerIsKilledAloneWhenTheNodeCannotAffordIt(t *testing.T) {
	n := keptByABudget(t, "")
	n.set(memory, 220*mi)
	n.at(0.4, "stop leak [app]") // the API server has not answered
	n.answer(model.Accepted)
	n.at(0.5, "")
	n.says("as a last resort, with a cap and 30s of grace")
	n.set(memory, 140*mi)
	n.at(2, "kill leak (last_resort)")
	if got := n.decision.Kills[0].Containers; !slices.Equal(got, []signals.ContainerID{"app"}) {
		t.Errorf("it kills %v", got)
	}
}

func TestAnEvictionThatIsAcceptedDuringAStopDoesNotLowerItsCap(t *testing.T) {
	for outcome, caps := range map[model.Outcome]int{model.Accepted: 1, model.Budget: 0, model.TimedOut: 0} {
		n := keptByABudget(t, "")
		late := answers(&n.decision, outcome)
		n.set(memory, 220*mi)
		n.at(0.4, "stop leak [app]")
		stop := n.decision.Stops[0]
		n.answer(model.Accepted)
		n.at(0.5, "")
		n.obs.Results = late
		for range 2 { // the answer, and a renewal
			n.now = n.now.Add(time.Second)
			n.step()
			if len(n.decision.Caps) != caps {
				t.Fatalf("%s: the pod gets the caps %+v", outcome, n.decision.Caps)
			}
			for _, c := range n.decision.Caps {
				if least := stop.High["app"] - stop.Withheld + 100*mi; c.High-c.Withheld < least {
					t.Errorf("the pod gets %+v, and its containers may hold %d", c, least)
				}
			}
		}
	}
}

func TestAStopThatFailsLeadsToAKillAndNotToAnotherStop(t *testing.T) {
	n := keptByABudget(t, "")
	n.set(memory, 220*mi)
	n.at(0.4, "stop leak [app]")
	n.answer(model.Failed)
	n.at(0.5, "ContainmentFailed leak, kill leak (last_resort)")
}

func TestAForkBombGetsNoGraceAndASlowThreadLeakKeepsIt(t *testing.T) {
	leaks := func(rate ranking.Rate) *node {
		n := newNode(t, "")
		n.culprit("leak", pids, 9000)
		n.set(pids, 399)
		n.adjust(pids, func(r *model.Reading) { r.Fall = rate })
		return n
	}
	leaks(10_000).at(0, "PressureRaised, evict leak 1s")
	n := leaks(5)
	n.at(0, "PressureRaised, evict leak 30s")
	n.answer(model.Accepted)
	n.at(1, "")
	n.set(pids, 110)
	n.at(2, "kill leak (hard)")
}

func TestThrashingIsToldOnceAndEvictsNobody(t *testing.T) {
	n := newNode(t, "evictNearLimit: 90%")
	n.pod("a", memory, gi)
	n.set(memory, 8*gi)
	n.sidecar(0, 990*mi, 0)
	n.obs.Containers.Containers[0].Thrash = model.Thrash{Over: 20 * time.Second, Stalled: 15 * time.Second, Reread: 9 * gi}
	n.at(0, "ThrashingAtLimit a")
	n.says("proxy of a thrashes at its memory limit of 1000Mi: in 20s it read back 9Gi")
	n.at(1, "")
}

func TestHowAVictimEnded(t *testing.T) {
	for want, c := range map[string]struct {
		exit   model.Exit
		killed bool
	}{
		"a exited with code 0 after 5s of its 30s of grace.": {model.Exit{At: start.Add(35 * time.Second)}, false},
		"killed by the kernel with code 137 after 2s": {
			model.Exit{Code: 137, OOMKilled: true, At: start.Add(32 * time.Second)}, false,
		},
		"after 30s of its 30s of grace, because its container app had not":     {model.Exit{Code: 137, At: start.Add(time.Minute)}, false},
		"by evictd with code 137 after 1s of its 30s of grace, because a hard": {model.Exit{Code: 137, At: start.Add(31 * time.Second)}, true},
	} {
		n := softVictim(t, "")
		if c.killed {
			n.set(memory, 900*mi)
			n.at(31, "LineActing, kill a (hard)")
		}
		n.restart()
		n.exit("a")
		c.exit.Container = "app"
		earlier := model.Exit{Container: "sidecar", Code: 255, At: start}
		n.departed, n.now = map[signals.PodUID][]model.Exit{"a": {earlier, c.exit}}, start.Add(61*time.Second)
		n.step()
		n.says(want)
		if len(n.state.Endings) > 0 {
			t.Errorf("it still awaits %+v", n.state.Endings)
		}
	}
}

func TestACulpritAtAHardThresholdIsAskedForEveryFiveSeconds(t *testing.T) {
	n := newNode(t, hardThresholds)
	n.leak("leak")
	n.set(memory, 900*mi)
	n.at(0, "PressureRaised, evict leak 1s")
	for second := 0.0; second < 30; second += 5 {
		n.answer(model.Budget)
		n.step()
		n.at(second+4.9, "")
		n.at(second+5, "evict leak 1s")
	}
}

func TestAProtectedPodStillGoesForItsOwnLimit(t *testing.T) {
	for yaml, want := range map[string]string{"": "NearMemoryLimit a, evict ns/a 30s", "protectNamespaces: [ns]": "NearMemoryLimit a"} {
		n := newNode(t, "evictNearLimit: 90%\n"+yaml)
		pod := n.pod("a", memory, gi)
		pod.Namespace, pod.Protect = "ns", true
		n.set(memory, 8*gi)
		n.sidecar(0, 900*mi, ranking.Rate(mi))
		n.at(0, want)
	}
}
