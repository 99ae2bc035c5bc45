package config

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/evictd/evictd/internal/yamldoc"
	"github.com/evictd/evictd/signals"
)

// Kubelet is what evictd knows of the settings of the kubelet beside it.
type Kubelet struct {
	// Hard has the kubelet's hard lines.
	Hard map[signals.Name]Threshold `json:"hard"`
	// Origin is the file that they came from, or "" when they are taken as stock.
	Origin string `json:"origin,omitempty"`

	CgroupRoot      string `json:"-"`
	RuntimeEndpoint string `json:"-"`
	PodLogsDir      string `json:"-"`
}

func stockKubelet() Kubelet {
	return Kubelet{Hard: map[signals.Name]Threshold{
		signals.MemoryAvailable:   {Amount: 100 * signals.MiB},
		signals.NodeFSAvailable:   {Percent: 10},
		signals.NodeFSInodesFree:  {Percent: 5},
		signals.ImageFSAvailable:  {Percent: 15},
		signals.ImageFSInodesFree: {Percent: 5},
	}}
}

// readKubelet reads the kubelet's own file, and follows the kubelet in this: once
// evictionHard is there, a signal that it leaves out has no line, unless
// mergeDefaultEvictionSettings is on.
func readKubelet(path string) (Kubelet, error) {
	data, err := yamldoc.ReadFile(path)
	if err != nil {
		return Kubelet{}, err
	}
	k := stockKubelet()
	k.Origin = path
	var (
		merge bool
		hard  map[signals.Name]Threshold
	)
	doc, _, err := findDocument(data)
	if err == nil && !doc.IsEmpty() {
		lines := EvictionKey{operator: "<", setSignal: func(_ *Config, name signals.Name, text, _ string) (err error) {
			hard[name], err = parseKubeletLine(name.Resource(), text)
			return err
		}}
		err = doc.Read(yamldoc.Fields{
			"cgroupRoot":                   yamldoc.Into(&k.CgroupRoot, yamldoc.String),
			"containerRuntimeEndpoint":     yamldoc.Into(&k.RuntimeEndpoint, yamldoc.String),
			"podLogsDir":                   yamldoc.Into(&k.PodLogsDir, yamldoc.String),
			"mergeDefaultEvictionSettings": yamldoc.Into(&merge, yamldoc.Bool),
			"evictionHard": func(v yamldoc.Value) error {
				hard = map[signals.Name]Threshold{}
				return lines.reader(nil, path)(v)
			},
		}, func(string) bool { return true })
	}
	if err != nil {
		return Kubelet{}, fmt.Errorf("%s: %w", path, err)
	}
	if hard != nil && !merge {
		clear(k.Hard)
	}
	for name, line := range hard {
		k.Hard[name] = line
	}
	return k, nil
}

// parseKubeletLine takes a line of a few bytes, which the kubelet accepts and
// evictd refuses for itself, as the absence of a line that it amounts to.
func parseKubeletLine(r signals.Resource, text string) (Threshold, error) {
	line, err := parseLine(r, text)
	if bytes, numberErr := strconv.ParseFloat(strings.TrimRight(text, "mkKi"), 64); err != nil && numberErr == nil && bytes >= 0 {
		return Threshold{}, nil
	}
	return line, err
}
