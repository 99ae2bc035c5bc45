//go:build lab

package bench_test

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evictd/evictd/test/internal/lab"
	"github.com/evictd/evictd/test/internal/wait"
)

// bystanders are small pods that should outlive every run.
type bystanders struct {
	lab     *lab.Lab
	ns      *lab.Namespace
	names   []string
	started int
}

const bystanderCount = 3

// restore waits until the kubelet admits pods again, and replaces those that were lost.
func (b *bystanders) restore(t *testing.T) {
	t.Helper()
	wait.Eventually(t, patience, "the node to recover", func() error {
		for _, c := range b.lab.Node(t).Status.Conditions {
			kubelets := slices.Contains([]corev1.NodeConditionType{corev1.NodeReady, corev1.NodeMemoryPressure, corev1.NodeDiskPressure}, c.Type)
			if kubelets && (c.Status == corev1.ConditionTrue) != (c.Type == corev1.NodeReady) {
				return fmt.Errorf("%s is %s", c.Type, c.Status)
			}
		}
		return nil
	})
	for ; len(b.names) < bystanderCount; b.started++ {
		pod := lab.Pod{Name: fmt.Sprint("bystander-", b.started), Run: "idle -hold 32Mi"}
		b.start(t, pod)
		b.names = append(b.names, pod.Name)
	}
}

// start creates a pod until the kubelet runs it. The Node's conditions trail those by which the kubelet rejects pods.
func (b *bystanders) start(t *testing.T, pod lab.Pod) {
	t.Helper()
	wait.Eventually(t, patience, pod.Name+" to start", func() error {
		switch current := b.ns.Pods(t)[pod.Name]; {
		case current == nil:
			b.ns.Create(t, pod)
		case current.Status.Phase == corev1.PodFailed:
			time.Sleep(time.Second)
			b.remove(t, pod.Name)
		case !stopped(current):
			return nil
		}
		return errors.New("it is not running")
	})
}

// remove deletes a pod, and waits until it is gone.
func (b *bystanders) remove(t *testing.T, name string) {
	t.Helper()
	wait.Eventually(t, patience, name+" to go", func() error {
		err := b.lab.Client.CoreV1().Pods(b.ns.Name).Delete(t.Context(), name, *metav1.NewDeleteOptions(1))
		if apierrors.IsNotFound(err) {
			return nil
		}
		return cmp.Or(err, errors.New("it is still there"))
	})
}

// lost counts those that have stopped since restore.
func (b *bystanders) lost(t *testing.T) int {
	t.Helper()
	pods := b.ns.Pods(t)
	b.names = slices.DeleteFunc(b.names, func(name string) bool { return stopped(pods[name]) })
	return bystanderCount - len(b.names)
}

func stopped(pod *corev1.Pod) bool {
	return ended(pod) || pod.DeletionTimestamp != nil
}

func ended(pod *corev1.Pod) bool { return pod == nil || pod.Status.Phase != corev1.PodRunning }
