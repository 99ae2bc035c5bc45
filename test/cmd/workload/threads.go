package main

import (
	"flag"
	"math"
	"runtime"
	"runtime/debug"

	"github.com/evictd/evictd/test/internal/probe"
)

// threads takes PIDs without forking. The Go runtime aborts if the kernel refuses a thread, so give it a bound.
func threads(flags *flag.FlagSet) work {
	grow := growthFlags(flags)
	return func(settled func()) error {
		debug.SetMaxThreads(math.MaxInt32)
		locked := make(chan struct{})
		err := grow.run(1, probe.FreePIDs, func(probe.Amount) error {
			go func() {
				runtime.LockOSThread()
				locked <- struct{}{}
				select {}
			}()
			<-locked
			return nil
		})
		if err == nil {
			settled()
		}
		return err
	}
}
