//go:build lab

package e2e_test

import (
	"testing"

	"github.com/evictd/evictd/test/internal/lab"
)

// testKernelPatching checks the lab itself: a busy node goes on when its kernel patches its own code, which can leave
// the emulator stuck. With no other cgroup frozen, each freeze and each thaw is such a patch.
func testKernelPatching(t *testing.T, l *lab.Lab) {
	state := l.Run(t, `cd /sys/fs/cgroup/freezer/lab
		while :; do /bin/true; read -t 0.001 <> <(:); done >/dev/null 2>&1 &
		while :; do read -t 0.0005 <> <(:); done >/dev/null 2>&1 &
		for _ in {1..500}; do echo THAWED >freezer.state; echo FROZEN >freezer.state; done
		kill $(jobs -p); cat freezer.state`)
	if state != "FROZEN" {
		t.Errorf("the cgroup is %s, want FROZEN", state)
	}
}
