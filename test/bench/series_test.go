//go:build lab

package bench_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

// series is the runs of one workload against one contender.
type series struct {
	contender, workload      string
	times                    []time.Duration
	oomKills, bystandersLost int
}

func median(times []time.Duration) time.Duration {
	sorted := slices.Sorted(slices.Values(times))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func seconds(d time.Duration) string { return fmt.Sprintf("%.3g s", d.Seconds()) }

func printTable(what string, all []*series) {
	fmt.Printf("\n| %s | Workload | Runs | Median | Worst | Runs with an OOM kill | Bystanders lost |\n|---|---|--:|--:|--:|--:|--:|\n", what)
	for _, s := range all {
		if len(s.times) > 0 {
			fmt.Printf("| %s | %s | %d | %s | %s | %d | %d |\n", s.contender, s.workload, len(s.times),
				seconds(median(s.times)), seconds(slices.Max(s.times)), s.oomKills, s.bystandersLost)
		}
	}
	fmt.Println()
}

// compare checks that a peer's median is at least factor times evictd's. A series that -run left out is not compared.
func compare(t *testing.T, peer, evictd *series, factor float64) {
	t.Helper()
	if len(peer.times) == 0 || len(evictd.times) == 0 {
		return
	}
	ratio := float64(median(peer.times)) / float64(median(evictd.times))
	fmt.Printf("%s: the %s takes %.1f times as long as evictd (target: at least %g)\n", peer.workload, peer.contender, ratio, factor)
	if ratio < factor {
		t.Errorf("%s: the target against the %s is missed", peer.workload, peer.contender)
	}
}

// pairedRatio is the geometric mean of the ratios within pairs of runs, and its 95% interval.
type pairedRatio struct {
	pairs           int
	mean, low, high float64
}

func (r pairedRatio) String() string {
	return fmt.Sprintf("%.2f over %d pairs (95%%: %.2f to %.2f)", r.mean, r.pairs, r.low, r.high)
}

// ratioOf finds the interval by drawing the pairs again at random, many times.
func ratioOf(over, under []time.Duration) pairedRatio {
	mean := func(pick func(int) int) (sum float64) {
		for i := range over {
			pair := pick(i)
			sum += math.Log(float64(over[pair]) / float64(under[pair]))
		}
		return math.Exp(sum / float64(len(over)))
	}
	random, means := rand.New(rand.NewPCG(1, 1)), make([]float64, 10_000)
	for i := range means {
		means[i] = mean(func(int) int { return random.IntN(len(over)) })
	}
	slices.Sort(means)
	return pairedRatio{pairs: len(over), mean: mean(func(i int) int { return i }), low: means[len(means)/40], high: means[len(means)*39/40]}
}
