//go:build lab

package e2e_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/evictd/evictd/test/internal/dashboard"
	"github.com/evictd/evictd/test/internal/deploy"
	"github.com/evictd/evictd/test/internal/lab"
	"github.com/evictd/evictd/test/internal/process"
	"github.com/evictd/evictd/test/internal/tools"
)

// prometheus runs outside the node, with the shipped alerts, and scrapes the pod's address.
type prometheus struct {
	*check
	address string
}

func startPrometheus(c *check) prometheus {
	dir := c.TempDir()
	alerts, err := filepath.Abs(root + "/packaging/prometheus/alerts.yaml")
	c.must(err)
	c.must(os.WriteFile(dir+"/config.yaml", fmt.Appendf(nil, `
global: {scrape_interval: 2s, evaluation_interval: 1s}
rule_files: [%q]
scrape_configs: [{job_name: evictd, static_configs: [{targets: [%q]}]}]`, alerts, c.agent.Forward(c, lab.NodeIP+":"+deploy.Port)), 0o644))
	addrs, err := process.FreeAddrs(1)
	c.must(err)
	p := prometheus{c, addrs[0].String()}
	server, err := process.Start(dir+"/log", tools.Path(c, tools.Prometheus),
		"--config.file="+dir+"/config.yaml", "--storage.tsdb.path="+dir+"/data", "--web.listen-address="+p.address)
	c.must(err)
	c.Cleanup(server.Kill)
	c.await("a scrape", func() error { return errors.Join(server.Exited(), p.hasData("up == 1")) })
	return p
}

// hasData asks for the range of the test so far, as a dashboard does.
func (p prometheus) hasData(query string) error {
	response, err := http.PostForm("http://"+p.address+"/api/v1/query_range", url.Values{
		"query": {query}, "start": {fmt.Sprint(p.began.Unix())}, "end": {fmt.Sprint(time.Now().Unix())}, "step": {"1"},
	})
	if err != nil {
		return err
	}
	defer response.Body.Close()
	var reply struct {
		Error string
		Data  struct{ Result []json.RawMessage }
	}
	if err := json.NewDecoder(response.Body).Decode(&reply); err != nil || len(reply.Data.Result) > 0 {
		return err
	}
	return fmt.Errorf("no data for %s %s", query, reply.Error)
}

func (p prometheus) wantAlert(name string) {
	p.await(name, func() error { return p.hasData(fmt.Sprintf(`ALERTS{alertname=%q, alertstate="firing"}`, name)) })
}

func (p prometheus) wantDashboardData() {
	queries, err := dashboard.Queries(root)
	p.must(err)
	for _, query := range queries {
		p.await("a panel's data", func() error { return p.hasData(query) })
	}
}

func (p prometheus) wantCleanMetrics() {
	cmd := exec.CommandContext(p.Context(), tools.Path(p, tools.Promtool), "check", "metrics")
	cmd.Stdin = strings.NewReader(p.agent.Metrics(p))
	if out, err := cmd.CombinedOutput(); err != nil || len(out) > 0 {
		p.Errorf("promtool check metrics: %v\n%s", err, out)
	}
}
