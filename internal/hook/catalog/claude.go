package catalog

import "github.com/agentaudit/agentaudit/internal/schema"

// Response templates of Claude Code, which several other agents also accept.
const (
	specificOutputPrefix = `{"hookSpecificOutput":{"hookEventName":"$event",`
	denyTool             = specificOutputPrefix + `"permissionDecision":"deny","permissionDecisionReason":$text}}`
	askTool              = specificOutputPrefix + `"permissionDecision":"ask","permissionDecisionReason":$text}}`
	denyRequest          = specificOutputPrefix + `"decision":{"behavior":"deny","message":$text}}}`
	addContext           = specificOutputPrefix + `"additionalContext":$text}}`
	updateInput          = specificOutputPrefix + `"updatedInput":$value}}`
	updateOutput         = specificOutputPrefix + `"updatedToolOutput":$value}}`
	block                = `{"decision":"block","reason":$text}`
	stopTurn             = `{"continue":false,"stopReason":$text}`
)

const commandHandler = `"type":"command","command":$command,"timeout":$seconds`

// ClaudeCode is Anthropic's Claude Code.
var ClaudeCode = Agent{
	Name: "claude-code", Title: "Claude Code", TestedVersion: "2.1.358",
	Events: []Event{
		{Name: "SessionStart", Draft: schema.SessionStart, Responses: Responses{AddContext: addContext}},
		{Name: "UserPromptSubmit", Draft: schema.BeforePromptSubmit, Responses: Responses{Deny: block, AddContext: addContext}},
		{Name: "UserPromptExpansion", Draft: schema.PromptExpansion, Responses: Responses{Deny: block, AddContext: addContext}},
		{Name: "PreCompact", Draft: schema.BeforeContextCompaction, Responses: Responses{Deny: block}},
		{Name: "PostCompact", Draft: schema.AfterContextCompaction},
		{Name: "SubagentStart", Draft: schema.SubagentStart, Responses: Responses{AddContext: addContext}},
		{Name: "SubagentStop", Draft: schema.SubagentCompletion, Responses: Responses{Continue: block}},
		{Name: "PreToolUse", Draft: schema.BeforeToolUse, Responses: Responses{Deny: denyTool, Ask: askTool, Mask: updateInput}},
		{Name: "PermissionRequest", Draft: schema.PermissionRequest, Responses: Responses{Deny: denyRequest}},
		{Name: "PermissionDenied", Draft: schema.PermissionDenied},
		{Name: "PostToolUse", Draft: schema.AfterToolUse, Responses: Responses{Mask: updateOutput, Withhold: updateOutput, AddContext: addContext}},
		{Name: "PostToolBatch", Draft: schema.ToolBatchCompletion},
		{Name: "PostToolUseFailure", Draft: schema.PostToolUseFailure},
		{Name: "Stop", Draft: schema.AgentCompletion, Responses: Responses{Continue: block}},
		{Name: "StopFailure", Draft: schema.AgentCompletion},
		{Name: "SessionEnd", Draft: schema.SessionEnd},
		{Name: "Setup"}, {Name: "Notification"}, {Name: "MessageDisplay"}, {Name: "InstructionsLoaded"}, {Name: "ConfigChange"},
		{Name: "CwdChanged"}, {Name: "DirectoryAdded"}, {Name: "FileChanged"}, {Name: "TaskCreated"}, {Name: "TaskCompleted"},
		{Name: "TeammateIdle"}, {Name: "Elicitation"}, {Name: "ElicitationResult"}, {Name: "PreModelSwitch"}, {Name: "PostModelSwitch"},
		{Name: "WorktreeCreate", Unregistered: true}, {Name: "WorktreeRemove", Unregistered: true},
	},
	Tools: []Tool{
		{"Bash", RunCommand, "command"}, {"PowerShell", RunCommand, "command"}, {"Monitor", RunCommand, "command"}, {"Read", ReadFile, "file_path"},
		{"Edit", WriteFile, "file_path"}, {"MultiEdit", WriteFile, "file_path"}, {"Write", WriteFile, "file_path"},
		{"NotebookEdit", WriteFile, "notebook_path"}, {"Agent", SpawnSubagent, "subagent_type"}, {"Task", SpawnSubagent, "subagent_type"},
	},
	MCPNaming:           MCPNaming{Prefix: "mcp__", Separator: "__", Encoding: schema.NameEncoding{Replacement: '_', Kept: "-"}},
	TranscriptDirectory: ".claude",
	Settings: Settings{
		Programs:  []string{"claude"},
		Directory: ".claude", File: "settings.json", DirectoryVariable: "CLAUDE_CONFIG_DIR",
		ManagedDirectory: SystemPaths{
			Linux: "/etc/claude-code", Darwin: "/Library/Application Support/ClaudeCode", Windows: "C:/Program Files/ClaudeCode",
		},
		ManagedFile: "managed-settings.json",
		Layout:      GroupedJSON, Syntax: BOM,
		Handler: Handler{Members: commandHandler, FailClosedMembers: `"onFailure":"block"`},
		Toggles: []Toggle{
			{Key: "disableAllHooks", Value: "true", Scoped: true},
			{Key: "allowManagedHooksOnly", Value: "true", AllowsManaged: true},
		},
		ProtectedPaths: []string{".claude/settings.json", ".claude/settings.local.json"},
	},
}
