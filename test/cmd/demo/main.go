// Command demo boots an emulated node, installs evictd on it, and narrates one eviction.
package main

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/evictd/evictd/test/internal/deploy"
	"github.com/evictd/evictd/test/internal/lab"
	"github.com/evictd/evictd/test/internal/probe"
	"github.com/evictd/evictd/test/internal/wait"
)

const (
	patience = 3 * time.Minute
	// line is evictd's default hard line on this node.
	line = 256 * lab.MiB
)

func main() {
	deploy.Enter(".", nil)
	os.Exit(lab.Run(demo))
}

func say(text string) { fmt.Printf("\n==> %s\n", text) }

func show(text string) {
	for line := range strings.Lines(strings.TrimSpace(text) + "\n") {
		fmt.Print("    ", line)
	}
}

func demo(t lab.T) {
	say("Booting a 2 GiB virtual machine with a real kubelet and containerd. All pressure stays inside it.")
	l := lab.Boot(t, lab.Options{})

	say("Installing the Helm chart. Its only setting makes the condition clear in 10 s, not 5 minutes.")
	agent := deploy.InstallChart(t, l, "evictionPressureTransitionPeriod: 10s")

	say("Starting three pods. web and cache are BestEffort, so they rank first. importer is about to leak.")
	ns, began := l.Namespace(t), time.Now()
	ns.Start(t,
		lab.Pod{Name: "web", Run: "idle -hold 40Mi"},
		lab.Pod{Name: "cache", Run: "idle -hold 150Mi"},
		lab.Pod{Name: "importer", Held: true, Run: "memory -rate 100Mi -ignore-term", Requests: lab.Resources{Memory: 64 * lab.MiB}},
	)
	say("evictd status")
	show(agent.Exec(t, "status"))
	say("evictd explain --signal memory.available, while nothing grows")
	show(agent.Exec(t, "explain", "--signal", "memory.available"))

	say("importer now leaks 100 MiB a second, and ignores SIGTERM.")
	p := l.Probe(t, probe.Lines{MemAvailable: line})
	ns.Release(t, "importer")
	var events []string
	printed := time.Now()
	wait.Eventually(t, patience, "the eviction", func() error {
		if events = agent.Events(t, "importer", "Evicted", began); len(events) > 0 {
			return nil
		}
		if time.Since(printed) > 2*time.Second {
			show(fmt.Sprintf("%5d MiB available", p.Report(t).MemAvailable.Last/lab.MiB))
			printed = time.Now()
		}
		return errors.New("there is no event")
	})
	say("evictd evicted it through the Eviction API, and said why:")
	show(events[0])
	show("It went ahead of web and cache because it was growing, and would have taken what they hold within seconds.")
	wait.Eventually(t, patience, "the memory to come back", func() error {
		report := p.Report(t)
		took, recovered := report.MemAvailable.Recovery()
		if !recovered {
			return errors.New("it is still below the line")
		}
		say(fmt.Sprintf("Memory was below the line for %v, by a probe that shares no code with evictd.", took.Round(time.Millisecond)))
		show(fmt.Sprintf("Kernel OOM kills: %d. Still running: %s.", len(report.OOMKills), strings.Join(ns.Running(t), ", ")))
		return nil
	})
	for _, tainted := range []bool{true, false} {
		wait.Eventually(t, patience, "the taint to change", func() error {
			if agent.Tainted(t, "evictd/memory-pressure") != tainted {
				return errors.New("it has not")
			}
			return nil
		})
		say(map[bool]string{true: "The Node is tainted for the transition period.", false: "The taint is gone again."}[tainted])
	}
	say("evictd replay, on the incident's record")
	show(agent.Exec(t, "replay", l.Run(t, "ls "+deploy.StateDir+"/incidents/*.json | tail -n 1")))
	say("Done. Uninstalling, and shutting the machine down.")
}
