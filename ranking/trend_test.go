package ranking_test

import (
	"math"
	"testing"
	"time"

	"github.com/evictd/evictd/ranking"
)

var spacings = []time.Duration{10 * time.Millisecond, 100 * time.Millisecond, time.Second}

// follow samples usage, a function of seconds, and calls check with each rate.
func follow(spacing time.Duration, usage func(float64) float64, check func(seconds float64, rate ranking.Rate)) {
	var trend ranking.Trend
	for at := time.Duration(0); at <= 150*time.Second; at += spacing {
		trend.Add(time.Unix(0, 0).Add(at), ranking.Amount(1e6*usage(at.Seconds())))
		check(at.Seconds(), trend.Rate()/1e6)
	}
}

// through joins points, given as second, usage, second, usage, with straight lines.
func through(points ...float64) func(float64) float64 {
	return func(s float64) float64 {
		for i := 2; i < len(points); i += 2 {
			if s < points[i] {
				return points[i-1] + (points[i+1]-points[i-1])*(s-points[i-2])/(points[i]-points[i-2])
			}
		}
		return points[len(points)-1]
	}
}

func TestWhatIsNotGrowth(t *testing.T) {
	for name, usage := range map[string]func(float64) float64{
		"steady":                               through(0, 1000),
		"falling":                              through(0, 1000, 100, 600),
		"a spike":                              through(0, 1000, 40, 1000, 40, 5000, 42, 5000, 42, 1000),
		"a step":                               through(0, 1000, 40, 1000, 40.08, 5000),
		"a restart":                            through(0, 1000, 40, 1000, 40, 0, 70, 1000),
		"a restart that is slow to let go":     through(0, 1000, 40, 1000, 44, 0, 70, 1000),
		"a restart that lets go in two parts":  through(0, 1000, 40, 1000, 40, 400, 50, 400, 50, 0, 70, 1000),
		"a restart that ends a little higher":  through(0, 1000, 40, 1000, 40, 0, 70, 1000, 70, 1001),
		"a restart that takes nearly a minute": through(0, 1000, 40, 1000, 40, 0, 99, 1000),
	} {
		for _, spacing := range spacings {
			highest, when := ranking.Rate(0), 0.0
			follow(spacing, usage, func(s float64, rate ranking.Rate) {
				if math.Abs(float64(rate)) > float64(highest) {
					highest, when = rate, s
				}
			})
			if highest != 0 {
				t.Errorf("%s, sampled every %v: a rate of %v at %vs", name, spacing, highest, when)
			}
		}
	}
}

func TestWhatIsGrowth(t *testing.T) {
	for _, c := range []struct {
		name      string
		usage     func(float64) float64
		from, to  float64
		low, high ranking.Rate
	}{
		{"a leak", through(0, 0, 200, 20000), 3, 150, 99.9, 100.1},
		{"a leak that begins late", through(0, 1000, 40, 1000, 200, 17000), 43, 150, 99.9, 100.1},
		{"a leak in bursts", func(s float64) float64 { return 500 * math.Floor(s/5) }, 32, 150, 30, 200},
		{"a leak with a spike", through(0, 0, 40, 4000, 40, 90000, 41, 90000, 41, 4100, 200, 20000), 3, 150, 0, 100.1},
		{"a leak past the level before a restart", through(0, 1000, 40, 1000, 40, 0, 200, 16000), 53, 150, 99.9, 100.1},
		{"a climb that outlasts the recovery", through(0, 90000, 40, 90000, 40, 0, 200, 16000), 112, 150, 99.9, 100.1},
		{"a leak that has stopped", through(0, 0, 40, 4000), 56, 150, 0, 0},
	} {
		for _, spacing := range spacings {
			failed := false
			follow(spacing, c.usage, func(s float64, rate ranking.Rate) {
				if s >= c.from && s <= c.to && (rate < c.low || rate > c.high) && !failed {
					failed = true
					t.Errorf("%s, sampled every %v: a rate of %v at %vs, want %v to %v", c.name, spacing, rate, s, c.low, c.high)
				}
			})
		}
	}
}

func TestTrendIgnoresSamplesOutOfOrder(t *testing.T) {
	var trend ranking.Trend
	for second := range int64(5) {
		trend.Add(time.Unix(second, 0), ranking.Amount(1000+10*second))
	}
	trend.Add(time.Unix(4, 0), 9999)
	trend.Add(time.Unix(2, 0), 0)
	if got := trend.Rate(); got != 10 {
		t.Errorf("got a rate of %v, want 10", got)
	}
}
