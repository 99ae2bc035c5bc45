//go:build lab

package bench_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/evictd/evictd/test/internal/deploy"
	"github.com/evictd/evictd/test/internal/lab"
)

const (
	idlePods = 30
	// idleTime covers the slowest of both agents' periodic jobs.
	idleTime = 60 * time.Second
)

// usage is what a service has used.
type usage struct {
	resident lab.Amount
	cpu      time.Duration
}

func usageOf(t *testing.T, l *lab.Lab, service string) (u usage) {
	t.Helper()
	out := l.Run(t, fmt.Sprintf(`awk '/^VmRSS/ { print $2 * 1024 }' /proc/$(pidof %s)/status
		systemctl show --value --property=CPUUsageNSec %[1]s`, service))
	if _, err := fmt.Sscan(out, (*int64)(&u.resident), (*int64)(&u.cpu)); err != nil {
		t.Fatalf("%q: %v", out, err)
	}
	return u
}

func benchFootprint(t *testing.T, unit *deploy.Unit) {
	unit.Reset(t, "")
	t.Cleanup(func() { unit.Stop(t) })
	ns := unit.Namespace(t)
	pods := lab.Pod{Name: "idle"}.Times(idlePods)
	for ; len(pods) > 0; pods = pods[10:] {
		ns.Start(t, pods[:10]...)
	}
	time.Sleep(15 * time.Second)
	kubeletBefore, evictdBefore := usageOf(t, unit.Lab, "kubelet"), usageOf(t, unit.Lab, "evictd")
	time.Sleep(idleTime)
	kubelet, evictd := usageOf(t, unit.Lab, "kubelet"), usageOf(t, unit.Lab, "evictd")
	kubelet.cpu -= kubeletBefore.cpu
	evictd.cpu -= evictdBefore.cpu

	memory, cpu := float64(evictd.resident)/float64(kubelet.resident), float64(evictd.cpu)/float64(kubelet.cpu)
	fmt.Printf("\n| Idle, with %d pods | evictd | kubelet | Ratio | Target |\n|---|--:|--:|--:|--:|\n", idlePods)
	fmt.Printf("| Resident memory | %d MiB | %d MiB | %.2f | 0.5 |\n", evictd.resident/lab.MiB, kubelet.resident/lab.MiB, memory)
	fmt.Printf("| Share of a CPU | %.2f%% | %.1f%% | %.3f | 0.1 |\n\n", 100*float64(evictd.cpu)/float64(idleTime), 100*float64(kubelet.cpu)/float64(idleTime), cpu)
	if memory > 0.5 || cpu > 0.1 {
		t.Error("a target is missed")
	}
}
