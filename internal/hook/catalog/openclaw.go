package catalog

import "github.com/agentaudit/agentaudit/internal/schema"

// OpenClaw is reached through our plugin, which sends {"hook", "event", "ctx"}
// and returns the response from its handler.
var OpenClaw = Agent{
	Name: "openclaw", Title: "OpenClaw", TestedVersion: "2026.9.6",
	Events: []Event{
		{Name: "session_start", Draft: schema.SessionStart},
		{Name: "before_agent_run", Draft: schema.BeforePromptSubmit, Responses: Responses{Deny: `{"outcome":"block","reason":$text}`}},
		{Name: "llm_input", Draft: schema.BeforeModelRequest},
		{Name: "llm_output", Draft: schema.AfterModelResponse},
		{Name: "model_call_started", Draft: schema.BeforeModelRequest},
		{Name: "model_call_ended", Draft: schema.AfterModelResponse},
		{Name: "before_compaction", Draft: schema.BeforeContextCompaction},
		{Name: "after_compaction", Draft: schema.AfterContextCompaction},
		{Name: "subagent_spawned", Draft: schema.SubagentStart},
		{Name: "subagent_ended", Draft: schema.SubagentCompletion},
		{Name: "before_tool_call", Draft: schema.BeforeToolUse, Responses: Responses{
			Deny: `{"block":true,"blockReason":$text}`,
			Ask:  `{"requireApproval":{"title":"agentaudit","description":$text}}`,
			Mask: `{"params":$value}`,
		}},
		{Name: "after_tool_call", Draft: schema.AfterToolUse},
		{Name: "before_agent_finalize", Draft: schema.AgentCompletion, Responses: Responses{Continue: `{"action":"revise","reason":$text}`}},
		{Name: "agent_end", Draft: schema.AgentCompletion},
		{Name: "session_end", Draft: schema.SessionEnd},
	},
	Tools: []Tool{
		{"exec", RunCommand, "command"}, {"read", ReadFile, "path"}, {"edit", WriteFile, "path"}, {"write", WriteFile, "path"},
		{"apply_patch", WriteFile, "path"}, {"sessions_spawn", SpawnSubagent, "agentId"}, {"process", SendInput, "data"},
	},
	DerivedEvents: []string{schema.PermissionDenied, schema.PostToolUseFailure},
	MCPNaming: MCPNaming{Separator: "__", TruncatedLength: 64, Encoding: schema.NameEncoding{
		Replacement: '-', Kept: "_", TruncatedLength: 30, Numbered: true, NumberSeparator: "-",
	}},
	Settings: Settings{
		Programs:  []string{"openclaw"},
		Directory: ".openclaw", File: "openclaw.json",
		DirectoryVariable: "OPENCLAW_STATE_DIR", FileVariable: "OPENCLAW_CONFIG_PATH",
		Layout:   OpenClawPlugin,
		NextStep: "a running OpenClaw gateway must be restarted to load the plugin",
		Toggles: []Toggle{
			{Key: "plugins.enabled", Value: "false"},
			{Key: "plugins.deny", Value: HookName},
			{Key: "plugins.entries." + HookName + ".enabled", Value: "false"},
		},
		ProtectedPaths: []string{".openclaw/openclaw.json", ".openclaw/" + HookName},
	},
}
