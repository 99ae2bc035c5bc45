//go:build lab

// Package e2e_test tests evictd on a real node. A boot is dear, so each top-level test boots one lab and runs its
// cases there as subtests, each with a namespace of its own:
//
//	func TestCgroupV1(t *testing.T) {
//		l := lab.Boot(t, lab.Options{Cgroup: lab.CgroupV1})
//		run(t, l, "hard memory line", testHardMemoryLine)
//	}
package e2e_test

import (
	"testing"

	"github.com/evictd/evictd/test/internal/lab"
	"github.com/evictd/evictd/test/internal/tools"
)

func TestMain(m *testing.M) {
	// Nothing can be fetched after this, so it names every program that a test runs.
	lab.Enter(tools.Helm, tools.Prometheus, tools.Promtool)
	m.Run()
}

// run runs one case on a booted lab.
func run(t *testing.T, l *lab.Lab, name string, test func(*testing.T, *lab.Lab, *lab.Namespace)) {
	t.Helper()
	t.Run(name, func(t *testing.T) { test(t, l, l.Namespace(t)) })
}
