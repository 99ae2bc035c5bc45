//go:build lab

package scale_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/evictd/evictd/test/internal/fakehost"
	"github.com/evictd/evictd/test/internal/wait"
)

type footprint struct{ residentMiB, goroutines, descriptors float64 }

func metric(t *testing.T, agent *fakehost.Agent, series string) float64 {
	value, err := agent.Metric(series)
	check(t, err)
	return value
}

func measure(t *testing.T, agent *fakehost.Agent, pods int) footprint {
	wait.Eventually(t, time.Minute, "the agent's list of pods", func() error {
		known, err := agent.Metric("evictd_pods")
		if err == nil && int(known) != pods {
			err = fmt.Errorf("it has %v pods, want %d", known, pods)
		}
		return err
	})
	time.Sleep(2 * time.Second)
	return footprint{metric(t, agent, "process_resident_memory_bytes") / (1 << 20), metric(t, agent, "go_goroutines"), metric(t, agent, "process_open_fds")}
}

func TestChurn(t *testing.T) {
	const batch, rounds = 100, 100
	c, host := startCluster(t), fakehost.New(t)
	agent := c.startAgent(t, "node", host)
	var early footprint
	for round := 1; round <= rounds; round++ {
		c.addPods(t, "node", host, batch)()
		if round%(rounds/5) != 0 {
			continue
		}
		now := measure(t, agent, 0)
		t.Logf("after %d pods: %+v", round*batch, now)
		if early == (footprint{}) {
			early = now
		} else if now.residentMiB > early.residentMiB+3 || now.goroutines > early.goroutines+5 || now.descriptors > early.descriptors+3 {
			t.Errorf("it grew from %+v to %+v", early, now)
		}
	}
}

// cpuTime sums the scheduler's own figure over a process's threads. Clock ticks are too coarse.
func cpuTime(t *testing.T, agent *fakehost.Agent) (total time.Duration) {
	files, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", agent.PID()))
	check(t, err)
	for _, file := range files {
		data, err := os.ReadFile(file)
		check(t, err)
		var ran time.Duration
		_, err = fmt.Sscan(string(data), &ran)
		check(t, err)
		total += ran
	}
	return total
}

func TestCostByPods(t *testing.T) {
	const window = 2 * time.Minute
	c, counts := startCluster(t), []int{110, 1100}
	var agents []*fakehost.Agent
	for _, count := range counts {
		node, host := fmt.Sprint("node-", count), fakehost.New(t)
		c.addPods(t, node, host, count)
		host.Write("evictd.yaml", "heartbeat: {late: 1h, lost: 2h, expired: 3h}")
		agents = append(agents, c.startAgent(t, node, host, "--config="+host.Root+"/evictd.yaml"))
	}
	time.Sleep(15 * time.Second)
	before := []time.Duration{cpuTime(t, agents[0]), cpuTime(t, agents[1])}
	time.Sleep(window)
	var millicores []float64
	for i, agent := range agents {
		millicores = append(millicores, 1000*(cpuTime(t, agent)-before[i]).Seconds()/window.Seconds())
	}
	for i, agent := range agents {
		t.Logf("%d pods: %.2f millicores, %+v", counts[i], millicores[i], measure(t, agent, counts[i]))
	}
	if millicores[1] > 15*millicores[0] {
		t.Errorf("ten times the pods cost %.1f times the CPU", millicores[1]/millicores[0])
	}
}
