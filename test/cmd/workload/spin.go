package main

import (
	"flag"
	"runtime"
)

// spin keeps every CPU busy.
func spin(*flag.FlagSet) work {
	return func(settled func()) error {
		runtime.GOMAXPROCS(runtime.NumCPU() + 1)
		settled()
		for range runtime.NumCPU() {
			go func() {
				for { //nolint:staticcheck,revive // spinning is the point
				}
			}()
		}
		return nil
	}
}
