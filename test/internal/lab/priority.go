package lab

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evictd/evictd/test/internal/wait"
)

// priorityClass returns the name of a class with the given value, which admission already knows.
func (l *Lab) priorityClass(t T, priority int32) string {
	t.Helper()
	switch priority {
	case 0:
		return ""
	case 2_000_000_000:
		return "system-cluster-critical"
	case 2_000_001_000:
		return "system-node-critical"
	}
	name := fmt.Sprintf("priority-%d", priority)
	class := &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: name}, Value: priority}
	_, err := l.Client.SchedulingV1().PriorityClasses().Create(t.Context(), class, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		return name
	}
	must(t, err)
	trial := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       corev1.PodSpec{PriorityClassName: name, Containers: []corev1.Container{{Name: "trial", Image: WorkloadImage}}},
	}
	wait.Eventually(t, patience, "admission to know "+name, func() error {
		dryRun := metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}
		_, err := l.Client.CoreV1().Pods(metav1.NamespaceDefault).Create(t.Context(), trial, dryRun)
		return err
	})
	return name
}
