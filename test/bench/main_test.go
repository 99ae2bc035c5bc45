//go:build lab

// Package bench_test measures evictd against its peers on one emulated node. Emulation stretches every time, so the
// targets are ratios within a run. docs/benchmarks.md gives the method.
package bench_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/evictd/evictd/test/internal/deploy"
	"github.com/evictd/evictd/test/internal/guestdisk"
	"github.com/evictd/evictd/test/internal/lab"
	"github.com/evictd/evictd/test/internal/tools"
)

const (
	root     = "../.."
	patience = 5 * time.Minute
	// kubeletThreshold is far above evictd's. The kubelet's figure has no kernel memory, and hardly falls so low.
	kubeletThreshold = 750 * lab.MiB
	// quickKubelet lets it admit the next run's pods. It changes nothing about how it evicts.
	quickKubelet = "evictionPressureTransitionPeriod: 1s\n"
)

var (
	peerRuns   = flag.Int("peer-runs", 2, "runs of each workload for a peer")
	evictdRuns = flag.Int("evictd-runs", 5, "runs of each workload for evictd; paired runs and leaks at a limit get twice as many")
	checkout   = flag.String("checkout", root, "measure the evictd in this `directory`, such as an earlier release")
)

func TestMain(m *testing.M) {
	flag.Parse()
	deploy.Enter(*checkout, nil, tools.GCC, tools.Jlink)
	m.Run()
}

func TestBench(t *testing.T) {
	l := lab.Boot(t, lab.Options{Kubelet: quickKubelet})
	l.InstallCLeaker(t)
	installEarlyoom(t, l)
	t.Run("speed", func(t *testing.T) { benchSpeed(t, l) })
	t.Run("limit", func(t *testing.T) { benchOwnLimit(t, l) })
	t.Run("notice", func(t *testing.T) { benchNotice(t, l) })
	t.Run("random", func(t *testing.T) { benchRandomLeaks(t, l) })
	t.Run("culprits", func(t *testing.T) { benchCulprits(t, l) })
	t.Run("disk", func(t *testing.T) { benchDisk(t, l) }) // last, since disk pressure removes the C leaker's image
}

// TestFootprint has a node of its own, whose kubelet has done nothing yet.
func TestFootprint(t *testing.T) { benchFootprint(t, lab.Boot(t, lab.Options{})) }

// rateLimit keeps runs within evictd's default rate limit.
type rateLimit struct{ next time.Time }

func (r *rateLimit) await() {
	time.Sleep(time.Until(r.next))
	r.next = time.Now().Add(10 * time.Second)
}

// installEarlyoom gives the node version 1.7. From 1.8, a threshold in bytes becomes a share of a total that moves.
func installEarlyoom(t *testing.T, l *lab.Lab) {
	program, err := guestdisk.Program(t.Context(), guestdisk.Oldest.Suite, earlyoom)
	if err != nil {
		t.Fatal(err)
	}
	l.WriteFile(t, "/usr/bin/earlyoom", program, 0o755)
}

var graceOrGrowth = regexp.MustCompile(`\w+ of grace|[0-9.]+[KMG]i/s`)

// howStopped quotes a leak's events for its grace, and for the rate that it had reached: the emulator may not keep up
// with the one asked for.
func howStopped(t *testing.T, chart *deploy.Chart, pod string, since time.Time) string {
	var quotes []string
	for _, reason := range []string{"Evicted", "LastResortKill"} {
		if messages := chart.Events(t, pod, reason, since); len(messages) > 0 {
			quotes = append(quotes, fmt.Sprint(reason, graceOrGrowth.FindAllString(messages[0], -1)))
		}
	}
	return strings.Join(quotes, ", ")
}

// randomPhase keeps the runs from falling in step with a contender's period.
func randomPhase(period time.Duration) { time.Sleep(rand.N(period)) }
