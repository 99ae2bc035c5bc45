//go:build lab

package e2e_test

import (
	"fmt"

	"github.com/evictd/evictd/signals"
	"github.com/evictd/evictd/test/internal/lab"
)

func testForkBomb(c *check) {
	c.ns.Start(c, lab.Pod{Name: "bystander"}, lab.Pod{Name: "bomb", Held: true, Run: "forkbomb -for 100s -ignore-term"})
	// With the usual limit, this small node would run out of memory first.
	limit, pid := c.number("cat /proc/sys/kernel/threads-max"), c.sh("pidof evictd")
	c.Cleanup(func() { c.sh(fmt.Sprint("echo ", limit, " >/proc/sys/kernel/threads-max")) })
	c.sh("echo 1500 >/proc/sys/kernel/threads-max")
	c.ns.Release(c, "bomb")
	c.awaitEvicted("bomb")
	c.awaitEvent("bomb", "Evicted", "pid.available")
	c.awaitRelief(signals.PIDAvailable)
	c.wantRunning("bystander")
	c.wantNoOOMKill()
	if now := c.sh("pidof evictd"); now != pid {
		c.Errorf("the agent was process %s, and is now %s", pid, now)
	}
}
