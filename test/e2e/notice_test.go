//go:build lab

package e2e_test

import (
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/evictd/evictd/test/internal/lab"
	"github.com/evictd/evictd/test/internal/leaks"
)

// restarted makes a pod one that the kubelet restarts, as a Deployment's is.
func restarted(pod lab.Pod) lab.Pod {
	pod.Edit = func(pod *corev1.Pod) { pod.Spec.RestartPolicy = corev1.RestartPolicyAlways }
	return pod
}

// startStayers starts leaks whose code is charged to their own cgroups, so that a cap could take it from them.
func (c *check) startStayers(pods ...lab.Pod) {
	c.Helper()
	c.ns.Start(c, lab.Pod{Name: "bystander", Run: "idle -hold 100Mi"})
	c.agent.DropCaches(c)
	c.ns.Start(c, pods...)
	c.ballastNear(300 * lab.MiB)
}

// leakOnce releases a pod, but not the container that takes its place. It returns when that leak has ended.
func (c *check) leakOnce(name string) {
	c.Helper()
	pid := c.sh("pgrep -f '^/.*" + c.ns.Name + "[.]" + name + "[.]settled'")
	c.ns.Release(c, name)
	c.ns.AwaitSettled(c, name)
	c.ns.Hold(c, name)
	c.sh("while [ -e /proc/" + pid + " ]; do sleep 0.5; done")
}

// awaitExit returns the exit code of a leak, whether it was restarted in place or its pod was evicted after all.
func (c *check) awaitExit(name string) (code int32) {
	c.Helper()
	c.await("the exit of "+name, func() error {
		var exited bool
		code, exited = c.ns.FirstExit(name)
		if !exited {
			return errors.New("its status has none")
		}
		return nil
	})
	return code
}

// testNotice has leaks that cannot be evicted in time. obstruct makes that so, and returns what undoes it.
func testNotice(obstruct func(c *check, pods []string) (undo func())) func(*check) {
	return func(c *check) {
		pods := slices.Concat(restarted(leaks.C.NeedsNotice("c")).Times(*runs), restarted(leaks.Go.NeedsNotice("go")).Times(*runs))
		c.startStayers(pods...)
		undo := obstruct(c, names(pods))
		for _, name := range names(pods) {
			c.leakOnce(name)
		}
		undo()
		for _, name := range names(pods) {
			code := c.awaitExit(name)
			c.Logf("%s exited with %d", name, code)
			if code != 0 {
				c.Fail()
			}
		}
		// After a long outage, the node controller marks the pods as not ready until their kubelet is heard again.
		c.await("the bystander, which never restarts, to be ready", func() error {
			if !slices.Contains(c.ns.Running(c), "bystander") {
				return errors.New("it is not")
			}
			return nil
		})
		if kills := c.agent.OOMKills(c) - c.oomKills; kills > 0 {
			c.Errorf("the kernel killed %d processes", kills)
		}
	}
}

func spentBudget(c *check, pods []string) (undo func()) {
	c.ns.Budget(c, int32(len(pods)), pods...)
	return func() {
		for _, pod := range pods {
			c.await(pod+" to be restarted in place", func() error {
				if status := c.ns.Pods(c)[pod].Status.ContainerStatuses[0]; status.RestartCount != 1 || !status.Ready {
					return fmt.Errorf("it is %v", status.State.String())
				}
				return nil
			})
			c.wantUntouched(lab.PodCgroup(c.ns.Pods(c)[pod]), "max")
		}
	}
}

func delayedBy(api *lab.SlowAPI) func(*check, []string) func() {
	return func(*check, []string) func() {
		api.SetDelay(3 * time.Second)
		return func() { api.SetDelay(0) }
	}
}

func noAPIServer(c *check, _ []string) (undo func()) {
	c.must(c.agent.StopAPIServer())
	return func() {
		c.must(c.agent.StartAPIServer(c.Context()))
		c.agent.AwaitReady(c)
	}
}

// testDeathDuringAStop kills evictd while it holds the cap of a container that ignores its stop signal. The runtime then
// sends no SIGKILL, and the container stays.
func testDeathDuringAStop(c *check) {
	deaf := lab.Pod{Name: "deaf", Held: true, Run: "memory -ignore-term -rate 50Mi", Requests: lab.Resources{Memory: 32 * lab.MiB}}
	deaf.Grace = time.Minute
	c.ns.Start(c, restarted(deaf))
	ballast := c.ballastNear(300 * lab.MiB)
	c.ns.Budget(c, 1, "deaf")
	cgroup := lab.PodCgroup(c.ns.Pods(c)["deaf"])
	c.ns.Release(c, "deaf")
	capped := "grep -qv max " + cgroup + "/*/memory.high"
	// The leak is stopped too, and the node relieved, so that nothing but the lifting of the cap can end it.
	c.sh("until " + capped + "; do sleep 0.05; done; kill -KILL $(pidof evictd); kill -STOP $(pgrep -f '^/workload.*[.]deaf[.]settled')")
	c.sh(capped)
	ballast.Kill(c)
	c.awaitSuccess("! " + capped)
	c.wantUntouched(cgroup, "max")
	if restarts := c.ns.Pods(c)["deaf"].Status.ContainerStatuses[0].RestartCount; restarts > 0 {
		c.Error("the cap went only because the container did")
	}
}
