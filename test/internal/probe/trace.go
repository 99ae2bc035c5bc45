package probe

import "time"

// Instant is a reading of the node's CLOCK_MONOTONIC, the clock of the journal's monotonic timestamps.
type Instant time.Duration

// Sub returns the time from earlier to i.
func (i Instant) Sub(earlier Instant) time.Duration { return time.Duration(i - earlier) }

// Episode is one stay below a line. Recovered is zero if it had not ended.
type Episode struct{ Crossed, Recovered Instant }

// Trace sums up the samples of one gauge.
type Trace struct {
	Line, First, Last, Minimum Amount
	Samples                    int
	Episodes                   []Episode
}

func (t *Trace) add(at Instant, available Amount) {
	if t.Samples == 0 {
		t.First, t.Minimum = available, available
	}
	t.Samples++
	t.Last, t.Minimum = available, min(t.Minimum, available)
	switch below := t.Line > 0 && available < t.Line; {
	case below && !t.Below():
		t.Episodes = append(t.Episodes, Episode{Crossed: at})
	case !below && t.Below():
		t.Episodes[len(t.Episodes)-1].Recovered = at
	}
}

// Below reports whether the last sample was below the line.
func (t *Trace) Below() bool {
	return len(t.Episodes) > 0 && t.Episodes[len(t.Episodes)-1].Recovered == 0
}

// Recovery returns the time from the first crossing to the last recovery, so that a flicker at the line does not
// pass for a recovery. It reports false if the line was never crossed, or the gauge is still below it.
func (t *Trace) Recovery() (time.Duration, bool) {
	if len(t.Episodes) == 0 || t.Below() {
		return 0, false
	}
	return t.Episodes[len(t.Episodes)-1].Recovered.Sub(t.Episodes[0].Crossed), true
}
