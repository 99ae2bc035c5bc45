//go:build lab

package bench_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/evictd/evictd/internal/api/report"
	"github.com/evictd/evictd/internal/policy/victim"
	"github.com/evictd/evictd/signals"
	"github.com/evictd/evictd/test/internal/deploy"
	"github.com/evictd/evictd/test/internal/lab"
	"github.com/evictd/evictd/test/internal/leaks"
)

// TestLargeNode needs 17 GiB of free memory on this machine.
func TestLargeNode(t *testing.T) {
	l := lab.Boot(t, lab.Options{Memory: 16 * lab.GiB})
	l.InstallCLeaker(t)
	t.Run("freeing", func(t *testing.T) { benchFreeing(t, l) })
	t.Run("random", func(t *testing.T) { benchLargeLeaks(t, l) })
}

// benchFreeing measures how fast a killed process's memory comes back. The policy allows for that time.
func benchFreeing(t *testing.T, l *lab.Lab) {
	const runs, size = 3, 2 * lab.GiB
	table := "\n| From SIGKILL until 2Gi is back | Median | GiB a second |\n|---|--:|--:|\n"
	for _, pages := range []string{"huge", "ordinary"} {
		var times []time.Duration
		for range runs {
			printed := l.Run(t, fmt.Sprintf("workload freeing -exit -size %v -of-ordinary-pages=%t", size, pages == "ordinary"))
			took, err := time.ParseDuration(printed)
			if err != nil {
				t.Fatal(err)
			}
			times = append(times, took)
		}
		took, allowed := median(times), victim.FreeingTime(signals.Memory, signals.Amount(size))
		table += fmt.Sprintf("| %s pages | %s | %.1f |\n", pages, seconds(took), float64(size/lab.GiB)/took.Seconds())
		if took > 2*allowed {
			t.Errorf("%s pages took %v, and the policy allows for %v", pages, took, allowed)
		}
	}
	fmt.Println(table)
}

// largeLeak has a rate of 128 MiB/s to 2 GiB/s, and reaches the threshold at size. It starts large, since only its last seconds matter.
func largeLeak(random *rand.Rand, name string, size lab.Amount, sum *tally) lab.Pod {
	rate := lab.Amount(128*math.Pow(2, 4*random.Float64())) * lab.MiB
	flags := fmt.Sprintf("-threads %d -rate %v -live %v", 1+random.IntN(8), rate, max(0, size-4*rate))
	pod := leaks.Go.Pod(name, flags)
	if random.IntN(2) == 0 {
		pod = leaks.C.Pod(name, flags)
	}
	// The emulator clears pages at 250 to 350 MiB/s. Only huge pages that are not cleared come faster.
	if rate > 350*lab.MiB {
		pod = lab.Pod{Name: name, Held: true, Requests: pod.Requests, Run: fmt.Sprintf("memory -memfd -rate %v", rate)}
	}
	if random.IntN(3) == 0 {
		pod.Run += " -ignore-term"
		sum.deaf++
	}
	pod.Grace = 3 * time.Second
	sum.leaks++
	return pod
}

// benchLargeLeaks checks that a large node loses no leak to the kernel or the kubelet.
func benchLargeLeaks(t *testing.T, l *lab.Lab) {
	const size = 3 * lab.GiB
	l.Run(t, "echo always >/sys/kernel/mm/transparent_hugepage/shmem_enabled")
	chart := deploy.InstallChart(t, l, "")
	all := chart.Status(t).Signals
	memory := all[slices.IndexFunc(all, func(s report.Signal) bool { return s.Name == signals.MemoryAvailable })]
	others := &bystanders{lab: l, ns: l.Namespace(t)}
	others.restore(t)
	l.Ballast(t, lab.Amount(memory.Hard.Value)+size)
	random, kills := rand.New(rand.NewPCG(*leakSeed, 1)), l.OOMKills(t)
	var sum tally
	var limit rateLimit
	for run := range 4 * *evictdRuns {
		pod := largeLeak(random, fmt.Sprint("leak-", run), size, &sum)
		others.start(t, pod)
		limit.await()
		began := time.Now()
		others.ns.Release(t, pod.Name)
		end := others.ns.AwaitEnd(t, pod.Name)
		sum.clean += count(end.Clean)
		sum.byKubelet += count(end.ByKubelet)
		sum.bystandersLost += others.lost(t)
		sum.oomKills = l.OOMKills(t) - kills
		t.Logf("%s: %+v, %s; so far %+v", pod.Run, end, howStopped(t, chart, pod.Name, began), sum)
		others.restore(t)
	}
	fmt.Println(tallyHeader + sum.row("16 GiB"))
	if sum.oomKills+sum.byKubelet+sum.bystandersLost > 0 {
		t.Errorf("a process or a pod was lost:\n%s", chart.Logs(t, 80))
	}
}
