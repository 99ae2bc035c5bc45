package probe_test

import (
	"testing"
	"time"

	"github.com/evictd/evictd/test/internal/probe"
)

func TestTheStopwatchRunsFromTheFirstCrossingToTheRecoveryLevel(t *testing.T) {
	watch := probe.Stopwatch{Threshold: 100, Recovery: 300}
	// It starts low, which is no crossing, and later flickers at the threshold, which is no recovery.
	samples := []probe.Amount{50, 130, 90, 110, 80, 200, 400}
	for i, available := range samples {
		if done := watch.Add(probe.Instant(time.Duration(i+1)*time.Second), available); done != (i == len(samples)-1) {
			t.Fatalf("done is %t at sample %d", done, i)
		}
	}
	if want := 3750 * time.Millisecond; watch.Took() != want || watch.Gap != time.Second {
		t.Errorf("took %v with a gap of %v, want %v and 1s", watch.Took(), watch.Gap, want)
	}
}

func TestTheStopwatchTimesADipBetweenTwoSamples(t *testing.T) {
	watch := probe.Stopwatch{Threshold: 100, Recovery: 300}
	// The first fall is too far from the threshold to have crossed it.
	samples := []probe.Amount{400, 280, 310, 130, 100, 500}
	for i, available := range samples {
		if done := watch.Add(probe.Instant(time.Duration(i+1)*time.Second), available); done != (i == len(samples)-1) {
			t.Fatalf("done is %t at sample %d", done, i)
		}
	}
	if want := 500 * time.Millisecond; watch.Took() != want {
		t.Errorf("took %v, want %v", watch.Took(), want)
	}
}
