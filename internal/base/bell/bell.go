// Package bell lets one goroutine wake another without ever waiting for it.
package bell

import (
	"context"
	"sync"
	"time"
)

// Bell remembers one ring. Receiving from it takes that ring.
type Bell chan struct{}

// New returns a bell that has not rung.
func New() Bell { return make(Bell, 1) }

// Ring never blocks. Rings that come before the listener is back count as one.
func (b Bell) Ring() {
	select {
	case b <- struct{}{}:
	default:
	}
}

// Wait returns after a ring, or reports false once ctx has ended.
func (b Bell) Wait(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return false
	case <-b:
		return true
	}
}

// Sleep returns after the time, or reports false once ctx has ended.
func Sleep(ctx context.Context, pause time.Duration) bool { return Bell(nil).Sleep(ctx, pause) }

// Sleep returns after a ring or the time, or reports false once ctx has ended.
func (b Bell) Sleep(ctx context.Context, limit time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-b:
	case <-time.After(limit):
	}
	return ctx.Err() == nil
}

// Next returns the time until the clock's next multiple of a period. Jobs that sleep for
// that wake together, which costs an idle agent less than waking for each.
func Next(period time.Duration) time.Duration {
	return period - time.Duration(time.Now().UnixNano())%period
}

// Await waits for a group, but for no longer than a time.
func Await(group *sync.WaitGroup, limit time.Duration) {
	done := New()
	go func() { group.Wait(); done.Ring() }()
	done.Sleep(context.Background(), limit)
}
