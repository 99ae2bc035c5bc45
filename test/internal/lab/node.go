package lab

import (
	"errors"
	"fmt"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evictd/evictd/test/internal/wait"
)

// Node fetches the Node object.
func (l *Lab) Node(t T) *corev1.Node {
	t.Helper()
	node, err := l.Client.CoreV1().Nodes().Get(lasting(t), NodeName, metav1.GetOptions{})
	must(t, err)
	return node
}

// OOMKills returns how many processes the node's kernel has killed since boot, under any limit.
func (l *Lab) OOMKills(t T) int {
	t.Helper()
	kills, err := strconv.Atoi(l.Run(t, "sed -n 's/^oom_kill //p' /proc/vmstat"))
	must(t, err)
	return kills
}

// awaitNode waits until the scheduler would place a pod on a new node.
func (l *Lab) awaitNode(t T) {
	t.Helper()
	l.awaitReady(t)
	wait.Eventually(t, patience, "the node to lose its taints", func() error {
		if taints := l.Node(t).Spec.Taints; len(taints) > 0 {
			return fmt.Errorf("it has %v", taints)
		}
		return nil
	})
}

func (l *Lab) awaitReady(t T) {
	t.Helper()
	wait.Eventually(t, patience, "the node to be Ready", func() error {
		node, err := l.Client.CoreV1().Nodes().Get(t.Context(), NodeName, metav1.GetOptions{})
		if err != nil {
			return err
		}
		for _, condition := range node.Status.Conditions {
			if condition.Type == corev1.NodeReady {
				if condition.Status == corev1.ConditionTrue {
					return nil
				}
				return errors.New(condition.Message)
			}
		}
		return errors.New("it has no Ready condition")
	})
}
