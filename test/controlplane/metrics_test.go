package controlplane_test

import (
	"os"
	"regexp"
	"slices"
	"testing"
)

func TestTheManualHasEachMetric(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	n.start(usual)
	served, err := n.agent.Get("/metrics")
	check(t, err)
	manual, err := os.ReadFile("../../docs/metrics.md")
	check(t, err)
	names := func(text []byte, pattern string) (names []string) {
		for _, match := range regexp.MustCompile(pattern).FindAllSubmatch(text, -1) {
			names = append(names, string(match[1]))
		}
		slices.Sort(names)
		return names
	}
	if got, want := names(served, `# TYPE (evictd_\w+)`), names(manual, "`(evictd_\\w+)`"); !slices.Equal(got, want) {
		t.Errorf("the agent serves\n%q, and the manual has\n%q", got, want)
	}
}
