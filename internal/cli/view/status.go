package view

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/evictd/evictd/internal/api/report"
	"github.com/evictd/evictd/internal/policy/explain"
	"github.com/evictd/evictd/internal/policy/model"
	"github.com/evictd/evictd/signals"
)

const barWidth = 16

var stateColours = map[report.State]colour{
	report.OK:          green,
	report.Recovering:  yellow,
	report.BelowSoft:   yellow,
	report.BelowHard:   red,
	report.Unknown:     red,
	report.Unsupported: faint,
}

// Status shows each signal against its thresholds.
func Status(style Style, s *report.Status) string {
	p := &page{Style: style}
	p.signals(s)
	p.details(s)
	return p.String()
}

func (p *page) signals(s *report.Status) {
	source := "read from the host"
	if s.Agent != nil {
		source = fmt.Sprintf("evictd %s, %s", s.Agent.Version, s.Agent.Role)
	}
	p.say(bold, fmt.Sprintf("%s: cgroup %s, %s", s.Node, s.Cgroup, source))
	p.gap()
	var rows []row
	lastError := ""
	for i, signal := range s.Signals {
		r := signalRow(signal)
		if cause := causeOf(&signal); cause != "" && i == tellerOf(&signal, s.Signals) {
			r.notes = append(r.notes, cause)
		}
		if signal.Error != "" && signal.Error != lastError {
			r.notes = append(r.notes, signal.Error)
		}
		rows, lastError = append(rows, r), signal.Error
	}
	p.table([]column{
		{title: "SIGNAL"}, {title: "AVAILABLE", right: true}, {title: "CAPACITY", right: true, spare: 5}, {title: "IN USE (| HARD)", spare: 3},
		{title: "HARD", right: true, spare: 1}, {title: "SOFT", right: true, spare: 4}, {title: "STATE"}, {title: "TREND", spare: 2},
	}, rows)
}

func signalRow(s report.Signal) row {
	state := cell{string(s.State), stateColours[s.State]}
	if s.Available == nil {
		return row{cells: []cell{{text: string(s.Name)}, {text: "-"}, {text: "-"}, {}, {text: "-"}, {text: "-"}, state, {}}}
	}
	format := s.Name.Resource().Format
	level := func(l *report.Level) cell {
		if l == nil {
			return cell{text: "-"}
		}
		return cell{text: format(l.Value)}
	}
	r := row{cells: []cell{
		{text: string(s.Name)}, {text: format(*s.Available)}, {text: format(s.Capacity)}, {bar(s), state.colour},
		level(s.Hard), level(s.Soft), state, {text: trend(s)},
	}}
	if s.Note != "" {
		r.notes = append(r.notes, s.Note)
	}
	if s.Hold != nil {
		r.notes = append(r.notes, cmp.Or(s.Hold.Why, "Holding: "+string(s.Hold.Reason)))
	}
	return r
}

// tellerOf returns the index of the signal under which a signal's cause stands. Signals of one resource often share
// a cause: the first that is short tells it, or else the first.
func tellerOf(s *report.Signal, all []report.Signal) int {
	shares := func(other report.Signal) bool {
		return other.Name.Resource() == s.Name.Resource() && other.Cause == s.Cause
	}
	if short := slices.IndexFunc(all, func(other report.Signal) bool { return shares(other) && other.State != report.OK }); short >= 0 {
		return short
	}
	return slices.IndexFunc(all, shares)
}

// causeOf gives a signal's cause as a sentence, or "".
func causeOf(s *report.Signal) string {
	switch clause := explain.Cause(s.Cause, s.Name.Resource()); {
	case clause == "":
		return ""
	case s.Cause.Kind == model.CauseCulprit && s.State == report.OK:
		return "Would be the culprit of a shortage: " + clause + "."
	case s.Cause.Kind == model.CauseCulprit:
		return "Culprit: " + clause + "."
	default:
		return "Cause: " + clause + "."
	}
}

func bar(s report.Signal) string {
	position := func(left signals.Amount) int {
		return min(max(int(math.Round(barWidth*(1-float64(left)/float64(max(s.Capacity, 1))))), 0), barWidth)
	}
	used := position(*s.Available)
	cells := []rune(strings.Repeat("█", used) + strings.Repeat("░", barWidth-used))
	if s.Hard != nil {
		cells[min(position(s.Hard.Value), barWidth-1)] = '|'
	}
	return string(cells)
}

// trend is empty unless a threshold would be reached within a day.
func trend(s report.Signal) string {
	for _, next := range []struct {
		kind  string
		level *report.Level
	}{{"soft", s.Soft}, {"hard", s.Hard}} {
		if next.level != nil && next.level.ForecastSeconds != nil && *next.level.ForecastSeconds < report.ForecastHorizon.Seconds() {
			return fmt.Sprintf("-%s/s, %s in %v", s.Name.Resource().Format(signals.Amount(max(s.Fall, 1))), next.kind,
				time.Duration(*next.level.ForecastSeconds)*time.Second)
		}
	}
	return ""
}

func (p *page) details(s *report.Status) {
	p.gap()
	if m, format := s.Memory, signals.Memory.Format; m != nil {
		p.say(plain, fmt.Sprintf("Memory: %s accounting. Guarded %s, the kubelet's formula %s, MemAvailable %s.",
			m.Accounting, format(m.Guarded), format(m.Kubelet), format(m.MemAvailable)))
		if m.SwapTotal > 0 {
			p.say(plain, fmt.Sprintf("Swap: %s free of %s.", format(m.SwapFree), format(m.SwapTotal)))
		} else {
			p.say(plain, "Swap: none.")
		}
	}
	if a := s.Agent; a != nil {
		p.agent(a)
	}
	p.warnings(s.Warnings)
}

func (p *page) agent(a *report.Agent) {
	live := []string{fmt.Sprintf("a poll every %v", time.Duration(a.PollSeconds*1000)*time.Millisecond)}
	for _, w := range a.Wakeups {
		if w.Live {
			live = append(live, string(w.Source))
		}
	}
	p.say(plain, "Woken by: "+strings.Join(live, ", ")+".")
	if a.Heartbeats != nil {
		p.say(plain, a.Heartbeats.String())
	}
	for _, restraint := range []struct {
		holds bool
		text  string
	}{
		{a.DryRun, "This is a dry run: nothing is evicted."},
		{a.Paused, "The Node is annotated evictd/pause: nothing is evicted."},
		{a.Standby != "", "The agent stands by, since " + a.Standby + "."},
		{a.Pods == nil, "The agent has no list of the node's pods: nothing is evicted."},
	} {
		if restraint.holds {
			p.say(yellow, restraint.text)
		}
	}
}

func (p *page) warnings(warnings []string) {
	for _, warning := range warnings {
		p.say(yellow, "Warning: "+warning)
	}
}
