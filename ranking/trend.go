package ranking

import (
	"math"
	"time"
)

// trendScales are the spacings at which a Trend looks for growth. The short ones
// see a fast leak within a second. The long ones see through a leak's pauses,
// and bound how long one that has stopped still counts.
var trendScales = [...]time.Duration{100 * time.Millisecond, 500 * time.Millisecond, 2 * time.Second, 8 * time.Second}

const (
	// trendSpans is how many spans in a row must all rise. One jump can fall
	// across two of them, but not three.
	trendSpans = 3
	// recoveryPeriod is how long a climb back after a collapse is not growth.
	recoveryPeriod = time.Minute
)

type sample struct {
	at    time.Duration // since the first sample
	usage Amount
}

// Trend estimates sustained growth from samples of usage, in fixed memory.
// One spike, one step, and the climb back to the old level after a container's
// restart are not growth. The zero Trend is ready to use.
type Trend struct {
	start  time.Time
	newest sample
	// kept holds, for each scale, samples at least that far apart, newest first.
	kept  [len(trendScales)][trendSpans + 1]sample
	count [len(trendScales)]int
	// former is the level before the last collapse, and when that happened.
	former sample
}

// Add records a sample. One that is no later than the last is ignored.
func (t *Trend) Add(at time.Time, usage Amount) {
	if t.count[0] == 0 {
		t.start = at
	}
	s := sample{at: at.Sub(t.start), usage: usage}
	if t.count[0] > 0 && s.at <= t.newest.at {
		return
	}
	if level := t.steadyLevel(); usage < level/2 {
		t.former = sample{at: s.at, usage: max(level, t.floor(s.at))}
	}
	t.newest = s
	for i, scale := range trendScales {
		if t.count[i] == 0 || s.at-t.kept[i][0].at >= scale {
			copy(t.kept[i][1:], t.kept[i][:])
			t.kept[i][0] = s
			t.count[i] = min(t.count[i]+1, len(t.kept[i]))
		}
	}
}

// steadyLevel is the least that was used over the longest scale, so neither a
// spike nor the top of a leak passes for the level to which a pod may return.
// It leaves out the newest sample, since a collapse can take several.
func (t *Trend) steadyLevel() Amount {
	last := len(trendScales) - 1
	level := t.kept[last][0].usage
	for _, s := range t.kept[last][:t.count[last]] {
		level = min(level, s.usage)
	}
	return level
}

// floor returns the level below which a rise at that time is only a recovery.
func (t *Trend) floor(at time.Duration) Amount {
	if at-t.former.at < recoveryPeriod {
		return t.former.usage
	}
	return 0
}

// Rate returns the growth, which is never negative.
func (t *Trend) Rate() Rate {
	var rate Rate
	for i, scale := range trendScales {
		kept := t.kept[i][:t.count[i]]
		if len(kept) > 0 && t.newest.at-kept[0].at < scale {
			kept = kept[1:]
		}
		if len(kept) >= trendSpans {
			rate = max(rate, t.slowestRise(kept[:trendSpans]))
		}
	}
	return rate
}

func (t *Trend) slowestRise(earlier []sample) Rate {
	later, slowest := t.newest, Rate(math.Inf(1))
	for _, s := range earlier {
		rise := max(later.usage, t.floor(later.at)) - max(s.usage, t.floor(s.at))
		slowest = min(slowest, Rate(rise)/Rate((later.at-s.at).Seconds()))
		later = s
	}
	return slowest
}
