package config

import (
	"time"

	"github.com/evictd/evictd/signals"
)

// Kind tells a hard line from a soft one.
type Kind string

// A hard line acts at once, and a soft one after its grace period.
const (
	Hard Kind = "hard"
	Soft Kind = "soft"
)

// Line is a threshold resolved for a host. With a zero Value there is no line.
type Line struct {
	Value  signals.Amount
	Grace  time.Duration
	Origin string
}

// Lines is all that governs one signal.
type Lines struct {
	Hard, Soft Line
	MinReclaim signals.Amount
}

// Of returns the line of a kind.
func (l Lines) Of(kind Kind) Line {
	if kind == Hard {
		return l.Hard
	}
	return l.Soft
}

// Highest returns the first line that a falling signal meets, or zero.
func (l Lines) Highest() signals.Amount { return max(l.Hard.Value, l.Soft.Value) }

// Host is what lines depend on. A signal whose capacity is unknown is absent.
type Host struct {
	Capacity map[signals.Name]signals.Amount
	// ContainersOnNodeFS is set when writable layers share nodefs's filesystem.
	ContainersOnNodeFS bool
}

const (
	originDefault = "default"
	originRaised  = "default, raised to stay ahead of the kubelet"
	defaultGrace  = 30 * time.Second
)

// Lines resolves a signal's lines. A share of an unknown capacity is zero.
func (c *Config) Lines(name signals.Name, host Host) Lines {
	capacity := host.Capacity[name]
	lines := c.defaults(name, host)
	if hard, set := c.Hard[name]; set {
		lines.Hard, lines.Soft = Line{Value: hard.Of(capacity), Origin: hard.Origin}, Line{}
	}
	if soft, set := c.Soft[name]; set {
		lines.Soft = Line{Value: soft.Of(capacity), Origin: soft.Origin}
	}
	if grace, set := c.SoftGrace[name]; set {
		lines.Soft.Grace = grace
	}
	if reclaim, set := c.MinReclaim[name]; set {
		lines.MinReclaim = reclaim.Of(capacity)
	}
	return lines
}

// parent returns the signal whose lines this one takes unless it has its own.
func parent(name signals.Name, host Host) signals.Name {
	switch {
	case name == signals.AllocatableMemoryAvailable:
		return signals.MemoryAvailable
	case name == signals.ContainerFSAvailable && host.ContainersOnNodeFS:
		return signals.NodeFSAvailable
	case name == signals.ContainerFSAvailable:
		return signals.ImageFSAvailable
	case name == signals.ContainerFSInodesFree && host.ContainersOnNodeFS:
		return signals.NodeFSInodesFree
	case name == signals.ContainerFSInodesFree:
		return signals.ImageFSInodesFree
	}
	return ""
}

func (c *Config) defaults(name signals.Name, host Host) Lines {
	if from := parent(name, host); from != "" {
		if name.Resource().OnFilesystem() { // shares are of its own filesystem
			host.Capacity = map[signals.Name]signals.Amount{from: host.Capacity[name]}
		}
		lines := c.Lines(from, host)
		lines.Hard.Origin = "same as " + string(from)
		lines.Soft.Origin = lines.Hard.Origin
		if name == signals.AllocatableMemoryAvailable {
			lines.Soft = Line{}
		}
		return lines
	}
	capacity := host.Capacity[name]
	hard, soft, reclaim := Percent(4).Of(capacity), signals.Amount(0), Percent(1).Of(capacity)
	switch name {
	case signals.MemoryAvailable:
		hard, soft, reclaim = max(capacity/64, 256*signals.MiB), max(capacity/32, 500*signals.MiB), 100*signals.MiB
	case signals.NodeFSAvailable:
		hard, soft = Percent(5).Of(capacity), Percent(10).Of(capacity)
	case signals.ImageFSAvailable:
		hard, soft = Percent(10).Of(capacity), Percent(15).Of(capacity)
	default:
	}
	lines := Lines{
		Hard:       Line{Value: hard, Origin: originDefault},
		Soft:       Line{Value: soft, Origin: originDefault, Grace: defaultGrace},
		MinReclaim: reclaim,
	}
	if c.Role == Companion {
		if name != signals.MemoryAvailable {
			lines.Soft = Line{} // healthy nodes sit there between image collections
		}
		if kubelet := c.Kubelet.Hard[name]; kubelet != (Threshold{}) {
			lines.Hard.raise(kubelet, 1, capacity)
			lines.Soft.raise(kubelet, 3, capacity)
		}
	}
	return lines
}

// raise moves a default line ahead of the kubelet's, where it would never fire.
func (l *Line) raise(kubelet Threshold, margin Percent, capacity signals.Amount) {
	kubelet.Percent += margin
	if ahead := kubelet.Of(capacity); l.Value > 0 && ahead > l.Value {
		l.Value, l.Origin = ahead, originRaised
	}
}
