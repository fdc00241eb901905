package catalog

import "github.com/agentaudit/agentaudit/internal/schema"

const (
	// Cursor blocks on anything but an explicit allow.
	cursorAllow    = `{"permission":"allow"}`
	cursorDeny     = `{"permission":"deny","user_message":$text,"agent_message":$text}`
	cursorContext  = `{"additional_context":$text}`
	cursorOutput   = `{"updated_mcp_tool_output":$value}`
	cursorFollowup = `{"followup_message":$text}`
)

// Cursor is the Cursor editor and its CLI. It is never sent "ask": in Auto-review mode
// the call can then run unprompted, and the payload does not name the mode.
var Cursor = Agent{
	Name: "cursor", Title: "Cursor",
	Events: []Event{
		{Name: "sessionStart", Draft: schema.SessionStart, Responses: Responses{AddContext: cursorContext, SetVariables: `{"env":$value}`}},
		{Name: "beforeSubmitPrompt", Alias: "UserPromptSubmit", Draft: schema.BeforePromptSubmit, Responses: Responses{
			NoObjection: `{"continue":true}`, Deny: `{"continue":false,"user_message":$text}`,
		}},
		{Name: "afterAgentResponse", Draft: schema.AfterModelResponse},
		{Name: "preCompact", Draft: schema.BeforeContextCompaction},
		{Name: "subagentStart", Draft: schema.SubagentStart, Responses: Responses{NoObjection: cursorAllow, Deny: cursorDeny}},
		{Name: "subagentStop", Draft: schema.SubagentCompletion, Responses: Responses{Continue: cursorFollowup}},
		{Name: "preToolUse", Draft: schema.BeforeToolUse, Responses: Responses{
			NoObjection: cursorAllow, Deny: cursorDeny, Mask: `{"permission":"allow","updated_input":$value}`,
		}},
		{Name: "postToolUse", Draft: schema.AfterToolUse, Responses: Responses{Mask: cursorOutput, Withhold: cursorOutput, AddContext: cursorContext}},
		{Name: "postToolUseFailure", Draft: schema.PostToolUseFailure},
		{Name: "beforeMCPExecution", Draft: schema.BeforeMCPExecution, Responses: Responses{NoObjection: cursorAllow, Deny: cursorDeny}},
		{Name: "afterMCPExecution", Draft: schema.AfterMCPExecution},
		{Name: "beforeShellExecution", Draft: schema.BeforeCommandExecution, Responses: Responses{NoObjection: cursorAllow, Deny: cursorDeny}},
		{Name: "afterShellExecution", Draft: schema.AfterCommandExecution},
		{Name: "beforeReadFile", Draft: schema.BeforeFileAccess, Responses: Responses{NoObjection: cursorAllow, Deny: cursorDeny}},
		{Name: "beforeTabFileRead", Draft: schema.BeforeFileAccess, Responses: Responses{NoObjection: cursorAllow, Deny: `{"permission":"deny"}`}},
		{Name: "afterFileEdit", Draft: schema.AfterFileModification},
		{Name: "afterTabFileEdit", Draft: schema.AfterFileModification},
		{Name: "stop", Draft: schema.AgentCompletion, Responses: Responses{Continue: cursorFollowup}},
		{Name: "sessionEnd", Draft: schema.SessionEnd},
		{Name: "afterAgentThought"}, {Name: "workspaceOpen"},
	},
	Tools: []Tool{
		{"Shell", RunCommand, "command"}, {"Read", ReadFile, "file_path"}, {"Write", WriteFile, "file_path"}, {"Delete", DeleteFile, "file_path"},
	},
	DerivedEvents: []string{schema.PermissionDenied},
	MCPNaming:     MCPNaming{Prefix: "MCP:"},
	Settings: Settings{
		Programs:  []string{"cursor", "cursor-agent"},
		Directory: ".cursor", File: "hooks.json",
		ManagedDirectory: SystemPaths{
			Linux: "/etc/cursor", Darwin: "/Library/Application Support/Cursor", Windows: "C:/ProgramData/Cursor",
		},
		ManagedFile: "hooks.json",
		Layout:      VersionedJSON, Syntax: JSON5, // The syntax that Cursor rejects is undocumented.
		Handler:        Handler{Members: `"command":$nativeCommand,"timeout":$seconds`, FailClosedMembers: `"failClosed":true`},
		ProtectedPaths: []string{".cursor/hooks.json"},
	},
}
