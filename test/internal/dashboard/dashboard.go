// Package dashboard reads the queries of the Grafana dashboard.
package dashboard

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// Queries returns each query in the checkout at root, as Grafana would send it for all nodes.
func Queries(root string) ([]string, error) {
	data, err := os.ReadFile(filepath.Join(root, "packaging/grafana/dashboard.json"))
	if err != nil {
		return nil, err
	}
	var dashboard struct {
		Panels []struct {
			Title   string
			Targets []struct{ Expr string }
		}
	}
	if err := json.Unmarshal(data, &dashboard); err != nil {
		return nil, err
	}
	variables := strings.NewReplacer("$instance", ".*", "$__rate_interval", "1m")
	var queries []string
	for _, panel := range dashboard.Panels {
		if len(panel.Targets) == 0 {
			return nil, fmt.Errorf("panel %q has no query", panel.Title)
		}
		for _, target := range panel.Targets {
			queries = append(queries, variables.Replace(target.Expr))
		}
	}
	return queries, nil
}
