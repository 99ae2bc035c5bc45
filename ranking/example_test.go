package ranking_test

import (
	"fmt"
	"time"

	"github.com/evictd/evictd/ranking"
)

// Evicting the BestEffort pod would cover the need, and buy two seconds.
func ExampleSelect() {
	const mi = 1 << 20
	pods := []ranking.Pod{
		{Name: "web", QoS: ranking.BestEffort, Usage: 200 * mi},
		{Name: "leak", QoS: ranking.Burstable, Usage: 2048 * mi, Request: 1024 * mi, Growth: 100 * mi},
		{Name: "db", QoS: ranking.Guaranteed, Priority: 1000, Usage: 4096 * mi, Request: 4096 * mi},
	}
	for _, verdict := range ranking.Select(pods, ranking.Request{Need: 150 * mi}).Verdicts {
		fmt.Println(verdict.Pod.Name, verdict.Reason)
	}
	// Output:
	// web unnecessary
	// leak chosen
	// db higher_priority
}

func ExampleOrder_Rank() {
	pods := []ranking.Pod{
		{Name: "within-request", QoS: ranking.Burstable, Usage: 80, Request: 100},
		{Name: "important", QoS: ranking.Burstable, Priority: 1000, Usage: 300, Request: 100},
	}
	fmt.Println(ranking.ByPriority.Rank(pods)[0].Name)
	fmt.Println(ranking.ByKubelet.Rank(pods)[0].Name)
	// Output:
	// within-request
	// important
}

func ExampleTrend() {
	var leak, step ranking.Trend
	for second, usage := range []ranking.Amount{100, 100, 100, 900, 900} {
		at := time.Unix(int64(second), 0)
		step.Add(at, usage)
		leak.Add(at, ranking.Amount(100+200*second))
	}
	fmt.Println(leak.Rate(), step.Rate())
	// Output: 200 0
}
