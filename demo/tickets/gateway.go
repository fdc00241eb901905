package tickets

import (
	"fmt"
	"net/http"
	"time"

	"github.com/agentaudit/agentaudit/test/rig"
)

// logGatewayRequest sends a line of agentgateway's access log, for a request with the agent's token.
func (s *scenario) logGatewayRequest(parts ...object) {
	const duration = 5 * time.Millisecond
	time.Sleep(duration)
	s.requests++
	s.push(s.gatewayLog, "agentgateway", append([]object{{
		"level": "info", "time": time.Now().UTC(), "duration": duration.String(), "scope": "request", "gateway": "default/default", "listener": "main",
		"src.addr": "198.51.100.7:52998", "http.method": "POST", "http.host": "ai.example.com", "http.status": http.StatusOK,
		"request_id": fmt.Sprintf("req-%03d", s.requests), "session_id": Session,
		"jwt.iss": rig.IssuerURL, "jwt.sub": User, "jwt.act": act, "jwt.scope": s.scope, "jwt.client_id": "support-app",
	}}, parts...)...)
}

// requestModel logs a request to the model.
func (s *scenario) requestModel() {
	s.logGatewayRequest(object{
		"route": "default/llm", "protocol": "llm", "endpoint": "models.example.com:443", "http.path": "/v1/messages",
		"gen_ai.operation.name": "chat", "gen_ai.provider.name": "anthropic", "gen_ai.request.model": model,
		"gen_ai.usage.input_tokens": 1800 + 90*s.calls, "gen_ai.usage.output_tokens": 240,
	})
}

func toolRequest(tool string, input object) object {
	return object{
		"route": "default/mcp", "protocol": "mcp", "http.path": "/mcp", "mcp.method.name": "tools/call", "mcp.target": "desk",
		"gen_ai.tool.name": tool, "request_body": input, "response_body": object{"isError": false},
	}
}
