package dist

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
)

const generatedHeader = "# Generated from " + ChartDir + " by `go run ./packaging/cmd/dist manifests`. Do not edit.\n"

// manifests are the plain renderings of the chart.
var manifests = []struct {
	file, purpose, release string
	flags                  []string
}{
	{"evictd.yaml", "evictd as a DaemonSet that evicts.", "evictd", []string{"--no-hooks"}},
	{"dry-run.yaml", "evictd as a DaemonSet that reports what it would do.", "evictd", []string{"--no-hooks", "--set=dryRun=true"}},
	{"observe-only.yaml", "A dry run with no write access to the host.", "evictd", []string{"--no-hooks", "--set=observeOnly=true"}},
	{"cleanup.yaml", "Removes evictd's conditions, taints and Leases. Apply it after deleting the agents.", "evictd",
		[]string{"--show-only=templates/cleanup.yaml"}},
	{"host-agents.yaml", "Roles and the admission policy for agents that run under systemd.", "evictd-host",
		[]string{"--set=daemonSet.enabled=false,hostAgents.companions=true,hostAgents.primaries=true"}},
}

// helmNoise matches what differs between versions of Helm: source comments and blank lines.
var helmNoise = regexp.MustCompile(`(?m)^(# Source: .*)?\n`)

// Generated renders the checked-in files that derive from the chart, by their path in the checkout.
func Generated(ctx context.Context, root, helm string) (map[string][]byte, error) {
	files := map[string][]byte{}
	for _, m := range manifests {
		args := append([]string{"template", m.release, ChartDir, "--namespace=kube-system"}, m.flags...)
		out, err := run(ctx, root, nil, helm, args...)
		if err != nil {
			return nil, err
		}
		files["packaging/manifests/"+m.file] = fmt.Appendf(nil, "%s# %s\n%s\n",
			generatedHeader, m.purpose, bytes.TrimSpace(helmNoise.ReplaceAll(out, nil)))
	}
	alerts, err := os.ReadFile(filepath.Join(root, ChartDir, "files", "alerts.yaml"))
	if err != nil {
		return nil, err
	}
	files["packaging/prometheus/alerts.yaml"] = append([]byte(generatedHeader), alerts...)
	return files, nil
}

// WriteGenerated brings the files of Generated up to date.
func WriteGenerated(ctx context.Context, root, helm string) error {
	files, err := Generated(ctx, root, helm)
	if err != nil {
		return err
	}
	for name, data := range files {
		if err := writeFile(filepath.Join(root, name), data, 0o644); err != nil {
			return err
		}
	}
	return nil
}
