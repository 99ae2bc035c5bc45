package client_test

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/evictd/evictd/internal/kube/client"
)

func TestARecoveryEndsOnlyThePausesThatHaveBegun(t *testing.T) {
	api, err := client.New(&rest.Config{Host: "https://api.invalid"}, nil, "test")
	if err != nil {
		t.Fatal(err)
	}
	synctest.Test(t, func(t *testing.T) {
		for range 2 {
			api.Recovered()
			began := time.Now()
			var waiting sync.WaitGroup
			for range 3 {
				waiting.Go(func() {
					api.NewRetry().Wait(t.Context(), apierrors.NewTooManyRequests("busy", 20))
					if took := time.Since(began); took < 5*time.Second || took > 6*time.Second {
						t.Errorf("the pause took %v, with a recovery after 5s", took)
					}
				})
			}
			time.Sleep(5 * time.Second)
			api.Recovered()
			waiting.Wait()
		}
	})
}
