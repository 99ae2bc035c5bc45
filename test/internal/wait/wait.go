// Package wait polls for conditions. A check returns nil when its condition holds, and otherwise an error that says
// what it saw, which becomes the failure message.
package wait

import (
	"context"
	"errors"
	"fmt"
	"time"
)

const interval = 100 * time.Millisecond

// T is the part of testing.TB that waiting needs.
type T interface {
	Helper()
	Context() context.Context
	Fatalf(format string, args ...any)
}

type finalError struct{ error }

func (e finalError) Unwrap() error { return e.error }

// Final marks a check's error as one that more waiting will not cure.
func Final(err error) error { return finalError{err} }

// Until polls until check returns nil, and returns its last error if that takes longer than timeout.
func Until(ctx context.Context, timeout time.Duration, check func() error) error {
	deadline := time.Now().Add(timeout)
	for {
		err := check()
		if err == nil || errors.As(err, new(finalError)) {
			return err
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("after %v: %w", timeout, err)
		}
		select {
		case <-ctx.Done():
			return errors.Join(ctx.Err(), err)
		case <-time.After(interval):
		}
	}
}

// Eventually fails the test unless check returns nil within timeout.
func Eventually(t T, timeout time.Duration, what string, check func() error) {
	t.Helper()
	if err := Until(t.Context(), timeout, check); err != nil {
		t.Fatalf("waiting for %s: %v", what, err)
	}
}

// Consistently fails the test if check returns an error at any time during period.
func Consistently(t T, period time.Duration, what string, check func() error) {
	t.Helper()
	for start := time.Now(); ; time.Sleep(interval) {
		elapsed := time.Since(start)
		if err := check(); err != nil {
			t.Fatalf("%s held for only %v of %v: %v", what, elapsed.Round(time.Millisecond), period, err)
		}
		if elapsed >= period {
			return
		}
	}
}
