package packaging_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestUnitExposureIsAtMostFour(t *testing.T) {
	output(t, "systemd-analyze", "security", "--offline=true", "--threshold=40", root+"/systemd/evictd.service")
}

// systemd ignores a misspelt key, with a warning that only verify shows.
func TestUnitHasNoWarnings(t *testing.T) {
	unit := filepath.Join(t.TempDir(), "evictd.service")
	text := strings.ReplaceAll(string(read(t, "systemd/evictd.service")), "/usr/bin/evictd", "/bin/true")
	check(t, os.WriteFile(unit, []byte(text), 0o644))
	warnings := output(t, "sh", "-c", `systemd-analyze verify --man=false "$0" 2>&1`, unit)
	if strings.Contains(warnings, "evictd.service") {
		t.Error(warnings)
	}
}
