package lab

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/evictd/evictd/test/internal/process"
	"github.com/evictd/evictd/test/internal/wait"
)

func (l *Lab) awaitSSH(t T, vm *process.Process) {
	t.Helper()
	err := wait.Until(t.Context(), patience, func() error {
		if err := vm.Exited(); err != nil {
			return wait.Final(err)
		}
		return l.connect(t)
	})
	if err != nil {
		t.Fatalf("lab: reach the guest: %v\nconsole:\n%s", err, process.Tail(l.consolePath(), 40))
	}
}

func (l *Lab) connect(t T) error {
	key, err := os.ReadFile(l.sshKey)
	if err != nil {
		return wait.Final(err)
	}
	signer, err := ssh.ParsePrivateKey(key)
	if err != nil {
		return wait.Final(err)
	}
	conn, err := net.Dial("tcp", l.sshAddr.String())
	if err != nil {
		return err
	}
	// QEMU accepts at once, and repeats its SYN to a guest that is still booting only after 6 s.
	greeting := &greetingConn{Conn: conn}
	_ = conn.SetDeadline(time.Now().Add(time.Second))
	client, channels, requests, err := ssh.NewClientConn(greeting, l.sshAddr.String(), &ssh.ClientConfig{
		User:            "root",
		Auth:            []ssh.AuthMethod{ssh.PublicKeys(signer)},
		HostKeyCallback: ssh.FixedHostKey(signer.PublicKey()),
		// The cheapest to emulate.
		Config: ssh.Config{KeyExchanges: []string{ssh.KeyExchangeCurve25519}, Ciphers: []string{ssh.CipherChaCha20Poly1305}},
	})
	if err != nil {
		return err
	}
	l.ssh = ssh.NewClient(client, channels, requests)
	t.Cleanup(func() { _ = l.ssh.Close() })
	return nil
}

// greetingConn drops its deadline once the peer has said something.
type greetingConn struct {
	net.Conn
	greeted bool
}

func (c *greetingConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n > 0 && !c.greeted {
		c.greeted = true
		_ = c.SetDeadline(time.Time{})
	}
	return n, err
}

// Stream runs a bash command on the node as root, with the given standard streams, any of which may be nil. If ctx
// ends first, it returns and leaves the command running.
func (l *Lab) Stream(ctx context.Context, command string, stdin io.Reader, stdout, stderr io.Writer) error {
	done := make(chan error, 1)
	go func() {
		session, err := l.ssh.NewSession()
		if err != nil {
			done <- err
			return
		}
		defer session.Close()
		session.Stdout, session.Stderr = stdout, stderr
		if stdin != nil {
			// Session.Stdin would make Run wait for the end of the input, even after the command's.
			pipe, err := session.StdinPipe()
			if err != nil {
				done <- err
				return
			}
			go func() {
				_, _ = io.Copy(pipe, stdin)
				_ = pipe.Close()
			}()
		}
		done <- session.Run(command)
	}()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Exec runs a bash command on the node as root, and returns its trimmed standard output. An error includes its
// standard error.
func (l *Lab) Exec(ctx context.Context, command string) (string, error) {
	return l.exec(ctx, command, nil)
}

func (l *Lab) exec(ctx context.Context, command string, stdin io.Reader) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var stdout, stderr syncBuffer
	err := l.Stream(ctx, command, stdin, &stdout, &stderr)
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s%s", command, err, stdout.String(), stderr.String())
	}
	return strings.TrimSpace(stdout.String()), err
}

// Run is Exec for a command that must succeed. It works in a cleanup too.
func (l *Lab) Run(t T, command string) string {
	t.Helper()
	out, err := l.Exec(lasting(t), command)
	must(t, err)
	return out
}

// WriteFile replaces a file on the node in one step, and creates its directory.
func (l *Lab) WriteFile(t T, path string, data []byte, mode os.FileMode) {
	t.Helper()
	command := fmt.Sprintf(`f=%s; install -D -m %o /dev/stdin "$f.partial" && mv "$f.partial" "$f"`, Quote(path), mode.Perm())
	_, err := l.exec(lasting(t), command, bytes.NewReader(data))
	must(t, err)
}

// CopyIn copies a file from this machine to the node, with its permissions.
func (l *Lab) CopyIn(t T, local, path string) {
	t.Helper()
	info, err := os.Stat(local)
	must(t, err)
	data, err := os.ReadFile(local)
	must(t, err)
	l.WriteFile(t, path, data, info.Mode())
}

// Quote makes text one word for the shell.
func Quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// awaitFile waits for a file to appear in a directory of the node that exists already.
func (l *Lab) awaitFile(t T, path string) {
	t.Helper()
	l.Run(t, "exec workload idle -exit -wait "+Quote(path))
}
