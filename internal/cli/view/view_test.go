package view

import (
	"bytes"
	"context"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode"

	"github.com/evictd/evictd/internal/api/report"
	"github.com/evictd/evictd/internal/policy/explain"
	"github.com/evictd/evictd/internal/policy/model"
	"github.com/evictd/evictd/internal/policy/wire"
	"github.com/evictd/evictd/signals"
)

const hostile = "evil\x1b[2J\r\n\u202e"

var memory = report.Signal{
	Name: signals.MemoryAvailable, State: report.OK, Available: new(signals.GiB), Capacity: 4 * signals.GiB, Fall: 10 << 20,
	Hard: &report.Level{Value: 256 * signals.MiB, ForecastSeconds: new(76.8)}, Hold: &model.Hold{Why: hostile},
}

type source struct{}

func (source) Status(context.Context) (*report.Status, error) {
	unknown := report.Signal{Name: signals.ContainerFSInodesFree, State: report.Unknown, Error: hostile}
	return &report.Status{Node: "worker", Signals: []report.Signal{memory, unknown}, Warnings: []string{strings.Repeat("long ", 40)}}, nil
}

func (source) Explain(context.Context, report.Query) (*report.Explanation, error) {
	return &report.Explanation{Signals: []report.Choice{{Signal: memory, Pods: []report.Pod{
		{Namespace: "shop", Name: "cart", Verdict: explain.VerdictNext, Costs: []string{hostile}},
		{Namespace: "shop", Name: hostile + strings.Repeat("x", 200), Verdict: explain.VerdictSpared},
	}}}}, nil
}

func TestEveryWidthFitsAndTextStaysText(t *testing.T) {
	status, _ := source{}.Status(t.Context())
	explanation, _ := source{}.Explain(t.Context(), report.Query{})
	pod := model.PodRef{Namespace: "shop", Name: hostile}
	evictions := []report.Eviction{
		{Pod: pod, Message: hostile},
		{Pod: pod, Node: hostile, Advice: []string{hostile}, Evidence: &model.Evidence{
			Container: hostile, Cause: model.Cause{Kind: model.CauseOutside, Consumer: model.Consumer{Kind: model.ProcessConsumer, Name: hostile}},
		}},
	}
	why := &report.Why{
		Subject:   report.Workload{Name: hostile},
		Evictions: evictions,
		Events:    []report.Event{{Message: hostile}},
		Unseen:    []string{hostile},
	}
	nodes := &report.Nodes{Nodes: []report.Node{{Name: hostile, Agent: report.AgentDown}, {Summary: &wire.Summary{
		Agent: hostile, Pressures: []wire.Pressure{{Pressure: hostile, State: model.EvictionsHeld, Hold: hostile}},
	}}}}
	history := &report.History{
		Workloads: []report.Toll{{Workload: why.Subject, Latest: evictions[1]}}, Gaps: []report.Gap{{Reason: hostile}},
		Findings:  []report.Finding{{Workload: why.Subject, Container: hostile, Kind: hostile, Latest: report.Sighting{Detail: hostile}}},
		Incidents: []report.Incident{{Node: hostile, Holds: []model.Hold{{Why: hostile}}}},
	}
	colours := regexp.MustCompile("\x1b\\[\\d+m")
	for columns := 20; columns <= 140; columns++ {
		style := Style{Width: columns, Colour: columns%2 == 0}
		text := Status(style, status) + Explanation(style, explanation) + Why(style, why) + Nodes(style, nodes) + History(style, history)
		if colours.MatchString(text) != style.Colour {
			t.Fatalf("%+v:\n%q", style, text)
		}
		for line := range strings.SplitSeq(colours.ReplaceAllString(text, ""), "\n") {
			if width(line) > columns || strings.ContainsFunc(line, func(r rune) bool { return !unicode.IsGraphic(r) }) {
				t.Fatalf("%+v: %q", style, line)
			}
		}
	}
}

func TestAHoldWithNoPressureIsHypothetical(t *testing.T) {
	for state, want := range map[report.State]string{
		report.OK:        "To free 157 PIDs: nobody.\nIf a threshold were met, evictd would report: Holding.\n",
		report.BelowHard: "To free 157 PIDs: nobody.\nHolding.\n",
	} {
		pids := report.Signal{Name: signals.PIDAvailable, State: state, Available: new(signals.Amount(900)), Hold: &model.Hold{Why: "Holding."}}
		if got := Explanation(Style{}, &report.Explanation{Signals: []report.Choice{{Signal: pids, Need: 157}}}); !strings.HasSuffix(got, want) {
			t.Errorf("%s: got %q, want it to end in %q", state, got, want)
		}
	}
}

func TestWatchIntoAPipe(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 2500*time.Millisecond)
		defer cancel()
		var out bytes.Buffer
		if err := Watch(ctx, &out, source{}); err != nil {
			t.Fatal(err)
		}
		text := out.String()
		if strings.Count(text, "-10Mi/s, hard in 1m16s") != 3 || !strings.Contains(text, "Next to go for memory.available: shop/cart.") ||
			strings.Contains(text, "\x1b") {
			t.Errorf("got:\n%s", text)
		}
	})
}

func TestAPodIsCalledTheCulpritOnlyOfAShortage(t *testing.T) {
	signal := memory
	signal.Cause = model.Cause{
		Kind:  model.CauseCulprit,
		Pod:   model.PodRef{Namespace: "logs", Name: "shipper"},
		Share: 96,
		Rise:  model.Rise{Amount: 3 * signals.GiB, Over: time.Minute},
	}
	for state, title := range map[report.State]string{report.OK: "Would be the culprit of a shortage", report.BelowSoft: "Culprit"} {
		healthy := signal
		healthy.State, signal.State = report.OK, state
		for _, text := range []string{
			Status(Style{}, &report.Status{Signals: []report.Signal{healthy, signal, signal}}),
			Explanation(Style{}, &report.Explanation{Signals: []report.Choice{{Signal: signal}}}),
		} {
			if !strings.Contains(text, title+": logs/shipper rose by 3Gi in 1m0s.") || strings.Count(text, "logs/shipper") != 1 {
				t.Errorf("%s: got:\n%s", state, text)
			}
		}
	}
}

func TestAnUnmeasuredPodIsNotShownAsEmpty(t *testing.T) {
	text := Explanation(Style{}, &report.Explanation{Signals: []report.Choice{{Signal: memory, Pods: []report.Pod{
		{Name: "a", Unmeasured: "no access"}, {Name: "b", Unmeasured: "still counting", Usage: signals.GiB, Verdict: explain.VerdictTerminating},
	}}}})
	if !regexp.MustCompile(`(?s)/a .* unknown .*/b .* >1Gi .* terminating`).MatchString(text) {
		t.Errorf("got:\n%s", text)
	}
}
