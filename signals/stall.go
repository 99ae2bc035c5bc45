//go:build linux

package signals

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
)

// MemoryStall reads the total time since boot for which every runnable task was
// waiting for memory (PSI "full"). It is ErrUnsupported on a kernel without PSI.
//
// One pod that thrashes inside its own limit raises it too: see Reclaim.
func (h *Host) MemoryStall() (time.Duration, error) {
	proc, err := procfs.NewFS(h.Path("proc"))
	if err != nil {
		return 0, err
	}
	psi, err := proc.PSIStatsForResource("memory")
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.EOPNOTSUPP) {
		return 0, fmt.Errorf("pressure stall information: %w", ErrUnsupported)
	}
	if err != nil {
		return 0, err
	}
	if psi.Full == nil {
		return 0, fmt.Errorf("%s has no full line", h.Path("proc/pressure/memory"))
	}
	if psi.Full.Total > math.MaxInt64/uint64(time.Microsecond) {
		return 0, fmt.Errorf("%w: a stall of %d µs", ErrImpossible, psi.Full.Total)
	}
	return time.Duration(psi.Full.Total) * time.Microsecond, nil
}

// Reclaim reads /proc/vmstat.
func (h *Host) Reclaim() (Reclaim, error) {
	c, err := readCounters(h.Path("proc/vmstat"))
	return Reclaim{
		NodeScans: c.sum("pgscan_kswapd", "pgscan_direct"),
		AllScans:  c.sum("pgscan_anon", "pgscan_file"),
		Refaults:  c.sum("workingset_refault", "workingset_refault_file", "workingset_refault_anon"),
		OOMKills:  c.sum("oom_kill"),
	}, err
}
