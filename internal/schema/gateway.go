package schema

import "slices"

// The draft's events at the gateway.
const (
	BeforeRequestForwarding  = "gateway.before_request_forwarding"
	BeforeResponseForwarding = "gateway.before_response_forwarding"
)

func listGatewayEvents() []Event {
	var (
		action = optionalClaim("action", String, Enum)
		// Gateways quote prompts and keys in their reasons.
		reason = optionalClaim("action_reason", String, Content)
	)
	return numberEvents([]Event{{
		Name: BeforeRequestForwarding, Description: "A gateway received a request.", AllowedActions: Deny | Mask,
		Claims: []Claim{
			optionalClaim("caller", String, Metadata), requiredClaim("destination", String, Endpoint),
			optionalClaim("protocol", String, Enum), optionalClaim("operation", String, Endpoint),
			action, reason, optionalClaim("request_body", Any, Arguments),
		},
	}, {
		Name: BeforeResponseForwarding, Description: "A gateway responded to a request.", AllowedActions: Deny | Mask,
		Claims: []Claim{
			optionalClaim("status", String|Integer, Enum), action, reason, optionalClaim("response_body", Any, Content),
			optionalClaim("error", String, Content), requiredClaim("duration", Number, Metadata), optionalClaim("usage", Object, Counts),
		},
	}}, requiredClaim("request_id", String, Metadata))
}

func listGatewayAttributes() []Attribute {
	return slices.Concat(
		newAttributes(Metadata, "http.response.status_code", "client.address", "gen_ai.request.stream", "gen_ai.request.max_tokens",
			"gen_ai.request.temperature", "gen_ai.request.top_p", "gen_ai.request.seed", "gen_ai.request.frequency_penalty",
			"gen_ai.request.presence_penalty"),
		// Some gateways' MCP session ids are long tokens, which class Enum digests.
		newAttributes(Enum, "http.request.method", "jsonrpc.request.id", "mcp.session.id"),
		newAttributes(Content, "url.path", "mcp.resource.uri"),
		[]Attribute{
			{"agentaudit.a2a.context_id", Metadata, "The A2A context."},
			{"agentaudit.a2a.task_id", Metadata, "The A2A task."},
			{"agentaudit.gateway.ambiguous", Metadata, "A value in a text log line imitated other fields."},
			{"agentaudit.gateway.cause", Enum, "The gateway's reason code for its action, or the guardrail's name."},
			{"agentaudit.gateway.group", Enum, "What the attempts of one request share, such as LiteLLM's trace_id."},
			{"agentaudit.gateway.key", Content, "LiteLLM's hash of the caller's key."},
			{"agentaudit.gateway.route", Metadata, "The gateway's route, or the model alias that the client asked for."},
			{"agentaudit.gateway.team", Metadata, "The team that the caller's key belongs to."},
			{"agentaudit.gateway.upstream", Endpoint, "Where the gateway sent the request, or else where it was addressed."},
		})
}
