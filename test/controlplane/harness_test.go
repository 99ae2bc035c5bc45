package controlplane_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/evictd/evictd/test/internal/controlplane"
	"github.com/evictd/evictd/test/internal/wait"
)

func TestHarnessRunsControllersAndScheduler(t *testing.T) {
	t.Parallel()
	namespace, err := plane.CreateNamespace(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	err = plane.Apply(t.Context(), fmt.Appendf(nil, `
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: %s}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      nodeSelector: {matches: nothing}
      containers: [{name: web, image: web}]
`, namespace))
	if err != nil {
		t.Fatal(err)
	}
	wait.Eventually(t, time.Minute, "the scheduler's verdict on the Deployment's pod", func() error {
		out, err := plane.Kubectl(t.Context(), "get", "pods", "-n", namespace, "-o=jsonpath={..conditions[*].reason}")
		if err == nil && !strings.Contains(out, "Unschedulable") {
			err = fmt.Errorf("reasons are %q", out)
		}
		return err
	})
}

func TestHarnessAuthorizesAndAuditsAcrossRestart(t *testing.T) {
	t.Parallel()
	own, err := controlplane.Start(t.Context(), controlplane.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer own.Stop()
	account, err := own.ServiceAccountKubeconfig(t.Context(), "default", "default")
	if err != nil {
		t.Fatal(err)
	}
	node, err := own.NodeKubeconfig("a")
	if err != nil {
		t.Fatal(err)
	}
	if err := own.StopAPIServer(); err != nil {
		t.Fatal(err)
	}
	if _, err := own.Client.Discovery().ServerVersion(); err == nil {
		t.Fatal("a stopped API server answered")
	}
	if err := own.StartAPIServer(t.Context()); err != nil {
		t.Fatal(err)
	}

	for user, kubeconfig := range map[string]string{"system:serviceaccount:default:default": account, "system:node:a": node} {
		config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
		if err != nil {
			t.Fatal(err)
		}
		start := time.Now()
		_, err = kubernetes.NewForConfigOrDie(config).CoreV1().Secrets("").List(t.Context(), metav1.ListOptions{})
		if !apierrors.IsForbidden(err) {
			t.Errorf("%s listing secrets: got %v, want a refusal", user, err)
		}
		wait.Eventually(t, 10*time.Second, "the refusal in the audit log", func() error {
			got, err := own.Requests(user, start)
			if err == nil && (len(got) != 1 || got[0].Resource != "secrets" || got[0].Code != http.StatusForbidden) {
				err = fmt.Errorf("requests are %+v", got)
			}
			return err
		})
	}
}
