package dist

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
)

// ChartDir is the chart's directory, relative to the checkout.
const ChartDir = "packaging/helm/evictd"

var chartVersionLine = regexp.MustCompile(`(?m)^(version|appVersion): (\S+)$`)

func chartVersion(root string) (string, error) {
	file := filepath.Join(root, ChartDir, "Chart.yaml")
	data, err := os.ReadFile(file)
	if err != nil {
		return "", fmt.Errorf("%s is not a checkout of evictd: %w", root, err)
	}
	match := chartVersionLine.FindSubmatch(data)
	if match == nil {
		return "", fmt.Errorf("%s has no version", file)
	}
	return string(match[2]), nil
}

// Chart writes the Helm chart, with its version and its image tag set to the release's.
func (b *Builder) Chart() (string, error) {
	dir, err := os.MkdirTemp(b.work, "chart-")
	if err != nil {
		return "", err
	}
	if err := os.CopyFS(dir, os.DirFS(filepath.Join(b.options.Root, ChartDir))); err != nil {
		return "", err
	}
	metadata := filepath.Join(dir, "Chart.yaml")
	data, err := os.ReadFile(metadata)
	if err != nil {
		return "", err
	}
	if err := writeFile(metadata, chartVersionLine.ReplaceAll(data, []byte("${1}: "+b.Version())), 0o644); err != nil {
		return "", err
	}
	file := b.output("evictd-" + b.Version() + ".tgz")
	return file, pack(file, "evictd", os.DirFS(dir))
}
