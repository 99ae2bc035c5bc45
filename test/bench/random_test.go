//go:build lab

package bench_test

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/evictd/evictd/test/internal/deploy"
	"github.com/evictd/evictd/test/internal/lab"
	"github.com/evictd/evictd/test/internal/leaks"
)

var leakSeed = flag.Uint64("leak-seed", 1, "seed of the random leaks")

const batchSize = 5

// hardship is what evictd is up against in a batch of leaks.
type hardship struct {
	name     string
	apiDelay time.Duration
	busyCPUs bool
}

// tally is what some leaks came to.
type tally struct {
	leaks, flatOut, deaf, clean, oomKills, byKubelet, bystandersLost int
}

const tallyHeader = `
| Random leaks | Runs | Flat out | Deaf to SIGTERM | Exited with 0 | OOM kills | Evicted by the kubelet | Bystanders lost |
|---|--:|--:|--:|--:|--:|--:|--:|
`

func (sum tally) row(name string) string {
	return fmt.Sprintf("| %s | %d | %d | %d | %d | %d | %d | %d |\n",
		name, sum.leaks, sum.flatOut, sum.deaf, sum.clean, sum.oomKills, sum.byKubelet, sum.bystandersLost)
}

// benchRandomLeaks checks that neither containment, a slow API server nor busy CPUs cost the node its safety.
func benchRandomLeaks(t *testing.T, l *lab.Lab) {
	api := l.SlowAPI(t)
	chart := deploy.InstallChart(t, l, "")
	others := &bystanders{lab: l, ns: l.Namespace(t)}
	table := tallyHeader
	for i, h := range []hardship{
		{name: "plain"},
		{name: "API +250ms", apiDelay: 250 * time.Millisecond},
		{name: "API +3s", apiDelay: 3 * time.Second},
		{name: "busy CPUs", busyCPUs: true},
	} {
		t.Run(h.name, func(t *testing.T) {
			api.SetDelay(h.apiDelay)
			defer api.SetDelay(0)
			var sum tally
			h.run(t, chart, others, rand.New(rand.NewPCG(*leakSeed, uint64(10*i))), &sum)
			table += sum.row(h.name)
		})
	}
	fmt.Println(table)
}

func (h hardship) run(t *testing.T, chart *deploy.Chart, others *bystanders, random *rand.Rand, sum *tally) {
	const size = 300 * lab.MiB
	others.restore(t)
	ns, pods := chart.Namespace(t), make([]lab.Pod, batchSize)
	for i := range pods {
		pods[i] = randomLeak(random, i, size, sum)
	}
	ns.Start(t, pods...)
	chart.Ballast(t, leaks.Threshold+size)
	kills := chart.OOMKills(t)
	if h.busyCPUs {
		// Between them, the pods request nearly every CPU, and evictd has the chart's 50m.
		ns.Start(t, lab.Pod{Name: "spinner", Run: "spin", Requests: lab.Resources{Memory: 32 * lab.MiB, MilliCPU: 900}})
	}
	var rate rateLimit
	for _, pod := range pods {
		rate.await()
		began := time.Now()
		ns.Release(t, pod.Name)
		end := ns.AwaitEnd(t, pod.Name)
		sum.clean, sum.byKubelet = sum.clean+count(end.Clean), sum.byKubelet+count(end.ByKubelet)
		t.Logf("%s, with %v of grace: %+v, %s", pod.Run, pod.Grace, end, howStopped(t, chart, pod.Name, began))
	}
	sum.oomKills += chart.OOMKills(t) - kills
	sum.bystandersLost += others.lost(t)
	if sum.oomKills+sum.byKubelet+sum.bystandersLost > 0 {
		t.Errorf("a process or a pod was lost:\n%s", chart.Logs(t, 80))
	}
}

// randomLeak reaches the threshold at about size. A slow one starts large, since only its last seconds matter.
func randomLeak(random *rand.Rand, number int, size lab.Amount, sum *tally) lab.Pod {
	flags := fmt.Sprint("-threads ", 1+random.IntN(8))
	flatOut, deaf := random.IntN(3) == 0, random.IntN(3) == 0
	sum.leaks, sum.flatOut, sum.deaf = sum.leaks+1, sum.flatOut+count(flatOut), sum.deaf+count(deaf)
	if !flatOut {
		rate := lab.Amount(32*math.Pow(2, 4*random.Float64())) * lab.MiB
		flags += fmt.Sprintf(" -rate %v -live %v", rate, max(0, size-2*rate))
	}
	if deaf {
		flags += " -ignore-term"
	} else {
		flags += fmt.Sprintf(" -shutdown %ds", random.IntN(3))
	}
	pod := []leaks.Runtime{leaks.C, leaks.Go}[random.IntN(2)].Pod(fmt.Sprint("leak-", number), flags)
	// Most have a short grace period, to save time.
	if pod.Grace, pod.Requests.MilliCPU = 3*time.Second, 100; random.IntN(10) == 0 {
		pod.Grace = 30 * time.Second
	}
	return pod
}

func count(yes bool) int {
	if yes {
		return 1
	}
	return 0
}
