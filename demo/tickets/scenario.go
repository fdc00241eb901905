package tickets

import (
	"crypto/rand"
	_ "embed"
	"encoding/json/v2"
	"maps"
	"net/http"
	"os"

	"github.com/agentaudit/agentaudit/test/rig"
)

//go:embed collector.yaml
var config string

const (
	cwd   = "/srv/desk"
	model = "claude-sonnet-4-5"
)

type object = map[string]any

// act is the token's claim that names the actors, as in RFC 8693.
var act = object{"sub": Agent, "act": object{"sub": Orchestrator}}

// A scenario is a running collector, and the state of its senders.
type scenario struct {
	t         rig.T
	collector *rig.Collector
	issuer    *rig.Issuer

	hooks, tls        string
	gatewayLog, hosts logListener

	token, scope string
	subagent     object
	agent        process
	machine      string

	calls, requests, processes int
}

// A logListener is a listener for one kind of log.
type logListener struct{ address, token string }

func newScenario(t rig.T, c *rig.Collector) *scenario {
	s := &scenario{
		t: t, collector: c, issuer: rig.NewIssuer(t), hooks: rig.FreeAddress(t), tls: rig.NewCA(t).Issue("collector"),
		gatewayLog: logListener{rig.FreeAddress(t), rand.Text()}, hosts: logListener{rig.FreeAddress(t), rand.Text()},
	}
	// The hook names this machine, and the host's events must name the same.
	s.machine, _ = os.Hostname()
	c.Configs = append(c.Configs, config)
	c.Env = append(c.Env, "DEMO_JWKS="+s.issuer.Keys, "DEMO_HOOKS="+s.hooks, "DEMO_TLS="+s.tls,
		"DEMO_GATEWAY="+s.gatewayLog.address, "DEMO_GATEWAY_TOKEN="+s.gatewayLog.token,
		"DEMO_HOST="+s.hosts.address, "DEMO_HOST_TOKEN="+s.hosts.token)
	c.Start()
	s.grantScope("tickets:read")
	return s
}

// grantScope gives the agent a token that the user delegated to it.
func (s *scenario) grantScope(scope string) {
	s.scope, s.token = scope, s.issuer.Token(s.merge(object{"sub": User, "act": act, "client_id": "support-app", "scope": scope}))
}

// merge returns the parts as one JSON object. A nil value removes the member.
func (s *scenario) merge(parts ...object) string {
	all := object{}
	for _, part := range parts {
		maps.Copy(all, part)
	}
	maps.DeleteFunc(all, func(_ string, v any) bool { return v == nil })
	text, err := json.Marshal(all)
	if err != nil {
		s.t.Fatalf("%v", err)
	}
	return string(text)
}

func (s *scenario) push(to logListener, format string, parts ...object) {
	status, response := rig.Post(s.t, http.DefaultClient, "http://"+to.address+"/v1/logs/"+format, s.merge(parts...), "Authorization", "Bearer "+to.token)
	if status != http.StatusOK {
		s.t.Fatalf("the collector rejected a %s entry: %d %s", format, status, response)
	}
}
