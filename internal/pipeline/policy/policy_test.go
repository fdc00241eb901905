package policy_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/format/formattest"
	"github.com/agentaudit/agentaudit/internal/hook/catalog"
	"github.com/agentaudit/agentaudit/internal/pipeline/identity"
	"github.com/agentaudit/agentaudit/internal/pipeline/policy"
	"github.com/agentaudit/agentaudit/internal/record"
	"github.com/agentaudit/agentaudit/internal/schema"
)

const (
	before = `{"session_id":"s","hook_event_name":"PreToolUse","tool_name":"Bash","tool_input":{"command":"echo SECRET"}}`
	after  = `{"session_id":"s","hook_event_name":"PostToolUse","tool_name":"Bash","tool_input":{},"tool_response":"SECRET"}`
	broken = `ParseJSON(log.body["tool_name"])["a"] == 1`
)

func newNamedRule(name, action, event, when string) policy.Rule {
	r := newRule(action, event)
	r.Name, r.When = name, when
	return r
}

func TestRuleCombinations(t *testing.T) {
	tool := func(name, action string) policy.Rule { return newNamedRule(name, action, schema.BeforeToolUse, "") }
	result := func(name, action string) policy.Rule { return newNamedRule(name, action, schema.AfterToolUse, "") }
	monitored := func(r policy.Rule) policy.Rule { r.Monitor = true; return r }
	type rules = []policy.Rule
	for name, c := range map[string]struct {
		format, payload    string
		rules              rules
		response, decision string
	}{
		"no match leaves no decision": {"claude-code", before, rules{newNamedRule("a", "deny", schema.BeforeToolUse, `body["tool_name"] == "Read"`)}, `^\{\}$`, ""},
		"a pass ends the list and grants nothing": {
			"claude-code", before, rules{tool("a", "pass"), tool("b", "deny")}, `^\{\}$`, `{"action": "pass", "rule": "a"}`,
		},
		"a later denial beats a question": {
			"claude-code", before, rules{tool("a", "ask"), tool("b", "deny")}, `"deny"`,
			`{"action": "deny", "also": ["a: none (wanted ask, overruled)"], "rule": "b"}`,
		},
		"a question and a mask go together": {
			"claude-code", before, rules{tool("a", "mask"), tool("b", "ask")}, `"ask".*\[masked\]`, `{"action": "ask", "also": ["a: mask"], "rule": "b"}`,
		},
		"withholding beats a mask, and context stays": {
			"claude-code", after, rules{result("a", "mask"), result("b", "add_context"), result("c", "withhold")}, `"T".*withheld`,
			`{"action": "withhold", "also": ["b: add_context", "a: none (wanted mask, overruled)"], "rule": "c"}`,
		},
		"a monitored denial does not end the list": {
			"claude-code", before, rules{monitored(tool("a", "deny")), tool("b", "ask")}, `"ask"`,
			`{"action": "ask", "also": ["a: none (wanted deny, monitor)"], "rule": "b"}`,
		},
		"a failure at a critical event denies": {
			"claude-code", before, rules{newNamedRule("a", "pass", schema.BeforeToolUse, broken)}, `"deny"`,
			`{"action": "deny", "cause": "error", "rule": "a", "wanted": "pass"}`,
		},
		"a monitored failure does not": {
			"claude-code", before, rules{monitored(newNamedRule("a", "deny", schema.BeforeToolUse, broken))}, `^\{\}$`,
			`{"action": "none", "cause": "error", "rule": "a", "wanted": "deny"}`,
		},
		"a failure to check a result withholds it": {
			"claude-code", after, rules{newNamedRule("a", "mask", schema.AfterToolUse, broken)}, `withheld`,
			`{"action": "withhold", "cause": "error", "rule": "a", "wanted": "mask"}`,
		},
		"any other failure is only recorded": {
			"claude-code", after, rules{newNamedRule("a", "add_context", schema.AfterToolUse, broken)}, `^\{\}$`,
			`{"action": "none", "cause": "error", "rule": "a", "wanted": "add_context"}`,
		},
		"an agent is told to go on only once": {
			"claude-code", `{"session_id":"s","hook_event_name":"Stop","stop_hook_active":true}`, rules{newRule("continue", schema.AgentCompletion)}, `^\{\}$`, "",
		},
		"each reading of an MCP name is checked, and none earns a pass": {
			"codex", `{"session_id":"s","hook_event_name":"PreToolUse","tool_name":"mcp__desk__prod__drop","tool_input":{}}`,
			rules{
				newNamedRule("a", "pass", schema.BeforeMCPExecution, `body["mcp_server_name"] == "desk"`),
				newNamedRule("b", "deny", schema.BeforeMCPExecution, `body["mcp_server_name"] == "desk__prod"`),
			}, `"deny"`, `{"action": "deny", "rule": "b"}`,
		},
	} {
		response, decision := decidePayload(t, compilePolicy(t, c.rules...), c.format, c.payload)
		assert.Regexp(t, c.response, response, name)
		assert.Equal(t, c.decision, decision.Text(), name)
	}
}

func TestConflictingResponsesDeny(t *testing.T) {
	call := newHookCall(t, "claude-code", before, nil)
	call.Call.Event = &catalog.Event{Responses: catalog.Responses{Deny: `{"action":"deny"}`, Ask: `{"action":"ask"}`, Mask: `{"action":"mask","input":$value}`}}
	response := call.applyPolicy(compilePolicy(t, newNamedRule("a", "ask", schema.BeforeToolUse, ""), newNamedRule("b", "mask", schema.BeforeToolUse, "")))
	require.JSONEq(t, `{"action":"deny"}`, response)
}

func TestMonitorModeCoversEveryRule(t *testing.T) {
	p, err := policy.New(&policy.Config{Monitor: true, Rules: []policy.Rule{newRule("deny", schema.BeforeToolUse)}}, collectorPaths)
	require.NoError(t, err)
	response, decision := decidePayload(t, p, "claude-code", before)
	require.Equal(t, "{}", response)
	require.Equal(t, "monitor", decision.Get("cause").Str())
}

func TestActorChainIsHiddenFromRules(t *testing.T) {
	caller := &identity.Who{OnBehalfOf: "lead@example.com", Assurance: schema.AssuranceToken, Mode: schema.ModeDelegation, Actors: []string{"support", "orchestrator"}}
	const spawn = `{"session_id":"s","hook_event_name":"PreToolUse","agent_id":"admin","tool_name":"Agent","tool_input":{"command":"SECRET"}}`
	for when, isMatch := range map[string]bool{
		`attributes["agentaudit.who"]["on_behalf_of"] == "lead@example.com"`: true,
		`attributes["agentaudit.who"]["actor"] == "support"`:                 true,
		`attributes["gen_ai.agent.id"] == "admin"`:                           true,
		`IsMatch(String(attributes), "support")`:                             true,
		`IsMatch(String(attributes), "orchestrator")`:                        false,
		`IsMatch(String(attributes["agentaudit.who"]), "admin")`:             false,
	} {
		for _, event := range []string{schema.BeforeToolUse, schema.SubagentStart} {
			call := newHookCall(t, "claude-code", spawn, caller)
			sent := string(formattest.FormatLines(call.logs))
			require.Contains(t, sent, `"actor_chain": ["subagent:admin", "support", "orchestrator"]`)
			call.applyPolicy(compilePolicy(t, newNamedRule("m", "mask", schema.BeforeToolUse, ""), newNamedRule("r", "deny", event, when)))
			for r := range record.All(call.logs) {
				assert.Equal(t, isMatch, r.Get(record.Decision, "action").Str() == "deny", when)
				r.Attributes().Remove(record.Decision)
			}
			assert.Equal(t, sent, string(formattest.FormatLines(call.logs)), "the record keeps what was sent")
		}
	}
}

func TestInvalidRuleIsRejected(t *testing.T) {
	tool := []string{schema.BeforeToolUse}
	for message, r := range map[string]policy.Rule{
		"name must be":                {Events: tool, Action: "deny"},
		"another rule has that name":  {Name: "protect-audit", Events: tool, Action: "deny"},
		`action "allow": use one of`:  {Name: "r", Events: tool, Action: "allow"},
		"events: list some of":        {Name: "r", Action: "deny"},
		"deny is not possible at":     newRule("deny", schema.AfterToolUse),
		"mask needs pattern":          {Name: "r", Events: tool, Action: "mask"},
		"deny takes no pattern":       {Name: "r", Events: tool, Action: "deny", Pattern: "x"},
		"matches the empty text":      {Name: "r", Events: tool, Action: "mask", Pattern: "x*"},
		`have no claim "command"`:     newNamedRule("r", "deny", schema.BeforeToolUse, `log.body["command"] == "ls"`),
		"earlier actors are history":  newNamedRule("r", "deny", schema.BeforeToolUse, `attributes["agentaudit.who"]["actor_chain"][1] == "x"`),
		"when: ":                      newNamedRule("r", "deny", schema.BeforeToolUse, `IsMatch(`),
		`path ".env" must start with`: newNamedRule("r", "deny", schema.BeforeToolUse, `Reads([".env"])`),
	} {
		_, err := policy.New(&policy.Config{ProtectAudit: true, Rules: []policy.Rule{r}}, collectorPaths)
		assert.ErrorContains(t, err, message)
	}
}
