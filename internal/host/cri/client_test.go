package cri

import (
	"errors"
	"os"
	"path/filepath"
	goruntime "runtime"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

const (
	k3sSocket   = "/run/k3s/containerd/containerd.sock"
	stockSocket = "/run/containerd/containerd.sock"
)

func wantRuntime(t *testing.T, client *Client, name string) {
	t.Helper()
	if info, err := client.Info(t.Context()); err != nil || info.Name != name || info.Version != "1.2" {
		t.Fatalf("got %+v, %v; want %s", info, err, name)
	}
}

func TestEachKnownSocketIsFound(t *testing.T) {
	for _, socket := range knownSockets {
		root := hostRoot(t)
		client := newClient(t, Options{HostRoot: root})
		if err := client.Ping(t.Context()); !errors.Is(err, ErrNoRuntime) {
			t.Fatalf("on an empty host: %v", err)
		}
		serve(t, root+socket, named(socket))
		wantRuntime(t, client, socket)
	}
}

func TestASocketWithoutCRIIsPassedOver(t *testing.T) {
	root := hostRoot(t)
	serve(t, root+k3sSocket, replies{})
	serve(t, root+stockSocket, named("stock"))
	wantRuntime(t, newClient(t, Options{HostRoot: root}), "stock")
}

func TestARestartReconnectsToTheSameRuntime(t *testing.T) {
	root := hostRoot(t)
	k3s := serve(t, root+k3sSocket, named("k3s"))
	serve(t, root+stockSocket, named("stock"))
	client := newClient(t, Options{HostRoot: root})
	wantRuntime(t, client, "k3s")

	k3s.server.Stop()
	_ = client.Ping(t.Context()) // notices the break
	if err := client.Ping(t.Context()); err == nil || !strings.HasSuffix(err.Error(), k3sSocket+": connect: no such file or directory") {
		t.Fatalf("while it is down: %v", err)
	}
	serve(t, root+k3sSocket, named("k3s again"))
	wantRuntime(t, client, "k3s again")

	client.Close()
	if err := client.Ping(t.Context()); !errors.Is(err, errClosed) {
		t.Errorf("after Close: %v", err)
	}
}

func TestEndpoints(t *testing.T) {
	root := hostRoot(t)
	serve(t, root+"/run/own.sock", named("own"))
	serve(t, root+stockSocket, named("stock"))
	must(t, os.Symlink("/run", filepath.Join(root, "link")))
	for _, endpoint := range []string{"unix:///link/own.sock", "/link/own.sock", root + "/run/own.sock"} {
		wantRuntime(t, newClient(t, Options{HostRoot: root, Endpoint: endpoint}), "own")
	}
	for _, endpoint := range []string{"tcp://127.0.0.1:1", "own.sock", root + "/missing.sock"} {
		if err := newClient(t, Options{HostRoot: root, Endpoint: endpoint}).Ping(t.Context()); err == nil {
			t.Errorf("%s answered", endpoint)
		}
	}
}

func TestAHungRuntimeTimesOutAndLeaksNothing(t *testing.T) {
	root := hostRoot(t)
	serve(t, root+stockSocket, replies{cri.RuntimeService_Version_FullMethodName: []proto.Message{hang}})
	client := newClient(t, Options{HostRoot: root})
	client.timeout = 10 * time.Millisecond
	before := goruntime.NumGoroutine()
	for range 20 {
		if err := client.Ping(t.Context()); err == nil {
			t.Fatal("it answered")
		}
	}
	for deadline := time.Now().Add(5 * time.Second); goruntime.NumGoroutine() > before; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("%d goroutines, from %d", goruntime.NumGoroutine(), before)
		}
	}
}
