package controlplane

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"time"
)

const (
	auditPolicyFile = "audit-policy.yaml"
	auditLogFile    = "audit.log"
	auditPolicy     = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
- level: None
  users: [system:apiserver, ` + adminUser + `, ` + controllersUser + `]
- level: Metadata
`
)

// Request is one request that the API server answered.
type Request struct {
	Received  time.Time
	User      string
	UserAgent string
	// Verb is the API's: get, list, watch, create, update, patch or delete.
	Verb string
	URI  string
	// Resource includes a subresource, as in "pods/eviction".
	Resource  string
	Namespace string
	Name      string
	Code      int
}

type auditEvent struct {
	AuditID                  string
	RequestReceivedTimestamp time.Time
	User                     struct{ Username string }
	UserAgent                string
	Verb                     string
	RequestURI               string
	ObjectRef                struct{ Resource, Subresource, Namespace, Name string }
	ResponseStatus           struct{ Code int }
}

// Requests returns the requests received since a time, in the order they were answered, from one user or, if user
// is empty, from all. A watch counts once, when it starts. The administrator and the control plane are left out.
func (c *ControlPlane) Requests(user string, since time.Time) ([]Request, error) {
	log, err := os.ReadFile(c.path(auditLogFile))
	if err != nil {
		return nil, err
	}
	var requests []Request
	seen := map[string]bool{}
	// The last line may be half written.
	for line := range bytes.Lines(log[:bytes.LastIndexByte(log, '\n')+1]) {
		var e auditEvent
		if err := json.Unmarshal(line, &e); err != nil {
			return nil, fmt.Errorf("audit log: %w", err)
		}
		if seen[e.AuditID] || e.RequestReceivedTimestamp.Before(since) || user != "" && e.User.Username != user {
			continue
		}
		seen[e.AuditID] = true
		resource := e.ObjectRef.Resource
		if e.ObjectRef.Subresource != "" {
			resource += "/" + e.ObjectRef.Subresource
		}
		requests = append(requests, Request{
			Received: e.RequestReceivedTimestamp, User: e.User.Username, UserAgent: e.UserAgent,
			Verb: e.Verb, URI: e.RequestURI, Code: e.ResponseStatus.Code,
			Resource: resource, Namespace: e.ObjectRef.Namespace, Name: e.ObjectRef.Name,
		})
	}
	return requests, nil
}
