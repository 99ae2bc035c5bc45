//go:build lab

package bench_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/evictd/evictd/test/internal/deploy"
	"github.com/evictd/evictd/test/internal/lab"
	"github.com/evictd/evictd/test/internal/leaks"
)

// benchOwnLimit counts the leaks that get their 5 s at a limit of their own. The peer is the kernel alone.
func benchOwnLimit(t *testing.T, l *lab.Lab) {
	const kernel = "the kernel alone"
	l.InstallJavaLeaker(t)
	table := "\n| At a limit of 512Mi | Leak | Runs | Exited with 0 | OOM kills |\n|---|---|--:|--:|--:|\n"
	for _, contender := range []string{evictd, kernel} {
		t.Run(contender, func(t *testing.T) {
			var chart *deploy.Chart
			runs := *peerRuns
			if contender == evictd {
				chart, runs = deploy.InstallChart(t, l, ""), 2**evictdRuns
			}
			for _, runtime := range []leaks.Runtime{leaks.C, leaks.Go, leaks.JVM} {
				ns, clean, kills := l.Namespace(t), 0, l.OOMKills(t)
				for _, pod := range leaks.NearLimit(runtime.NeedsNotice("leak")).Times(runs) {
					began := time.Now()
					ns.Start(t, pod)
					ns.Release(t, pod.Name)
					end := ns.AwaitEnd(t, pod.Name)
					clean += count(end.Clean)
					if contender == evictd {
						t.Logf("%s: %+v, %s", runtime, end, howStopped(t, chart, pod.Name, began))
					}
				}
				kills = l.OOMKills(t) - kills
				table += fmt.Sprintf("| %s | %s | %d | %d | %d |\n", contender, runtime, runs, clean, kills)
				if contender == evictd && (10*clean < 9*runs || kills > 0) {
					t.Errorf("%s: the target is 9 clean exits in 10, and no OOM kill\n%s", runtime, chart.Logs(t, 60))
				}
			}
		})
	}
	fmt.Println(table)
}
