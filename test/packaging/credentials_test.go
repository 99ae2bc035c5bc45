package packaging_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evictd/evictd/test/internal/tools"
)

func TestHostKubeconfig(t *testing.T) {
	const script = root + "/packaging/host-kubeconfig.sh"
	cluster := must(startCluster())(t)
	// The control plane's own controller manager has no signing key.
	signer := exec.CommandContext(t.Context(), tools.Path(t, tools.ControllerManager), "--controllers=csrsigning",
		"--kubeconfig="+cluster.Kubeconfig, "--secure-port=0", "--leader-elect=false",
		"--cluster-signing-cert-file="+filepath.Join(cluster.Dir, "ca.crt"), "--cluster-signing-key-file="+filepath.Join(cluster.Dir, "ca.key"))
	signer.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	check(t, signer.Start())
	t.Cleanup(func() { _ = signer.Wait() })
	t.Setenv("KUBECONFIG", cluster.Kubeconfig)
	t.Setenv("PATH", filepath.Dir(tools.Path(t, tools.Kubectl))+":"+os.Getenv("PATH"))

	file := filepath.Join(t.TempDir(), "kubeconfig")
	check(t, os.WriteFile(file, []byte(output(t, script, "worker-1", "companions")), 0o600))
	user := must(connect(t, file).AuthenticationV1().SelfSubjectReviews().Create(t.Context(),
		&authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{}))(t).Status.UserInfo
	if user.Username != "evictd:node:worker-1" || !slices.Equal(user.Groups, []string{"evictd:companions", "system:authenticated"}) {
		t.Errorf("the API server sees %+v", user)
	}
	if left := must(cluster.Kubectl(t.Context(), "get", "csr", "-o", "name"))(t); left != "" {
		t.Errorf("left behind: %s", left)
	}

	for _, args := range [][]string{{"worker-1"}, {"worker-1", "admins"}, {"a/O=b", "primaries"}, {strings.Repeat("a", 53), "primaries"}} {
		cmd := exec.Command(script, args...)
		if out, _ := cmd.Output(); cmd.ProcessState.ExitCode() != 2 || len(out) > 0 {
			t.Errorf("%q: %v, output %q", args, cmd.ProcessState, out)
		}
	}
}
