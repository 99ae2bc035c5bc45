package lab

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"slices"
	"sync/atomic"
)

// T is the part of testing.TB that the lab needs. Run provides one outside tests.
type T interface {
	Helper()
	Context() context.Context
	Cleanup(func())
	Failed() bool
	Logf(format string, args ...any)
	Fatalf(format string, args ...any)
}

// Run calls body as the testing package would, and returns an exit status once its cleanups have run.
func Run(body func(t T)) int {
	ctx, cancel := context.WithCancel(context.Background())
	s := &script{ctx: ctx}
	isolate(func() { body(s) })
	cancel()
	for _, cleanup := range slices.Backward(s.cleanups) {
		isolate(cleanup)
	}
	if s.Failed() {
		return 1
	}
	return 0
}

// isolate runs f on a goroutine of its own, which Fatalf may end.
func isolate(f func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		f()
	}()
	<-done
}

type script struct {
	ctx      context.Context
	cleanups []func()
	failed   atomic.Bool
}

func (s *script) Helper()                  {}
func (s *script) Context() context.Context { return s.ctx }
func (s *script) Cleanup(f func())         { s.cleanups = append(s.cleanups, f) }
func (s *script) Failed() bool             { return s.failed.Load() }

func (s *script) Logf(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }

func (s *script) Fatalf(format string, args ...any) {
	s.Logf(format, args...)
	s.failed.Store(true)
	runtime.Goexit()
}

// lasting returns a context that still works in a cleanup, by when t's own is cancelled.
func lasting(t T) context.Context { return context.WithoutCancel(t.Context()) }

// inCleanup adapts t for use in a cleanup.
type inCleanup struct{ T }

func (t inCleanup) Context() context.Context { return lasting(t.T) }

func must(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("lab: %v", err)
	}
}
