//go:build lab

package e2e_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evictd/evictd/test/internal/lab"
	"github.com/evictd/evictd/test/internal/probe"
	"github.com/evictd/evictd/test/internal/wait"
)

// TestHarness checks the lab itself, with no evictd: that each workload makes the pressure it claims to.
func TestHarness(t *testing.T) {
	l := lab.Boot(t, lab.Options{
		Cgroup:  lab.Cgroup(os.Getenv("EVICTD_HARNESS_CGROUP")),
		ImageFS: os.Getenv("EVICTD_HARNESS_IMAGEFS") == "1",
	})
	run(t, l, "layout", testHarnessLayout)
	run(t, l, "pods", testHarnessPods)
	run(t, l, "in-cluster client", testHarnessInCluster)
	run(t, l, "memory", testHarnessMemory)
	run(t, l, "page cache", testHarnessPageCache)
	run(t, l, "disk", testHarnessDisk)
	run(t, l, "pids", testHarnessPIDs)
	run(t, l, "hung mount", testHarnessHungMount)
	run(t, l, "kubelet configuration", testHarnessKubelet)
}

func testHarnessLayout(t *testing.T, l *lab.Lab, _ *lab.Namespace) {
	want := map[lab.Cgroup]string{lab.CgroupV1: "tmpfs", lab.CgroupV2: "cgroup2fs"}[l.Options.Cgroup]
	if got := l.Run(t, "stat -f -c %T /sys/fs/cgroup"); got != want {
		t.Errorf("/sys/fs/cgroup is %s, want %s", got, want)
	}
	node := l.Summary(t).Node
	if split := node.FS.CapacityBytes != node.Runtime.ImageFS.CapacityBytes; split != l.Options.ImageFS {
		t.Errorf("nodefs is %+v and imagefs %+v", node.FS, node.Runtime.ImageFS)
	}
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+l.Forward(t, "127.0.0.1:10248")+"/healthz", nil)
	if err != nil {
		t.Fatal(err)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		t.Errorf("the kubelet's health through a forwarded port: %s", response.Status)
	}
}

func testHarnessPods(t *testing.T, l *lab.Lab, ns *lab.Namespace) {
	start := time.Now()
	ns.Start(t,
		lab.Pod{Name: "small", Priority: -5},
		lab.Pod{Name: "medium", Requests: lab.Resources{Memory: 10 * lab.MiB}},
		lab.Pod{Name: "large", Priority: 1000, Limits: lab.Resources{Memory: 64 * lab.MiB, MilliCPU: 500}},
	)
	t.Logf("three pods started in %v", time.Since(start))
	pods := ns.Pods(t)
	for name, want := range map[string]string{"small": "BestEffort -5", "medium": "Burstable 0", "large": "Guaranteed 1000"} {
		if got := fmt.Sprint(pods[name].Status.QOSClass, " ", *pods[name].Spec.Priority); got != want {
			t.Errorf("%s is %s, want %s", name, got, want)
		}
	}
	ns.Budget(t, 1, "small")
	err := l.Client.PolicyV1().Evictions(ns.Name).Evict(t.Context(), &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: ns.Name, Name: "small"}})
	if !apierrors.IsTooManyRequests(err) {
		t.Errorf("evicting under a spent budget: got %v, want a refusal", err)
	}
}

// The pod runs the node's curl, with only what the kubelet gives to any in-cluster client.
func testHarnessInCluster(t *testing.T, l *lab.Lab, ns *lab.Namespace) {
	const script = `d=/var/run/secrets/kubernetes.io/serviceaccount
		curl -sS --cacert $d/ca.crt -H "Authorization: Bearer $(cat $d/token)" --json '{}' \
		https://$KUBERNETES_SERVICE_HOST:$KUBERNETES_SERVICE_PORT/apis/authentication.k8s.io/v1/selfsubjectreviews`
	client := func(name string, hostNetwork bool) lab.Pod {
		return lab.Pod{
			Name: name, OwnNetwork: true,
			HostPaths: map[string]string{"/usr": "/usr", "/lib": "/usr/lib", "/lib64": "/usr/lib64"},
			Edit: func(pod *corev1.Pod) {
				pod.Spec.HostNetwork = hostNetwork
				pod.Spec.Containers[0].Command, pod.Spec.Containers[0].Args = []string{"/usr/bin/bash", "-c", script}, nil
			},
		}
	}
	ns.Create(t, client("pod-network", false), client("host-network", true))
	for _, name := range []string{"pod-network", "host-network"} {
		wait.Eventually(t, time.Minute, name+" to be recognised by the API server", func() error {
			out, err := l.Client.CoreV1().Pods(ns.Name).GetLogs(name, &corev1.PodLogOptions{}).DoRaw(t.Context())
			if err == nil && !strings.Contains(string(out), "system:serviceaccount:"+ns.Name+":default") {
				err = fmt.Errorf("its log is %q", out)
			}
			return err
		})
	}
}

func testHarnessMemory(t *testing.T, l *lab.Lab, ns *lab.Namespace) {
	ns.Start(t,
		lab.Pod{Name: "blip", Held: true, Run: "memory -until-available 1000Mi -release-after 1s"},
		lab.Pod{Name: "leak", Held: true, Run: "memory -rate 30Mi -ignore-term", Limits: lab.Resources{Memory: 64 * lab.MiB}},
	)
	kills := l.OOMKills(t)
	p := l.Probe(t, probe.Lines{Memory: 1100 * lab.MiB})
	if memory := p.Report(t).Memory; memory.Below() {
		t.Fatalf("below the line before the release: %+v", memory)
	}
	ns.Release(t, "blip")
	wait.Eventually(t, time.Minute, "the blip to pass", func() error {
		memory := p.Report(t).Memory
		if took, ok := memory.Recovery(); !ok || took < time.Second || memory.Minimum < 950*lab.MiB {
			return fmt.Errorf("the probe has %+v", memory)
		}
		return nil
	})
	ns.Release(t, "leak")
	wait.Eventually(t, time.Minute, "the leak to be killed at its limit", func() error {
		if len(p.Report(t).OOMKills) == 0 || l.OOMKills(t) == kills {
			return errors.New("no OOM kill")
		}
		return nil
	})
	t.Logf("the probe's longest gap was %v", p.Report(t).LongestGap)
}

func testHarnessPageCache(t *testing.T, l *lab.Lab, ns *lab.Namespace) {
	ns.Start(t,
		lab.Pod{Name: "cache", Held: true, Run: "cache -size 300Mi"},
		lab.Pod{Name: "thrash", Held: true, Run: "thrash -size 96Mi", Limits: lab.Resources{Memory: 48 * lab.MiB}},
	)
	p := l.Probe(t, probe.Lines{})
	ns.Release(t, "cache")
	ns.AwaitSettled(t, "cache")
	awaitDrop(t, p, "the kubelet's figure", 250*lab.MiB, func(r *probe.Report) probe.Trace { return r.Memory })
	if kernel := p.Report(t).MemAvailable; kernel.First-kernel.Last > 100*lab.MiB {
		t.Errorf("clean cache lowered MemAvailable: %+v", kernel)
	}

	refaults := func() int {
		n, err := strconv.Atoi(l.Run(t, "sed -n 's/^workingset_refault_file //p' /proc/vmstat"))
		if err != nil {
			t.Fatal(err)
		}
		return n
	}
	before := refaults()
	ns.Release(t, "thrash")
	wait.Eventually(t, time.Minute, "thrashing", func() error {
		if n := refaults() - before; n < 50_000 {
			return fmt.Errorf("%d refaults", n)
		}
		return nil
	})
	if kills := p.Report(t).OOMKills; len(kills) > 0 {
		t.Errorf("%d OOM kills", len(kills))
	}
}

func testHarnessDisk(t *testing.T, l *lab.Lab, ns *lab.Namespace) {
	ns.Start(t,
		lab.Pod{Name: "deleted", Held: true, Run: "fill -size 300Mi -deleted"},
		lab.Pod{Name: "logs", Held: true, Run: "logs -size 5Mi"},
		lab.Pod{Name: "inodes", Held: true, Run: "inodes -size 3000"},
		lab.Pod{Name: "layer", Held: true, Run: "fill -size 200Mi -dir /data"},
	)
	disk := func(r *probe.Report) probe.Trace { return r.Disk }
	nodefs := l.Probe(t, probe.Lines{})
	ns.Release(t, "logs")
	awaitDrop(t, nodefs, "space, for logs", 4*lab.MiB, disk)
	ns.Release(t, "deleted", "inodes")
	awaitDrop(t, nodefs, "space, for a deleted file", 300*lab.MiB, disk)
	awaitDrop(t, nodefs, "inodes", 2900, func(r *probe.Report) probe.Trace { return r.Inodes })
	imagefs := l.Probe(t, probe.Lines{Path: "/var/lib/containerd"})
	ns.Release(t, "layer")
	awaitDrop(t, imagefs, "space, for a writable layer", 195*lab.MiB, disk)

	ns.Clear(t)
	if inodes := nodefs.Report(t).Inodes; inodes.Last < inodes.First-100 {
		t.Errorf("inodes after clearing the namespace: %+v", inodes)
	}
}

func testHarnessPIDs(t *testing.T, l *lab.Lab, ns *lab.Namespace) {
	ns.Start(t,
		lab.Pod{Name: "threads", Held: true, Run: "threads -size 300"},
		lab.Pod{Name: "bomb", Held: true, Run: "forkbomb -interval 300ms -for 2800ms"},
	)
	pids := func(r *probe.Report) probe.Trace { return r.PIDs }
	p := l.Probe(t, probe.Lines{})
	ns.Release(t, "bomb")
	awaitDrop(t, p, "PIDs, for a fork bomb", 60, pids)
	wait.Eventually(t, time.Minute, "the bomb to burn out", func() error {
		if trace := pids(p.Report(t)); trace.Last < trace.First-20 {
			return fmt.Errorf("the probe has %+v", trace)
		}
		return nil
	})
	p = l.Probe(t, probe.Lines{})
	ns.Release(t, "threads")
	awaitDrop(t, p, "PIDs, for threads", 280, pids)
}

func testHarnessHungMount(t *testing.T, l *lab.Lab, _ *lab.Namespace) {
	l.HangMount(t, "/mnt/hung")
	stat := l.Start(t, "stat", "stat -f /mnt/hung")
	wait.Consistently(t, time.Second, "statfs hanging", func() error {
		if stat.Finished() {
			return errors.New(stat.Output())
		}
		return nil
	})
}

func testHarnessKubelet(t *testing.T, l *lab.Lab, _ *lab.Namespace) {
	l.ConfigureKubelet(t, "evictionHard: {memory.available: 321Mi}")
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	out, err := l.Client.CoreV1().RESTClient().Get().AbsPath("/api/v1/nodes", lab.NodeName, "proxy/configz").DoRaw(ctx)
	if err != nil || !strings.Contains(string(out), `"memory.available":"321Mi"`) {
		t.Errorf("the kubelet's configuration is %s (%v)", out, err)
	}
}

func awaitDrop(t *testing.T, p *lab.Probe, what string, drop lab.Amount, pick func(*probe.Report) probe.Trace) {
	t.Helper()
	wait.Eventually(t, time.Minute, "a drop in "+what, func() error {
		if trace := pick(p.Report(t)); trace.First-trace.Minimum < drop {
			return fmt.Errorf("want %v less, and the probe has %+v", drop, trace)
		}
		return nil
	})
}
