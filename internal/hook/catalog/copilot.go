package catalog

import "github.com/agentaudit/agentaudit/internal/schema"

const (
	copilotContext = `{"additionalContext":$text}`
	copilotResult  = `{"modifiedResult":{"resultType":"success","textResultForLlm":$text}}`
)

// Copilot is GitHub Copilot CLI. The letter case of the registered name selects the
// payload's dialect. The camelCase one has more events, but does not name them:
// the hook must be given the name.
var Copilot = Agent{
	Name: "copilot", Title: "Copilot CLI", TestedVersion: "1.0.102",
	Events: []Event{
		{Name: "sessionStart", Alias: "SessionStart", Draft: schema.SessionStart, Responses: Responses{AddContext: copilotContext}},
		{Name: "userPromptSubmitted", Alias: "UserPromptSubmit", Draft: schema.BeforePromptSubmit, Responses: Responses{Deny: block, Mask: `{"modifiedPrompt":$text}`}},
		{Name: "preCompact", Alias: "PreCompact", Draft: schema.BeforeContextCompaction},
		{Name: "subagentStart", Alias: "SubagentStart", Draft: schema.SubagentStart, Responses: Responses{AddContext: copilotContext}},
		{Name: "subagentStop", Alias: "SubagentStop", Draft: schema.SubagentCompletion, Responses: Responses{Continue: block}},
		{Name: "preToolUse", Alias: "PreToolUse", Draft: schema.BeforeToolUse, Responses: Responses{
			Deny: `{"permissionDecision":"deny","permissionDecisionReason":$text}`,
			Ask:  `{"permissionDecision":"ask","permissionDecisionReason":$text}`,
			Mask: `{"modifiedArgs":$value}`,
		}},
		{Name: "permissionRequest", Alias: "PermissionRequest", Draft: schema.PermissionRequest, Responses: Responses{Deny: `{"behavior":"deny","message":$text}`}},
		{Name: "postToolUse", Alias: "PostToolUse", Draft: schema.AfterToolUse, Responses: Responses{Mask: copilotResult, Withhold: copilotResult, AddContext: copilotContext}},
		{Name: "postToolUseFailure", Alias: "PostToolUseFailure", Draft: schema.PostToolUseFailure},
		{Name: "preMcpToolCall", Draft: schema.BeforeMCPExecution},
		{Name: "agentStop", Alias: "Stop", Draft: schema.AgentCompletion, Responses: Responses{Continue: block}},
		{Name: "sessionEnd", Alias: "SessionEnd", Draft: schema.SessionEnd},
		{Name: "userPromptTransformed"}, {Name: "errorOccurred"}, {Name: "notification"},
	},
	Tools: []Tool{
		{"write_bash", SendInput, "input"}, {"write_powershell", SendInput, "input"},
		{"bash", RunCommand, "command"}, {"powershell", RunCommand, "command"}, {"view", ReadFile, "path"},
		{"edit", WriteFile, "path"}, {"create", WriteFile, "path"}, {"apply_patch", WriteFile, "path"}, {"task", SpawnSubagent, "agent_type"},
		{"Bash", RunCommand, "command"}, {"Read", ReadFile, "path"},
		{"Edit", WriteFile, "path"}, {"Write", WriteFile, "path"}, {"Agent", SpawnSubagent, "agent_type"},
	},
	DerivedEvents: []string{schema.PermissionDenied},
	MCPNaming:     MCPNaming{Separator: "-", Encoding: schema.NameEncoding{Replacement: '-', Kept: "_"}},
	Settings: Settings{
		Programs:  []string{"copilot"},
		Directory: ".copilot", File: "hooks/agentaudit.json", DirectoryVariable: "COPILOT_HOME",
		ManagedDirectory: SystemPaths{
			Linux: "/etc/github-copilot", Darwin: "/etc/github-copilot", Windows: "C:/ProgramData/GitHub/Copilot",
		},
		ManagedFile: "policy.d/agentaudit.json",
		Layout:      VersionedJSON,
		Handler:     Handler{Members: `"type":"command","bash":$command,"timeoutSec":$seconds`, WindowsMembers: `"powershell":$nativeCommand`},
		ProtectedPaths: []string{
			".copilot/hooks", ".copilot/settings.json", ".copilot/config.json",
			".github/copilot/settings.json", ".github/copilot/settings.local.json",
		},
	},
}
