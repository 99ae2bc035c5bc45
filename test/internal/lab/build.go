package lab

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
)

const modulePath = "github.com/evictd/evictd"

// Build compiles a command of this module, such as "cmd/evictd", into a static program for the node, and returns
// its path on this machine. Each command is built once for a lab.
func (l *Lab) Build(t T, command string) string {
	t.Helper()
	program := filepath.Join(l.dir, "bin", path.Base(command))
	if _, err := os.Stat(program); err != nil {
		err := goCommand(t.Context(), "build", "-trimpath", "-tags=grpcnotrace", "-ldflags=-s -w", "-o", program,
			path.Join(modulePath, command))
		must(t, err)
	}
	return program
}

func goCommand(ctx context.Context, args ...string) error {
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH=amd64")
	out, err := cmd.CombinedOutput()
	if err != nil {
		return fmt.Errorf("go %s: %w\n%s", args[0], err, out)
	}
	return nil
}
