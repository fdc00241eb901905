package catalog

import "github.com/agentaudit/agentaudit/internal/schema"

// Hermes is Hermes Agent. It is never sent "approve" or "modify": older releases ignore
// them and run the call, and the payload does not name the release.
var Hermes = Agent{
	Name: "hermes", Title: "Hermes Agent",
	Events: []Event{
		{Name: "on_session_start", Draft: schema.SessionStart},
		{Name: "pre_llm_call", Draft: schema.BeforePromptSubmit, Responses: Responses{AddContext: `{"context":$text}`}},
		{Name: "pre_command", Draft: schema.PromptExpansion},
		{Name: "pre_api_request", Draft: schema.BeforeModelRequest},
		{Name: "post_api_request", Draft: schema.AfterModelResponse},
		{Name: "subagent_start", Draft: schema.SubagentStart},
		{Name: "subagent_stop", Draft: schema.SubagentCompletion},
		{Name: "pre_tool_call", Draft: schema.BeforeToolUse, Responses: Responses{Deny: `{"action":"block","message":$text}`}},
		{Name: "pre_approval_request", Draft: schema.PermissionRequest},
		{Name: "post_approval_response", Draft: schema.PermissionDenied},
		{Name: "post_tool_call", Draft: schema.AfterToolUse},
		{Name: "post_llm_call", Draft: schema.AgentCompletion},
		{Name: "on_session_end", Draft: schema.AgentCompletion},
		{Name: "on_session_finalize", Draft: schema.SessionEnd},
		{Name: "on_session_reset"}, {Name: "api_request_error"}, {Name: "pre_auxiliary_call"}, {Name: "post_auxiliary_call"},
		{Name: "pre_verify", Unregistered: true},
	},
	Tools: []Tool{
		{"terminal", RunCommand, "command"}, {"read_file", ReadFile, "path"}, {"patch", WriteFile, "path"}, {"write_file", WriteFile, "path"},
		{"delegate_task", SpawnSubagent, "role"}, {"process", SendInput, "data"},
	},
	DerivedEvents: []string{schema.PostToolUseFailure},
	MCPNaming:     MCPNaming{Prefix: "mcp__", Separator: "__", Encoding: schema.NameEncoding{Replacement: '_'}, TruncatedLength: 64},
	Settings: Settings{
		Programs:  []string{"hermes"},
		Directory: ".hermes", WindowsDirectory: "hermes", File: "config.yaml", DirectoryVariable: "HERMES_HOME",
		HasProfiles: true,
		Layout:      HermesYAML,
		NextStep:    "Hermes skips these hooks until you consent to them: start it once with --accept-hooks",
		Consent:     HermesAllowlist,
		ProtectedPaths: []string{
			".hermes/config.yaml", ".hermes/shell-hooks-allowlist.json",
			".hermes/profiles/*/config.yaml", ".hermes/profiles/*/shell-hooks-allowlist.json",
			"AppData/Local/hermes/config.yaml", "AppData/Local/hermes/shell-hooks-allowlist.json",
			"AppData/Local/hermes/profiles/*/config.yaml", "AppData/Local/hermes/profiles/*/shell-hooks-allowlist.json",
		},
	},
}
