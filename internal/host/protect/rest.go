package protect

import (
	"runtime"
	"time"
)

// restAfter is how long a node must be calm, so that the agent does not switch back and forth.
const restAfter = 5 * time.Second

// Rest keeps the agent to one CPU while the node is calm. With more, the Go runtime rouses
// a second thread at each wake-up, to look for work. One goroutine uses a Rest, whose zero
// value is ready.
type Rest struct{ calmSince time.Time }

// Follow takes whether the node is calm now.
func (r *Rest) Follow(calm bool) {
	switch {
	case !calm:
		runtime.GOMAXPROCS(procs)
		*r = Rest{}
	case r.calmSince.IsZero():
		r.calmSince = time.Now()
	case time.Since(r.calmSince) >= restAfter:
		runtime.GOMAXPROCS(1)
	}
}
