//go:build lab

// Package scale_test measures real agents on fake hosts against a real API
// server: a fleet's load on it, and an agent's own cost as pods come and go.
package scale_test

import (
	"fmt"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evictd/evictd/signals"
	"github.com/evictd/evictd/test/internal/controlplane"
	"github.com/evictd/evictd/test/internal/fakehost"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type cluster struct {
	*controlplane.ControlPlane
	program fakehost.Program
}

func startCluster(t *testing.T) cluster {
	// No kubelet stands behind these Nodes, and only the agents' load is wanted.
	plane, err := controlplane.Start(t.Context(), controlplane.Options{ControllerManagerFlags: []string{"--controllers=serviceaccount-controller"}})
	check(t, err)
	t.Cleanup(plane.Stop)
	_, err = plane.Kubectl(t.Context(), "apply", "-f", "../../packaging/manifests/host-agents.yaml")
	check(t, err)
	program, err := fakehost.Build(t.Context(), t.TempDir())
	check(t, err)
	return cluster{plane, program}
}

// startAgent registers a Node, and runs an agent for it with the default settings and the shipped role.
func (c cluster) startAgent(t *testing.T, node string, host *fakehost.Host, flags ...string) *fakehost.Agent {
	_, err := c.Client.CoreV1().Nodes().Create(t.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node}}, metav1.CreateOptions{})
	check(t, err)
	kubeconfig, err := c.UserKubeconfig(controlplane.Identity{User: "evictd:node:" + node, Groups: []string{"evictd:companions"}})
	check(t, err)
	flags = append(flags, "--node-name="+node, "--kubeconfig="+kubeconfig, "--state-dir="+t.TempDir())
	return c.program.Run(t, append(flags, host.Flags("1Gi")...)...)
}

// addPods binds pods to a node, with a cgroup each, and returns what removes them.
func (c cluster) addPods(t *testing.T, node string, host *fakehost.Host, count int) (remove func()) {
	pods, created := c.Client.CoreV1().Pods("default"), make([]*corev1.Pod, count)
	inParallel(t, count, func(i int) (err error) {
		created[i], err = pods.Create(t.Context(), &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{GenerateName: fmt.Sprintf("pod-%d-", i)},
			Spec:       corev1.PodSpec{NodeName: node, Containers: []corev1.Container{{Name: "main", Image: "example.test/main"}}},
		}, metav1.CreateOptions{})
		if err == nil {
			host.AddPod(created[i].UID, 10*signals.MiB)
		}
		return err
	})
	return func() {
		inParallel(t, count, func(i int) error {
			host.RemovePod(created[i].UID)
			return pods.Delete(t.Context(), created[i].Name, *metav1.NewDeleteOptions(0))
		})
	}
}

func inParallel(t *testing.T, count int, do func(int) error) {
	const workers = 4
	var group sync.WaitGroup
	for first := range workers {
		group.Go(func() {
			for i := first; i < count && !t.Failed(); i += workers {
				if err := do(i); err != nil {
					t.Error(err)
				}
			}
		})
	}
	if group.Wait(); t.Failed() {
		t.FailNow()
	}
}
