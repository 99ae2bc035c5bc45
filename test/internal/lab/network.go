package lab

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/evictd/evictd/test/internal/controlplane"
)

// routeServiceIP stands in for kube-proxy, for the one Service that in-cluster clients need.
func (l *Lab) routeServiceIP(t T) {
	t.Helper()
	dnat := fmt.Sprintf("ip daddr %s tcp dport 443 dnat to %s:%d", controlplane.ServiceIP, HostIP, l.Addr.Port())
	l.Run(t, "nft "+Quote(fmt.Sprintf(`table ip lab {
		chain pods { type nat hook prerouting priority -100; %[1]s; }
		chain host { type nat hook output priority -100; %[1]s; }
		chain leaving { type nat hook postrouting priority 100; oifname eth0 ip saddr != %[2]s masquerade; }
	}`, dnat, NodeIP)))
}

// Dial connects to an address as the node sees it: its loopback, its own address or a pod's.
func (l *Lab) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	return l.ssh.DialContext(ctx, network, address)
}

// Get fetches a URL as the node sees it. Any status but 200 is an error, which comes with the body.
func (l *Lab) Get(ctx context.Context, url string) ([]byte, error) {
	client := http.Client{Transport: &http.Transport{DialContext: l.Dial, DisableKeepAlives: true}, Timeout: time.Minute}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("GET %s: %s: %s", url, response.Status, body)
	}
	return body, err
}

// Forward returns a loopback address that leads to a TCP address on the node, for programs outside it.
func (l *Lab) Forward(t T, address string) string {
	t.Helper()
	return l.forwardAt(t, "127.0.0.1:0", address)
}

func (l *Lab) forwardAt(t T, local, remote string) string {
	t.Helper()
	return serve(t, local, func(near net.Conn) { l.relay(lasting(t), near, remote) }).Addr().String()
}

// serve handles each connection to an address, and then closes it, until t ends.
func serve(t T, address string, handle func(net.Conn)) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", address)
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				handle(conn)
			}()
		}
	}()
	return listener
}

func (l *Lab) relay(ctx context.Context, near net.Conn, remote string) {
	far, err := l.Dial(ctx, "tcp", remote)
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(far, near)
		_ = far.Close()
	}()
	_, _ = io.Copy(near, far)
}
