package catalog

import "github.com/agentaudit/agentaudit/internal/schema"

// CopilotVSCode is GitHub Copilot in VS Code, which runs the hooks registered for the CLI.
// It cannot withhold: blocking a result appends a notice and removes nothing.
var CopilotVSCode = Agent{
	Name: "copilot", Title: "Copilot in VS Code",
	Events: []Event{
		{Name: "SessionStart", Draft: schema.SessionStart, Responses: Responses{AddContext: addContext}},
		{Name: "UserPromptSubmit", Alias: "userPromptSubmitted", Draft: schema.BeforePromptSubmit, Responses: Responses{Deny: stopTurn, AddContext: addContext}},
		{Name: "PreCompact", Draft: schema.BeforeContextCompaction},
		{Name: "SubagentStart", Draft: schema.SubagentStart, Responses: Responses{AddContext: addContext}},
		{Name: "SubagentStop", Draft: schema.SubagentCompletion, Responses: Responses{Continue: block}},
		{Name: "PreToolUse", Draft: schema.BeforeToolUse, Responses: Responses{Deny: denyTool, Ask: askTool, Mask: updateInput}},
		{Name: "PostToolUse", Draft: schema.AfterToolUse, Responses: Responses{AddContext: addContext}},
		{Name: "Stop", Alias: "agentStop", Draft: schema.AgentCompletion, Responses: Responses{Continue: specificOutputPrefix + `"decision":"block","reason":$text}}`}},
	},
	Tools: []Tool{
		{"run_in_terminal", RunCommand, "command"}, {"runTerminalCommand", RunCommand, "command"},
		{"send_to_terminal", SendInput, "command"}, {"create_and_run_task", RunTask, "task"}, {"read_file", ReadFile, "filePath"},
		{"replace_string_in_file", WriteFile, "filePath"}, {"multi_replace_string_in_file", WriteFile, "filePath"},
		{"create_file", WriteFile, "filePath"}, {"insert_edit_into_file", WriteFile, "filePath"},
		{"edit_notebook_file", WriteFile, "filePath"}, {"apply_patch", WriteFile, "filePath"}, {"runSubagent", SpawnSubagent, "agentName"},
	},
	MCPNaming: MCPNaming{Prefix: "mcp_", Separator: "_", TruncatedLength: 64, Encoding: schema.NameEncoding{
		Replacement: '_', Kept: "-.", Lowercase: true, TruncatedLength: 13, Numbered: true,
	}},
}
