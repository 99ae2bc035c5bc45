package disk

import "time"

// timing holds the monitor's intervals and time limits. Tests shorten them.
type timing struct {
	// The sampling interval lies between these two.
	fastestSample, slowestSample time.Duration
	// hung is how long a statfs may take.
	hung time.Duration
	// stale is how long past its renewal a reading stays valid. It outlasts a
	// sample in which two other filesystems hang.
	stale time.Duration
	// relocate is how long a path is trusted to lead to the same filesystem.
	relocate time.Duration

	// ping is the interval between checks of the runtime near a threshold, and redial the first
	// one after a failure. inventory is the interval between image lists.
	ping, redial, inventory time.Duration

	// The intervals between scans that nobody asked for.
	scanBelow, scanNear, scanLimits, scanDrift, scanGrowing time.Duration
	// headStart is how long a pod is scanned alone before the next one begins.
	headStart time.Duration
	// stalled is how long a scan may go without progress and not count as hung.
	stalled time.Duration
	// patience is how long the other pods' results wait for a slow scan.
	patience time.Duration
	// runtimeLag is how old the runtime's own figure for a layer may be.
	runtimeLag time.Duration
	// scanLimit ends a scan, which a pod that keeps digging could make endless.
	scanLimit time.Duration

	// After a removal, free space is watched until it has not grown for
	// settleQuiet, and for settleLimit at most.
	settleQuiet, settleLimit time.Duration
}

var defaultTiming = timing{
	fastestSample: 100 * time.Millisecond,
	slowestSample: 2 * time.Second,
	hung:          time.Second,
	stale:         5 * time.Second,
	relocate:      time.Minute,

	ping:      10 * time.Second,
	redial:    500 * time.Millisecond,
	inventory: time.Minute,

	scanBelow:   5 * time.Second,
	scanNear:    30 * time.Second,
	scanLimits:  10 * time.Second,
	scanDrift:   2 * time.Minute,
	scanGrowing: 30 * time.Minute,
	headStart:   50 * time.Millisecond,
	stalled:     2 * time.Second,
	patience:    10 * time.Second,
	runtimeLag:  30 * time.Second,
	scanLimit:   5 * time.Minute,

	settleQuiet: 200 * time.Millisecond,
	settleLimit: 5 * time.Second,
}
