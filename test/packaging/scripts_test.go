package packaging_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// host is a directory that stands for a machine's root, with a systemctl and an evictd that only record their calls.
type host string

func newHost(t *testing.T) host {
	h := host(t.TempDir())
	h.write(t, "run/systemd/system/.keep", "")
	h.write(t, "etc/default/evictd", string(read(t, "systemd/evictd.default")))
	h.write(t, "etc/evictd/kubeconfig", "")
	h.write(t, "var/lib/evictd/record", "")
	h.write(t, "usr/bin/evictd", `#!/bin/sh
echo "${NODE_NAME:+NODE_NAME=$NODE_NAME }KUBECONFIG=$KUBECONFIG evictd $*" >>"$DPKG_ROOT/calls"
[ ! -e "$DPKG_ROOT/unreachable" ]`)
	h.write(t, "usr/bin/systemctl", `#!/bin/sh
[ "$2" != is-enabled ] || exec test ! -e "$DPKG_ROOT/disabled"
echo "systemctl $*" >>"$DPKG_ROOT/calls"`)
	h.write(t, "usr/bin/systemd-run", `#!/bin/sh
while [ "${1#--}" != "$1" ]; do shift; done
exec "$@"`)
	h.write(t, "calls", "")
	return h
}

func (h host) path(name string) string { return filepath.Join(string(h), name) }

func (h host) write(t *testing.T, name, content string) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(h.path(name)), 0o755))
	check(t, os.WriteFile(h.path(name), []byte(content), 0o755))
}

func TestPackageScripts(t *testing.T) {
	const (
		preset  = "systemctl preset evictd.service"
		reload  = "systemctl daemon-reload"
		restart = "systemctl restart evictd.service"
		stop    = "systemctl stop evictd.service"
		cleanup = "KUBECONFIG=/etc/evictd/kubeconfig evictd cleanup"
	)
	policy := func(answer int) map[string]string {
		return map[string]string{"usr/sbin/policy-rc.d": fmt.Sprint("#!/bin/sh\nexit ", answer)}
	}
	for name, c := range map[string]struct {
		script  string
		files   map[string]string
		without string
		calls   []string
		warns   bool
		purges  bool
	}{
		"deb install":         {script: "postinstall.sh configure", calls: []string{preset, reload, restart}},
		"rpm install":         {script: "postinstall.sh 1", calls: []string{preset, reload, restart}},
		"install in an image": {script: "postinstall.sh configure", without: "run", calls: []string{preset}},
		"install where the preset disables": {script: "postinstall.sh 1", files: map[string]string{"disabled": ""},
			calls: []string{preset, reload, "systemctl try-restart evictd.service"}},
		"install where policy forbids": {script: "postinstall.sh configure", files: policy(101), calls: []string{preset, reload}},
		"install where policy allows":  {script: "postinstall.sh configure", files: policy(104), calls: []string{preset, reload, restart}},
		"upgrade where policy forbids": {script: "postinstall.sh configure 0.0.1", files: policy(101), calls: []string{reload}},
		"removal where policy forbids": {script: "preremove.sh remove", files: policy(101), warns: true},
		"removal where policy allows":  {script: "preremove.sh remove", files: policy(0), calls: []string{stop, cleanup}},
		"deb upgrade":                  {script: "postinstall.sh configure 0.0.1", calls: []string{reload, restart}},
		"upgrade of a disabled unit": {script: "postinstall.sh 2", files: map[string]string{"disabled": ""},
			calls: []string{reload, "systemctl try-restart evictd.service"}},
		"deb upgrade keeps taints":  {script: "preremove.sh upgrade 0.2.0"},
		"rpm upgrade keeps taints":  {script: "preremove.sh 1"},
		"deb upgrade keeps records": {script: "postremove.sh upgrade 0.2.0", calls: []string{reload}},
		"rpm upgrade keeps records": {script: "postremove.sh 1", calls: []string{reload}},
		"deb removal":               {script: "preremove.sh remove", calls: []string{stop, cleanup}},
		"rpm removal":               {script: "preremove.sh 0", calls: []string{stop, cleanup}},
		"removal with no cluster":   {script: "preremove.sh remove", without: "etc/evictd", calls: []string{stop}},
		"removal with no systemd":   {script: "preremove.sh remove", without: "run", calls: []string{cleanup}},
		"removal with no defaults":  {script: "preremove.sh remove", without: "etc/default", calls: []string{stop, cleanup}},
		"removal with the cluster unreachable": {script: "preremove.sh remove", files: map[string]string{"unreachable": ""},
			calls: []string{stop, cleanup}, warns: true},
		"removal with broken defaults": {script: "preremove.sh remove", files: map[string]string{"etc/default/evictd": `EVICTD_FLAGS="`},
			calls: []string{stop}, warns: true},
		"removal with the service's flags": {script: "preremove.sh remove", files: map[string]string{"etc/other": "",
			"etc/default/evictd": `EVICTD_FLAGS="--dry-run --node-name n1 --listen :1 --namespace=ops --kubeconfig /etc/other"`},
			calls: []string{stop, "KUBECONFIG=/etc/other evictd cleanup --node-name=n1 --namespace=ops"}},
		"removal with the service's environment": {script: "preremove.sh remove", files: map[string]string{"etc/default/evictd": "NODE_NAME=n1"},
			calls: []string{stop, "NODE_NAME=n1 " + cleanup}},
		"deb removal keeps records": {script: "postremove.sh remove", calls: []string{reload}},
		"deb purge":                 {script: "postremove.sh purge", calls: []string{reload}, purges: true},
		"rpm erase":                 {script: "postremove.sh 0", calls: []string{reload}, purges: true},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHost(t)
			for name, content := range c.files {
				h.write(t, name, content)
			}
			if c.without != "" {
				check(t, os.RemoveAll(h.path(c.without)))
			}
			cmd := exec.Command("sh", strings.Fields(root+"/packaging/linux/"+c.script)...)
			cmd.Env = []string{"DPKG_ROOT=" + string(h), "PATH=" + h.path("usr/bin") + ":" + os.Getenv("PATH")}
			out, err := cmd.CombinedOutput()
			if err != nil || strings.Contains(string(out), "may remain") != c.warns {
				t.Errorf("error %v, output %q", err, out)
			}
			calls := strings.FieldsFunc(string(must(os.ReadFile(h.path("calls")))(t)), func(r rune) bool { return r == '\n' })
			if !slices.Equal(calls, c.calls) {
				t.Errorf("calls %q, want %q", calls, c.calls)
			}
			if _, err := os.Stat(h.path("var/lib/evictd/record")); (err != nil) != c.purges {
				t.Errorf("records: %v", err)
			}
		})
	}
}
