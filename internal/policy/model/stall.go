package model

import (
	"time"

	"github.com/evictd/evictd/signals"
)

// StallWindow is what the kernel counted, in about a second, of waits for memory.
type StallWindow struct {
	Length time.Duration `json:"length"`
	// Stalled is the part of Length in which all tasks waited.
	Stalled time.Duration `json:"stalled"`
	// Reclaim is by how much the counters rose.
	Reclaim signals.Reclaim `json:"reclaim"`
}
