package catalog

import "github.com/agentaudit/agentaudit/internal/schema"

// QwenCode is Qwen Code. It ignores a changed input or result, and context for a subagent.
var QwenCode = Agent{
	Name: "qwen-code", Title: "Qwen Code", TestedVersion: "0.24.4",
	Events: []Event{
		{Name: "SessionStart", Draft: schema.SessionStart, Responses: Responses{AddContext: addContext}},
		{Name: "UserPromptSubmit", Draft: schema.BeforePromptSubmit, Responses: Responses{Deny: block, AddContext: addContext}},
		{Name: "UserPromptExpansion", Draft: schema.PromptExpansion, Responses: Responses{Deny: block, AddContext: addContext}},
		{Name: "PreCompact", Draft: schema.BeforeContextCompaction},
		{Name: "PostCompact", Draft: schema.AfterContextCompaction},
		{Name: "SubagentStart", Draft: schema.SubagentStart},
		{Name: "SubagentStop", Draft: schema.SubagentCompletion, Responses: Responses{Continue: block}},
		{Name: "PreToolUse", Draft: schema.BeforeToolUse, Responses: Responses{Deny: denyTool, Ask: askTool}},
		{Name: "PermissionRequest", Draft: schema.PermissionRequest, Responses: Responses{Deny: denyRequest}},
		{Name: "PermissionDenied", Draft: schema.PermissionDenied},
		{Name: "PostToolUse", Draft: schema.AfterToolUse, Responses: Responses{Withhold: stopTurn, AddContext: addContext}},
		{Name: "PostToolBatch", Draft: schema.ToolBatchCompletion},
		{Name: "PostToolUseFailure", Draft: schema.PostToolUseFailure},
		{Name: "Stop", Draft: schema.AgentCompletion, Responses: Responses{Continue: block}},
		{Name: "StopFailure", Draft: schema.AgentCompletion},
		{Name: "SessionEnd", Draft: schema.SessionEnd},
		{Name: "Notification"}, {Name: "MessageDisplay"}, {Name: "InstructionsLoaded"},
		{Name: "SessionDelete"}, {Name: "TodoCreated"}, {Name: "TodoCompleted"},
	},
	Tools: []Tool{
		{"run_shell_command", RunCommand, "command"}, {"monitor", RunCommand, "command"}, {"read_file", ReadFile, "file_path"},
		{"edit", WriteFile, "file_path"}, {"write_file", WriteFile, "file_path"}, {"notebook_edit", WriteFile, "notebook_path"},
		{"agent", SpawnSubagent, "subagent_type"},
	},
	MCPNaming:           MCPNaming{Prefix: "mcp__", Separator: "__", Encoding: schema.NameEncoding{Replacement: '_', Kept: "-"}},
	TranscriptDirectory: ".qwen",
	Settings: Settings{
		Programs:  []string{"qwen"},
		Directory: ".qwen", File: "settings.json", DirectoryVariable: "QWEN_HOME",
		ManagedDirectory: SystemPaths{
			Linux: "/etc/qwen-code", Darwin: "/Library/Application Support/QwenCode", Windows: "C:/ProgramData/qwen-code",
		},
		ManagedFile: "settings.json",
		Layout:      GroupedJSON, Syntax: BOM | Comments,
		Handler:        Handler{Members: commandHandler},
		Toggles:        []Toggle{{Key: "disableAllHooks", Value: "true"}},
		ProtectedPaths: []string{".qwen/settings.json"},
	},
}
