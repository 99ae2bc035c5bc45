// Package controlplane_test tests evictd against a real API server, controller manager and scheduler.
package controlplane_test

import (
	"context"
	"log"
	"testing"

	"github.com/evictd/evictd/test/internal/controlplane"
)

// plane is shared by the package's tests. One that stops the API server starts a control plane of its own.
var plane *controlplane.ControlPlane

func TestMain(m *testing.M) {
	var err error
	if plane, err = controlplane.Start(context.Background(), controlplane.Options{}); err != nil {
		log.Fatal(err)
	}
	defer plane.Stop()
	m.Run()
}
