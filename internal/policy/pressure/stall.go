package pressure

import "github.com/evictd/evictd/internal/policy/model"

// stallShare is the part of the time for which all tasks of a thrashing node wait for memory.
const stallShare = 0.1

// Thrashes reports whether the node needed the cache that it dropped in a window.
// That rules out two stalls which say nothing of the node: that of a pod at its own
// limit or under a cap, where the scans are its cgroup's, and that of one which streams
// through files, where the pages that are dropped are not missed.
func Thrashes(w model.StallWindow) bool {
	r := w.Reclaim
	return float64(w.Stalled) >= stallShare*float64(w.Length) && r.NodeScans > 0 && 2*r.NodeScans >= r.AllScans && 8*r.Refaults >= r.NodeScans
}
