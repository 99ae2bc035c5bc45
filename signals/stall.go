package signals

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"strings"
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

// Reclaim holds the kernel's counts, since boot, of its efforts to find memory.
type Reclaim struct {
	// NodeScans is the pages scanned because the node was short.
	NodeScans Amount
	// AllScans adds those scanned because a cgroup was at its limit. Before
	// Linux 5.8 it is zero.
	AllScans Amount
	// Refaults is the pages that were read back soon after they were dropped.
	Refaults Amount
	// OOMKills is the processes killed, for the node or for a cgroup's limit.
	OOMKills Amount
}

// Reclaim reads /proc/vmstat.
func (h *Host) Reclaim() (Reclaim, error) {
	path := h.Path("proc/vmstat")
	data, err := os.ReadFile(path)
	if err != nil {
		return Reclaim{}, err
	}
	var r Reclaim
	for line := range strings.Lines(string(data)) {
		key, value, _ := strings.Cut(line, " ")
		var sum *Amount
		switch key {
		case "pgscan_kswapd", "pgscan_direct":
			sum = &r.NodeScans
		case "pgscan_anon", "pgscan_file":
			sum = &r.AllScans
		case "workingset_refault", "workingset_refault_file", "workingset_refault_anon":
			sum = &r.Refaults
		case "oom_kill":
			sum = &r.OOMKills
		default:
			continue
		}
		n, err := parseAmount(path, value)
		if err != nil {
			return Reclaim{}, err
		}
		*sum += n
	}
	return r, nil
}
