package controlplane

import (
	"context"
	"errors"

	"github.com/evictd/evictd/test/internal/tools"
)

// StopAPIServer kills the API server. etcd keeps its data.
func (c *ControlPlane) StopAPIServer() error {
	child, ok := c.running[tools.APIServer]
	if !ok {
		return errors.New("this process is not running an API server")
	}
	child.Kill()
	delete(c.running, tools.APIServer)
	return nil
}

// StartAPIServer starts a stopped API server on the same address, with extra flags for this run only, and waits
// until it is ready.
func (c *ControlPlane) StartAPIServer(ctx context.Context, flags ...string) error {
	if c.args == nil || c.running[tools.APIServer] != nil {
		return errors.New("this process has not stopped an API server")
	}
	if err := c.launch(ctx, tools.APIServer, flags...); err != nil {
		return err
	}
	return c.awaitAPIServer(ctx)
}

// RestartAPIServer is StopAPIServer and then StartAPIServer.
func (c *ControlPlane) RestartAPIServer(ctx context.Context, flags ...string) error {
	if err := c.StopAPIServer(); err != nil {
		return err
	}
	return c.StartAPIServer(ctx, flags...)
}

func (c *ControlPlane) awaitAPIServer(ctx context.Context) error {
	return c.await(ctx, func() error {
		return c.Client.Discovery().RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error()
	})
}
