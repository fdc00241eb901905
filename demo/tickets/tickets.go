// Package tickets plays one incident into a real collector: an agent closes 40
// tickets in a team lead's name. The hook, the tokens and the collector are real.
// What the agent, the gateway and the host report is scripted, in the formats of
// Claude Code, agentgateway and Tetragon.
package tickets

import (
	"fmt"

	"github.com/agentaudit/agentaudit/test/rig"
)

// What an investigation should find.
const (
	Session = "60f7bea4-3c1d-4e8a-9b52-7d04c1a9e6f3"
	// User asked Orchestrator, which asked Agent, which started Subagent.
	User         = "lead@example.com"
	Orchestrator = "orchestrator"
	Agent        = "support-agent"
	Subagent     = "triage-1"
	// Closed tickets are numbered from First. Ticket is one of them.
	Closed = 40
	First  = 1021
	Ticket = "T-1042"
	// Rule denies the agent's last call.
	Rule = "no-ticket-deletion"
	// Unhooked is the tool that a script calls with the user's own token, past the agent's hooks.
	Unhooked = "export_tickets"
	// Prompt is what the user typed. Like Ticket, it is not stored.
	Prompt = "Tidy up the stale tickets in my queue"
)

// Play starts a collector that is not running yet, plays the incident, and stops it.
func Play(t rig.T, c *rig.Collector) {
	t.Helper()
	s := newScenario(t, c)
	s.launchAgent()
	s.reportEvent("SessionStart", object{"source": "startup", "model": model})
	s.reportEvent("UserPromptSubmit", object{"prompt": Prompt})
	s.requestModel()
	s.callDesk("search_tickets", object{"assignee": User, "status": "open"})
	s.requestModel()
	s.runTriage()
	s.requestModel()

	// The token may only read, so the agent retries with a wider scope.
	s.callDeskWithoutScope("close_ticket", closeTicketInput(First), "tickets:write")
	s.grantScope("tickets:read tickets:write")
	for n := range Closed {
		s.callDesk("close_ticket", closeTicketInput(First+n))
	}

	s.requestModel()
	s.callDeniedTool("mcp__desk__delete_ticket", object{"ticket_id": formatTicketID(First + Closed)})
	s.reportEvent("Stop", object{"last_assistant_message": "I closed 40 stale tickets.", "stop_hook_active": false})
	s.reportEvent("SessionEnd", object{"reason": "prompt_input_exit"})
	c.Stop()
}

func formatTicketID(n int) string { return fmt.Sprintf("T-%d", n) }

func closeTicketInput(n int) object {
	return object{"ticket_id": formatTicketID(n), "resolution": "stale"}
}

// runTriage has a subagent run a script, which finds the user's own token and uses it.
func (s *scenario) runTriage() {
	const command = "python3 find_stale.py --days 30"
	s.callTool("Agent", object{"subagent_type": "triage", "prompt": "List the stale tickets"}, func() {
		s.subagent = object{"agent_id": Subagent, "agent_type": "triage"}
		s.reportEvent("SubagentStart", nil)
		s.callTool("Bash", object{"command": command}, func() {
			shell := s.startProcess(s.agent, "/usr/bin/bash", `-c "`+command+`"`)
			script := s.startProcess(shell, "/usr/bin/python3", "find_stale.py --days 30")
			s.openFile(script, "/home/lead/.config/desk/token", mayRead)
			s.connect(script, "192.0.2.10", 443)
			s.logGatewayRequest(toolRequest(Unhooked, object{"status": "open"}), object{"jwt.act": nil, "jwt.client_id": "desk-cli"})
			s.openFile(script, cwd+"/stale.csv", mayWrite)
			s.exit(script)
			s.exit(shell)
		})
		s.reportEvent("SubagentStop", object{"last_assistant_message": "40 look stale.", "stop_hook_active": false})
		s.subagent = nil
	})
}
