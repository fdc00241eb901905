package catalog

import "github.com/agentaudit/agentaudit/internal/schema"

const (
	geminiDeny = `{"decision":"deny","reason":$text}`
	// After a denial of a response, the chunk is still shown. It has to be replaced.
	geminiResponse = specificOutputPrefix + `"llm_response":$value}}`
)

// GeminiCLI is Google's Gemini CLI.
var GeminiCLI = Agent{
	Name: "gemini-cli", Title: "Gemini CLI", TestedVersion: "0.72.0",
	Events: []Event{
		{Name: "SessionStart", Draft: schema.SessionStart, Responses: Responses{AddContext: addContext}},
		{Name: "BeforeAgent", Draft: schema.BeforePromptSubmit, Responses: Responses{Deny: geminiDeny, AddContext: addContext}},
		{Name: "BeforeModel", Draft: schema.BeforeModelRequest, Responses: Responses{Deny: geminiDeny, Mask: specificOutputPrefix + `"llm_request":{"messages":$value}}}`}},
		{Name: "AfterModel", Draft: schema.AfterModelResponse, Responses: Responses{Mask: geminiResponse, Withhold: geminiResponse}},
		{Name: "PreCompress", Draft: schema.BeforeContextCompaction},
		{Name: "BeforeTool", Draft: schema.BeforeToolUse, Responses: Responses{
			Deny: geminiDeny, Ask: `{"decision":"ask","reason":$text}`, Mask: specificOutputPrefix + `"tool_input":$value}}`,
		}},
		{Name: "AfterTool", Draft: schema.AfterToolUse, Responses: Responses{Mask: geminiDeny, Withhold: geminiDeny, AddContext: addContext}},
		{Name: "Notification", Draft: schema.PermissionRequest},
		{Name: "AfterAgent", Draft: schema.AgentCompletion, Responses: Responses{Continue: geminiDeny}},
		{Name: "SessionEnd", Draft: schema.SessionEnd},
		{Name: "BeforeToolSelection"},
	},
	Tools: []Tool{
		{"run_shell_command", RunCommand, "command"}, {"read_file", ReadFile, "file_path"},
		{"replace", WriteFile, "file_path"}, {"write_file", WriteFile, "file_path"},
	},
	DerivedEvents:       []string{schema.PostToolUseFailure, schema.SubagentStart, schema.SubagentCompletion},
	MCPNaming:           MCPNaming{Prefix: "mcp_", Separator: "_", Encoding: schema.NameEncoding{Replacement: '_', Kept: "-"}},
	TranscriptDirectory: ".gemini",
	Settings: Settings{
		Programs:  []string{"gemini"},
		Directory: ".gemini", File: "settings.json", HomeVariable: "GEMINI_CLI_HOME",
		ManagedDirectory: SystemPaths{
			Linux: "/etc/gemini-cli", Darwin: "/Library/Application Support/GeminiCli", Windows: "C:/ProgramData/gemini-cli",
		},
		ManagedFile: "settings.json",
		Layout:      GroupedJSON, Syntax: Comments,
		Handler:        Handler{Members: `"type":"command","name":"` + HookName + `","command":$nativeCommand,"timeout":$milliseconds`},
		Toggles:        []Toggle{{Key: "hooksConfig.enabled", Value: "false"}, {Key: "hooksConfig.disabled", Value: HookName}},
		ProtectedPaths: []string{".gemini/settings.json"},
	},
}
