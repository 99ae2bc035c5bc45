package controlplane

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"strings"

	"github.com/evictd/evictd/test/internal/tools"
)

// Kubectl runs kubectl as the administrator, and returns its standard output.
func (c *ControlPlane) Kubectl(ctx context.Context, args ...string) (string, error) {
	return c.kubectl(ctx, nil, args...)
}

// Apply creates or updates the objects in a YAML stream.
func (c *ControlPlane) Apply(ctx context.Context, manifests []byte) error {
	_, err := c.kubectl(ctx, manifests, "apply", "--server-side", "--force-conflicts", "--filename=-")
	return err
}

// Delete removes those objects of a YAML stream that exist, and waits until they and their dependents are gone.
func (c *ControlPlane) Delete(ctx context.Context, manifests []byte) error {
	_, err := c.kubectl(ctx, manifests, "delete", "--ignore-not-found", "--cascade=foreground", "--filename=-")
	return err
}

func (c *ControlPlane) kubectl(ctx context.Context, stdin []byte, args ...string) (string, error) {
	path, err := tools.Find(ctx, tools.Kubectl)
	if err != nil {
		return "", err
	}
	common := []string{"--kubeconfig=" + c.Kubeconfig, "--cache-dir=" + c.path("kubectl")}
	cmd := exec.CommandContext(ctx, path, append(common, args...)...)
	var stderr bytes.Buffer
	cmd.Stdin, cmd.Stderr = bytes.NewReader(stdin), &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("kubectl %s: %w: %s", strings.Join(args, " "), err, stderr.String())
	}
	return string(out), err
}
