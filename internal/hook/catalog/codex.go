package catalog

import "github.com/agentaudit/agentaudit/internal/schema"

// Codex is OpenAI's Codex CLI. It cannot ask, and changes a tool's input only with a grant.
var Codex = Agent{
	Name: "codex", Title: "Codex CLI", TestedVersion: "0.177.4",
	Events: []Event{
		{Name: "SessionStart", Draft: schema.SessionStart, Responses: Responses{AddContext: addContext}},
		{Name: "UserPromptSubmit", Draft: schema.BeforePromptSubmit, Responses: Responses{Deny: block, AddContext: addContext}},
		{Name: "PreCompact", Draft: schema.BeforeContextCompaction},
		{Name: "PostCompact", Draft: schema.AfterContextCompaction},
		{Name: "SubagentStart", Draft: schema.SubagentStart, Responses: Responses{AddContext: addContext}},
		{Name: "SubagentStop", Draft: schema.SubagentCompletion, Responses: Responses{Continue: block}},
		{Name: "PreToolUse", Draft: schema.BeforeToolUse, Responses: Responses{Deny: denyTool}},
		{Name: "PermissionRequest", Draft: schema.PermissionRequest, Responses: Responses{Deny: denyRequest}},
		{Name: "PostToolUse", Draft: schema.AfterToolUse, Responses: Responses{Mask: block, Withhold: block, AddContext: addContext}},
		{Name: "Stop", Draft: schema.AgentCompletion, Responses: Responses{Continue: block}},
		{Name: "Interrupt", Draft: schema.AgentCompletion, MaxSeconds: 3},
		{Name: "SessionEnd", Draft: schema.SessionEnd, MaxSeconds: 3},
	},
	Tools: []Tool{
		{"Bash", RunCommand, "command"}, {"view_image", ReadFile, "path"}, {"apply_patch", WriteFile, "path"}, {"spawn_agent", SpawnSubagent, "agent_type"},
	},
	MCPNaming:           MCPNaming{Prefix: "mcp__", Separator: "__", Encoding: schema.NameEncoding{Replacement: '_'}},
	TranscriptDirectory: ".codex",
	Settings: Settings{
		Programs:  []string{"codex"},
		Directory: ".codex", File: "hooks.json", DirectoryVariable: "CODEX_HOME",
		ManagedDirectory: SystemPaths{Linux: "/etc/codex", Darwin: "/etc/codex"},
		ManagedFile:      "hooks.json",
		Layout:           GroupedJSON,
		Handler:          Handler{Members: commandHandler, FailClosedMembers: `"onFailure":"block"`},
		NextStep:         "Codex skips these hooks until you trust them: start codex and enter /hooks",
		Consent:          CodexTrust,
		ProtectedPaths:   []string{".codex/hooks.json", ".codex/config.toml"},
	},
}
