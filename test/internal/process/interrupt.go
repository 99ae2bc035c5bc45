package process

import (
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"
)

var interrupt struct {
	once     sync.Once
	mu       sync.Mutex
	cleanups []*func()
}

// OnInterrupt arranges for cleanup to run on SIGINT, SIGTERM or SIGHUP, latest first, after which the process exits.
// A cleanup must not call OnInterrupt or a forget function.
func OnInterrupt(cleanup func()) (forget func()) {
	interrupt.once.Do(func() {
		signals := make(chan os.Signal, 1)
		signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
		go func() {
			<-signals
			// The lock is never released: whoever starts or stops something from now on waits for the exit.
			interrupt.mu.Lock()
			for _, cleanup := range slices.Backward(interrupt.cleanups) {
				(*cleanup)()
			}
			os.Exit(130)
		}()
	})
	interrupt.mu.Lock()
	defer interrupt.mu.Unlock()
	interrupt.cleanups = append(interrupt.cleanups, &cleanup)
	return func() {
		interrupt.mu.Lock()
		defer interrupt.mu.Unlock()
		interrupt.cleanups = slices.DeleteFunc(interrupt.cleanups, func(other *func()) bool { return other == &cleanup })
	}
}
