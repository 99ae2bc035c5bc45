package disk

import (
	"errors"
	"path/filepath"
	goruntime "runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/evictd/evictd/internal/host/cri"
	"github.com/evictd/evictd/signals"
)

func nodeThreshold(threshold signals.Amount) map[signals.Name]signals.Amount {
	return map[signals.Name]signals.Amount{signals.NodeFSAvailable: threshold}
}

// says reports whether a message has an error's words, or is empty for no error.
func says(message string, err error) bool {
	return err == nil && message == "" || err != nil && strings.Contains(message, err.Error())
}

// wantErrors checks the bytes signal of each role.
func wantErrors(t *testing.T, snapshot *Snapshot, want [roles]error) {
	t.Helper()
	for r, names := range signalsOf {
		if got := snapshot.Readings[names.bytes]; !says(got.Error, want[r]) || (got.Error == "") != (got.Capacity > 0) {
			t.Errorf("%s = %v, %v; want error %v", names.bytes, got.Reading, got.Error, want[r])
		}
	}
}

func TestLayouts(t *testing.T) {
	for want, layout := range map[[roles]signals.Device]cri.Layout{
		{rootDisk, rootDisk, rootDisk}:     {ImageDir: "/store", ContainerDir: "/store"},
		{rootDisk, secondDisk, secondDisk}: {ImageDir: "/second", ContainerDir: "/second"},
		{rootDisk, secondDisk, rootDisk}:   {ImageDir: "/second", ContainerDir: "/store"},
		{rootDisk, secondDisk, thirdDisk}:  {ImageDir: "/second", ContainerDir: "/third"},
	} {
		onFakeNode(t, func(t *testing.T, node *fakeNode, m *Monitor) {
			node.layout = layout
			for device := range node.free {
				node.free[device] = signals.DiskUsage{Bytes: signals.Amount(device) * gib, Inodes: signals.Amount(device)}
			}
			wantErrors(t, m.Snapshot(), [roles]error{errPending, errPending, errPending})
			start(t, m)
			for r, names := range signalsOf {
				for _, name := range []signals.Name{names.bytes, names.inodes} {
					got := m.Snapshot().Readings[name]
					if got.Error != "" || got.Filesystem != want[r] || got.Available != node.free[want[r]].Of(name.Resource()) {
						t.Errorf("%v: %s = %+v", layout, name, got)
					}
				}
			}
		})
	}
}

func TestNoInodeCountLeavesBytesKnown(t *testing.T) {
	onFakeNode(t, func(t *testing.T, node *fakeNode, m *Monitor) {
		node.free[rootDisk] = signals.DiskUsage{Bytes: gib}
		start(t, m)
		wantErrors(t, m.Snapshot(), [roles]error{})
		if got := m.Snapshot().Readings[signals.NodeFSInodesFree]; !got.Unsupported {
			t.Errorf("inodes: %+v", got)
		}
	})
}

func TestCostFollowsHeadroom(t *testing.T) {
	onFakeNode(t, func(t *testing.T, node *fakeNode, m *Monitor) {
		m.SetThresholds(nodeThreshold(10 * gib))
		m.SetPods(podsOf(pod("a")))
		start(t, m)
		for _, step := range []struct {
			free                    signals.Amount
			samples, rounds, alerts int // in a minute, if nothing moves
		}{{50 * gib, 30, 0, 0}, {13 * gib, 30, 0, 0}, {11 * gib, 60, 2, 2}, {9 * gib, 600, 12, 12}, {50 * gib, 30, 0, 0}} {
			node.setFree(rootDisk, step.free)
			pass(5*time.Minute + time.Millisecond)
			node.with(func() { node.statfsCalls, node.scanCalls, node.changes = 0, 0, 0 })
			pass(time.Minute)
			// Every ten seconds, two more check that the layout still holds.
			samples, rounds, alerts := node.take(&node.statfsCalls), node.take(&node.scanCalls)/2, node.take(&node.changes)
			if samples < step.samples || samples > step.samples+14 || rounds != step.rounds || alerts != step.alerts {
				t.Errorf("%+v: %d statfs calls, %d rounds, %d alerts", step, samples, rounds, alerts)
			}
		}
	})
}

func TestACrossingIsReportedWithinTheFastestInterval(t *testing.T) {
	onFakeNode(t, func(t *testing.T, node *fakeNode, m *Monitor) {
		node.setFree(rootDisk, 10*gib+mib)
		m.SetThresholds(nodeThreshold(10 * gib))
		start(t, m)
		before := m.Snapshot()
		node.take(&node.changes)
		node.setFree(rootDisk, 9*gib)
		pass(100 * time.Millisecond)
		if got := m.Snapshot().Readings[signals.NodeFSAvailable]; got.Available != 9*gib || node.take(&node.changes) != 1 {
			t.Errorf("got %+v, or no call of Changed", got)
		}
		if before.Readings[signals.NodeFSAvailable].Available != 10*gib+mib {
			t.Error("an earlier snapshot changed")
		}
	})
}

func TestAHungMountBlanksOnlyItsOwnSignals(t *testing.T) {
	for hung, want := range map[string][roles]error{"/second": {nil, errHung, errHung}, "/var": {errHung, nil, nil}} {
		onFakeNode(t, func(t *testing.T, node *fakeNode, m *Monitor) {
			node.layout = cri.Layout{ImageDir: "/second", ContainerDir: "/second"}
			start(t, m)
			before := goruntime.NumGoroutine()
			node.with(func() { node.hung = []string{hung} })
			pass(10 * time.Minute)
			wantErrors(t, m.Snapshot(), want)
			if extra := goruntime.NumGoroutine() - before; extra > 3 {
				t.Errorf("%d goroutines are stuck", extra)
			}
			node.recover()
			pass(3 * time.Second)
			wantErrors(t, m.Snapshot(), [roles]error{})
		})
	}
}

func TestTheRuntimeGoesAndComesBack(t *testing.T) {
	onFakeNode(t, func(t *testing.T, node *fakeNode, m *Monitor) {
		start(t, m)
		stopped := errors.New("stopped")
		node.with(func() { node.down = stopped })
		pass(time.Minute) // it is far from any threshold
		wantErrors(t, m.Snapshot(), [roles]error{nil, stopped, stopped})

		node.with(func() { node.down, node.layout.ImageDir = nil, "/second" })
		pass(time.Second)
		wantErrors(t, m.Snapshot(), [roles]error{})
		if got := m.Snapshot().Readings[signals.ImageFSAvailable].Filesystem; got != secondDisk {
			t.Errorf("imagefs is still on %v", got)
		}
	})
}

func TestAReadingThatIsNotRenewedGoesStale(t *testing.T) {
	onFakeNode(t, func(t *testing.T, _ *fakeNode, m *Monitor) {
		fresh := measure(t, m)
		pass(8 * time.Second)
		wantErrors(t, m.Snapshot(), [roles]error{errStale, errStale, errStale})
		wantErrors(t, fresh, [roles]error{})
	})
}

func TestPrimeOnAPlainMachine(t *testing.T) {
	primed := func(options Options) *Snapshot {
		m := New(options)
		m.Prime(t.Context())
		return m.Snapshot()
	}
	root := t.TempDir()
	client := cri.New(cri.Options{HostRoot: root})
	defer client.Close()
	for _, rt := range []Runtime{nil, client} {
		snapshot := primed(Options{HostRoot: root, Runtime: rt})
		wantErrors(t, snapshot, [roles]error{nil, cri.ErrNoRuntime, cri.ErrNoRuntime})
		if want, err := signals.ReadFilesystem(root); err != nil || snapshot.Readings[signals.NodeFSAvailable].Filesystem != want.Device {
			t.Errorf("nodefs is not on %v (%v)", want.Device, err)
		}
	}
	snapshot := primed(Options{HostRoot: filepath.Join(root, "missing")})
	wantErrors(t, snapshot, [roles]error{syscall.ENOENT, cri.ErrNoRuntime, cri.ErrNoRuntime})
}
