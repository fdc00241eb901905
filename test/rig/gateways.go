package rig

import (
	"fmt"
	"net/http"
)

// GatewayToken is what Gateways takes as a bearer token.
const GatewayToken = "gateway-token"

// Gateways is a collector on config/gateways.yaml, with its listeners on free ports.
type Gateways struct {
	*Collector
	HTTP, OTLPGRPC, OTLPHTTP string
}

// NewGateways prepares one. The configs are merged in last.
func NewGateways(t T, configs ...string) *Gateways {
	t.Helper()
	g := &Gateways{HTTP: FreeAddress(t), OTLPGRPC: FreeAddress(t), OTLPHTTP: FreeAddress(t)}
	ports := fmt.Sprintf("receivers: {gateway_log: {http: {endpoint: %q}}, otlp/gateway: {protocols: {grpc: {endpoint: %q}, http: {endpoint: %q}}}}",
		g.HTTP, g.OTLPGRPC, g.OTLPHTTP)
	g.Collector = NewCollector(t, append([]string{"local.yaml", "gateways.yaml", ports}, configs...)...)
	g.Env = append(g.Env, "AGENTAUDIT_GATEWAY_TOKEN="+GatewayToken)
	return g
}

// StartGateways is NewGateways and Start.
func StartGateways(t T, configs ...string) *Gateways {
	t.Helper()
	g := NewGateways(t, configs...)
	g.Start()
	return g
}

// URL returns where logs of a format are pushed.
func (g *Gateways) URL(format string) string { return "http://" + g.HTTP + "/v1/logs/" + format }

// Push sends logs that must be accepted, and returns the response body.
func (g *Gateways) Push(format, body string, headers ...string) string {
	g.t.Helper()
	status, responseBody := Post(g.t, http.DefaultClient, g.URL(format), body, append([]string{"Authorization", "Bearer " + GatewayToken}, headers...)...)
	if status != http.StatusOK {
		g.t.Fatalf("the push returned status %d: %s", status, responseBody)
	}
	return responseBody
}
