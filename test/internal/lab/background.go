package lab

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/evictd/evictd/test/internal/wait"
)

// Background is a command that runs on the node, outside any pod, while the test goes on.
type Background struct {
	// Unit is the systemd scope that holds the command and its children.
	Unit string

	lab    *Lab
	output syncBuffer
	done   chan struct{}
	err    error
}

// Start runs a bash command in a scope of its own, whose name begins with name. The kernel may OOM-kill it, like
// any other service.
func (l *Lab) Start(t T, name, command string) *Background {
	t.Helper()
	const greeting = "started\n"
	b := &Background{Unit: name + "-" + strings.ToLower(rand.Text()[:5]) + ".scope", lab: l, done: make(chan struct{})}
	scoped := fmt.Sprintf("echo 0 >/proc/self/oom_score_adj; exec systemd-run --quiet --collect --scope --unit=%s bash -c %s",
		Quote(b.Unit), Quote("printf "+Quote(greeting)+"; "+command))
	go func() {
		defer close(b.done)
		b.err = l.Stream(lasting(t), scoped, nil, &b.output, &b.output)
	}()
	wait.Eventually(t, patience, b.Unit+" to start", func() error {
		finished := b.Finished()
		if b.output.skipPast(greeting) {
			return nil
		}
		err := fmt.Errorf("output so far: %q", b.Output())
		if finished {
			return wait.Final(err)
		}
		return err
	})
	t.Cleanup(func() { b.Kill(t) })
	return b
}

// Output returns what the command has written so far, to both its streams.
func (b *Background) Output() string { return b.output.String() }

// Finished reports whether the command has ended.
func (b *Background) Finished() bool {
	select {
	case <-b.done:
		return true
	default:
		return false
	}
}

// Wait waits for the command to end, and returns an error unless it succeeded.
func (b *Background) Wait(t T) error {
	t.Helper()
	select {
	case <-b.done:
	case <-time.After(patience):
		t.Fatalf("lab: %s is still running after %v:\n%s", b.Unit, patience, b.Output())
	}
	return b.err
}

// Kill ends the command and its children, and waits for that.
func (b *Background) Kill(t T) {
	t.Helper()
	// This fails if the scope is gone already, which is as good.
	_, _ = b.lab.Exec(lasting(t), "systemctl kill --signal=KILL "+Quote(b.Unit))
	_ = b.Wait(t)
}

// syncBuffer can be read while a command writes to it.
type syncBuffer struct {
	mu   sync.Mutex
	data []byte
}

func (b *syncBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.data = append(b.data, p...)
	return len(p), nil
}

func (b *syncBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return string(b.data)
}

// skipPast drops everything up to the end of marker, if that has been written.
func (b *syncBuffer) skipPast(marker string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	_, rest, found := bytes.Cut(b.data, []byte(marker))
	if found {
		b.data = rest
	}
	return found
}
