package main

import (
	"errors"
	"flag"
	"syscall"
	"time"

	"github.com/evictd/evictd/test/internal/probe"
)

// growth says how far and how fast a mode takes a resource. With no bound, it goes on until none is left.
type growth struct{ size, until, rate *probe.Amount }

func growthFlags(flags *flag.FlagSet) growth {
	return growth{
		size:  amountFlag(flags, "size", 0, "stop after taking this much"),
		until: amountFlag(flags, "until-available", 0, "stop once the node has less than this left"),
		rate:  amountFlag(flags, "rate", 0, "take this much a second (default: as fast as possible)"),
	}
}

// run calls take with at most step at a time. Running out is a way to finish, and not an error.
func (g growth) run(step probe.Amount, available probe.Gauge, take func(probe.Amount) error) error {
	start := time.Now()
	for taken, nextLook := probe.Amount(0), probe.Amount(0); *g.size == 0 || taken < *g.size; taken += step {
		// Looking is slow, so it is done halfway to the goal each time.
		if *g.until > 0 && taken >= nextLook {
			left, err := available()
			if err != nil || left < *g.until {
				return err
			}
			nextLook = taken + (left-*g.until)/2
		}
		if *g.size > 0 {
			step = min(step, *g.size-taken)
		}
		if *g.rate > 0 {
			due := time.Duration(float64(taken) / float64(*g.rate) * float64(time.Second))
			time.Sleep(due - time.Since(start))
		}
		if err := take(step); errors.Is(err, syscall.ENOSPC) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return nil
}

func amountFlag(flags *flag.FlagSet, name string, value probe.Amount, usage string) *probe.Amount {
	flags.Var(&value, name, usage)
	return &value
}
