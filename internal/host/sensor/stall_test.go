package sensor

import (
	"fmt"
	"testing"

	"github.com/evictd/evictd/internal/policy/pressure"
	"github.com/evictd/evictd/signals"
)

func TestThrashingUnderThePodsLimitIsToldFromAnyOtherStall(t *testing.T) {
	for name, c := range map[string]struct {
		// These are by how much the counters rise in a second.
		podsHits, otherHits, refaults int
		thrashes                      bool
	}{
		"at the pods' limit":              {900, 0, 30_000, true},
		"beside a pod at its own limit":   {900, 100, 30_000, true},
		"a pod at its own limit":          {0, 900, 30_000, false},
		"and the pods' now and then":      {50, 900, 30_000, false},
		"streaming through the pods' own": {900, 0, 100, false},
	} {
		onNode(t, func(n *node) {
			n.write(cgroups+"kubepods/memory.max", fmt.Sprint(2000*mi))
			n.write(cgroups+"kubepods/memory.current", fmt.Sprint(2000*mi))
			n.write(cgroups+"kubepods/memory.stat", fmt.Sprintf("anon %d\nactive_file %[1]d\n", 1000*mi))
			for i := range 4 {
				n.write("proc/pressure/memory", fmt.Sprintf("full avg10=0.00 avg60=0.00 avg300=0.00 total=%d\n", i*500_000))
				n.write("proc/vmstat", fmt.Sprintf("pgscan_direct 7\npgscan_file %d\nworkingset_refault_file %d\n", i*60_000, i*c.refaults))
				n.write(cgroups+"kubepods/memory.events.local", fmt.Sprintln("max", i*c.podsHits))
				n.write(cgroups+"kubepods/memory.events", fmt.Sprintln("max", i*(c.podsHits+c.otherHits)))
				n.observe()
			}
			readings := n.Read().Observation.Readings
			pods, node := readings[signals.AllocatableMemoryAvailable].Stalls, readings[signals.MemoryAvailable].Stalls
			if pressure.Thrashes(pods[0]) != c.thrashes || pressure.Thrashes(pods[1]) != c.thrashes || pressure.Thrashes(node[1]) {
				t.Errorf("%s: the pods have %+v, and the node %+v", name, pods, node)
			}
		})
	}
}
