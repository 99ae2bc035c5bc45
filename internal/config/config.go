// Package config reads evictd's settings from its file and the kubelet's flags,
// and resolves them into lines for a host.
package config

import (
	"slices"
	"time"

	"github.com/evictd/evictd/ranking"
	"github.com/evictd/evictd/signals"
)

// FormatVersion is the version of the configuration file's format. A file with
// no `version` key is version 1.
const FormatVersion = 1

// Role says whether evictd runs beside a kubelet.
type Role string

// The roles.
const (
	Companion Role = "companion"
	Primary   Role = "primary"
)

// Accounting chooses the figure for available memory.
type Accounting string

// Guarded is the lower of the cgroup figure and MemAvailable, and does not count
// a shortage made only of reclaimable cache. KubeletAccounting is the kubelet's.
const (
	Guarded           Accounting = "guarded"
	KubeletAccounting Accounting = "kubelet"
)

// TaintEffect is the effect of a companion's taints.
type TaintEffect string

// The effects. NoTaint writes no taint at all.
const (
	PreferNoSchedule TaintEffect = "PreferNoSchedule"
	NoSchedule       TaintEffect = "NoSchedule"
	NoTaint          TaintEffect = "None"
)

// Setting is a threshold that the user gave, and where.
type Setting struct {
	Threshold
	Origin string `json:"origin"`
}

// Config is a complete, valid configuration. It is not changed once loaded.
//
// Incident records store it as JSON, so its JSON names are part of that format.
type Config struct {
	// These maps hold only what the user set. Lines adds the defaults.
	Hard       map[signals.Name]Setting       `json:"hard,omitempty"`
	Soft       map[signals.Name]Setting       `json:"soft,omitempty"`
	MinReclaim map[signals.Name]Setting       `json:"minReclaim,omitempty"`
	SoftGrace  map[signals.Name]time.Duration `json:"softGrace,omitempty"`

	// MaxPodGrace caps a soft eviction's grace. Negative means no cap.
	MaxPodGrace time.Duration `json:"maxPodGrace"`
	Transition  time.Duration `json:"transition"`

	Ranking          ranking.Order    `json:"ranking"`
	VictimSelection  ranking.Strategy `json:"victimSelection"`
	MemoryAccounting Accounting       `json:"memoryAccounting"`
	HardKill         bool             `json:"hardKill"`
	LastResort       bool             `json:"lastResort"`
	TaintEffect      TaintEffect      `json:"taintEffect"`
	// ProtectNamespaces is where the protect annotation is honoured. Nil means
	// everywhere, and an empty list nowhere.
	ProtectNamespaces    []string `json:"protectNamespaces"`
	ImageReclaim         bool     `json:"imageReclaim"`
	EnforceStorageLimits bool     `json:"enforceStorageLimits"`

	RateLimit  RateLimit  `json:"rateLimit"`
	Heartbeat  Heartbeat  `json:"heartbeat"`
	FleetBrake FleetBrake `json:"fleetBrake"`
	Incidents  Incidents  `json:"incidents"`

	Role    Role    `json:"role"`
	Kubelet Kubelet `json:"kubelet"`
}

// MaxBurst is the largest RateLimit.Burst.
const MaxBurst = 100

// RateLimit allows Burst evictions at once, and then one each Interval.
type RateLimit struct {
	Burst    int           `json:"burst"`
	Interval time.Duration `json:"interval"`
}

// Heartbeat holds the ages at which a Lease is graded worse.
type Heartbeat struct {
	Late    time.Duration `json:"late"`
	Lost    time.Duration `json:"lost"`
	Expired time.Duration `json:"expired"`
}

// FleetBrake makes soft evictions across the cluster share one rate.
type FleetBrake struct {
	Enabled bool `json:"enabled"`
	// Interval is the inverse of the configured rate.
	Interval time.Duration `json:"interval"`
}

// Incidents bounds the incident records on disk.
type Incidents struct {
	Keep int `json:"keep"`
}

const defaultTransition = 5 * time.Minute

// Default returns the configuration of a companion beside a stock kubelet.
func Default() *Config {
	return &Config{
		Hard:             map[signals.Name]Setting{},
		Soft:             map[signals.Name]Setting{},
		MinReclaim:       map[signals.Name]Setting{},
		SoftGrace:        map[signals.Name]time.Duration{},
		MaxPodGrace:      time.Minute,
		Transition:       defaultTransition,
		Ranking:          ranking.ByPriority,
		VictimSelection:  ranking.Minimal,
		MemoryAccounting: Guarded,
		HardKill:         true,
		LastResort:       true,
		TaintEffect:      PreferNoSchedule,
		ImageReclaim:     true,
		RateLimit:        RateLimit{Burst: 5, Interval: 10 * time.Second},
		Heartbeat:        Heartbeat{Late: 20 * time.Second, Lost: 40 * time.Second, Expired: 5 * time.Minute},
		FleetBrake:       FleetBrake{Interval: 10 * time.Second},
		Incidents:        Incidents{Keep: 20},
		Role:             Companion,
		Kubelet:          stockKubelet(),
	}
}

// HonoursProtect reports whether the protect annotation counts in a namespace.
func (c *Config) HonoursProtect(namespace string) bool {
	return c.ProtectNamespaces == nil || slices.Contains(c.ProtectNamespaces, namespace)
}
