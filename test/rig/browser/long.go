package browser

import (
	"fmt"
	"time"

	"github.com/agentaudit/agentaudit/internal/analysis/query/querytest"
	"github.com/agentaudit/agentaudit/test/rig"
)

// LongSession is the id of the session in a LongStore.
const LongSession = "long"

// WriteLongStore writes a session of that many records, rounded up to five. Each five are a
// tool call, with a gateway request and a written file, /srv/N.csv, from 0 up.
func WriteLongStore(t rig.T, records int) *querytest.Store {
	t.Helper()
	s := querytest.New(t, rig.TempDir(t))
	c := s.NewChain("long", time.Now().Add(-time.Duration(records)*50*time.Millisecond))
	for n := 0; 5*n < records; n++ {
		arguments := fmt.Sprintf(`{"ticket_id": "hmac:0123abcd:%032x"}`, n)
		call := fmt.Sprintf(`"session_id": %q, "tool_name": "mcp__desk__export", "tool_use_id": "call-%d", "tool_input": %s`, LongSession, n, arguments)
		attributes := fmt.Sprintf(`"gen_ai.tool.call.id": "call-%d", "gen_ai.tool.name": "mcp__desk__export"`, n)
		const routed = `"gen_ai.tool.name": "export", "mcp.method.name": "tools/call"`
		for i, r := range [][4]string{
			{"agent.before_tool_use", "claude-code", call, attributes},
			{"gateway.before_request_forwarding", "agentgateway", fmt.Sprintf(`"action": "allow", "operation": "tools/call", "request_id": "r-%d", "request_body": %s`, n, arguments), routed},
			{"gateway.before_response_forwarding", "agentgateway", fmt.Sprintf(`"action": "allow", "request_id": "r-%d", "status": 200`, n), routed},
			{"host.before_file_modification", "sensor", fmt.Sprintf(`"operation": "write", "file_path": "/srv/%d.csv", "process_id": 7`, n), attributes},
			{"agent.after_tool_use", "claude-code", call, attributes},
		} {
			// A gateway's one line gives both the request and the response.
			input, derived := i, r[0] == "gateway.before_response_forwarding"
			if derived {
				input--
			}
			c.Now = c.Now.Add(50 * time.Millisecond)
			c.AddJSON(fmt.Sprintf(`{"event": %q, "id": "%d-%d", "derived": %t, "source": %q, "what": {%s}, "attributes": {%s}, "via": {"receiver": "test"},
				"where": {"host": "desk-7", "session_id": %q},
				"who": {"actor": "support-agent", "actor_chain": ["support-agent"], "assurance": "token", "mode": "delegation", "on_behalf_of": "lead@example.com"}}`,
				r[0], n, input, derived, r[1], r[2], r[3], LongSession))
		}
		if len(c.Lines) > 1<<20 || 5*(n+1) >= records {
			s.Seal(c)
		}
	}
	return s
}
