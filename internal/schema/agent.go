package schema

// The draft's events at the agent.
const (
	SessionStart            = "agent.session_start"
	BeforePromptSubmit      = "agent.before_prompt_submit"
	PromptExpansion         = "agent.prompt_expansion"
	BeforeModelRequest      = "agent.before_model_request"
	AfterModelResponse      = "agent.after_model_response"
	BeforeContextCompaction = "agent.before_context_compaction"
	AfterContextCompaction  = "agent.after_context_compaction"
	SubagentStart           = "agent.subagent_start"
	SubagentCompletion      = "agent.subagent_completion"
	BeforeToolUse           = "agent.before_tool_use"
	PermissionRequest       = "agent.permission_request"
	PermissionDenied        = "agent.permission_denied"
	AfterToolUse            = "agent.after_tool_use"
	ToolBatchCompletion     = "agent.tool_batch_completion"
	PostToolUseFailure      = "agent.post_tool_use_failure"
	BeforeMCPExecution      = "agent.before_mcp_execution"
	AfterMCPExecution       = "agent.after_mcp_execution"
	BeforeCommandExecution  = "agent.before_command_execution"
	AfterCommandExecution   = "agent.after_command_execution"
	BeforeFileAccess        = "agent.before_file_access"
	AfterFileModification   = "agent.after_file_modification"
	AgentCompletion         = "agent.agent_completion"
	SessionEnd              = "agent.session_end"
)

func listAgentEvents() []Event {
	var (
		model     = requiredClaim("model", String, Metadata).withAttribute("gen_ai.request.model")
		trigger   = requiredClaim("trigger", String, Enum)
		agentID   = requiredClaim("agent_id", String, ID).withAttribute("gen_ai.agent.id")
		agentType = requiredClaim("agent_type", String, Label).withAttribute("gen_ai.agent.name")
		tool      = requiredClaim("tool_name", String, Name).withAttribute("gen_ai.tool.name")
		input     = requiredClaim("tool_input", Object, Arguments)
		response  = optionalClaim("tool_response", Any, Content)
		server    = requiredClaim("mcp_server_name", String, Label)
		command   = requiredClaim("command", String, Command)
		path      = requiredClaim("file_path", String, Path).withAttribute("file.path")
	)
	const (
		chat    = "chat"
		invoke  = "invoke_agent"
		execute = "execute_tool"
	)
	return numberEvents([]Event{{
		Name: SessionStart, Description: "A session began or was resumed.", AllowedActions: AddContext | SetVariables,
		Claims: []Claim{optionalClaim("source", String, Enum)},
	}, {
		Name: BeforePromptSubmit, Description: "The user sent a prompt.", Critical: true, AllowedActions: Deny | Mask | AddContext, Operation: invoke,
		Claims: []Claim{requiredClaim("prompt", String, Content)},
	}, {
		Name: PromptExpansion, Description: "A slash command is being turned into a prompt.", Critical: true, AllowedActions: Deny | AddContext,
		Claims: []Claim{
			requiredClaim("command_name", String, Label).withAttribute("gen_ai.prompt.name"),
			optionalClaim("command_args", String, Content), optionalClaim("prompt", String, Content),
		},
	}, {
		Name: BeforeModelRequest, Description: "The agent is about to call a model.", Critical: true, AllowedActions: Deny | Mask, Operation: chat,
		Claims: []Claim{
			model, optionalClaim("provider", String, Metadata).withAttribute("gen_ai.provider.name"), optionalClaim("messages", Array, Content),
		},
	}, {
		Name: AfterModelResponse, Description: "A model responded.", AllowedActions: Mask | Withhold, Operation: chat,
		Claims: []Claim{
			model, optionalClaim("response", Object, Content), optionalClaim("finish_reason", String, Enum), optionalClaim("usage", Object, Counts),
		},
	}, {
		Name: BeforeContextCompaction, Description: "The conversation is about to be summarised.", AllowedActions: Deny,
		Claims: []Claim{trigger},
	}, {
		Name: AfterContextCompaction, Description: "The conversation was summarised.",
		Claims: []Claim{trigger, optionalClaim("compact_summary", String, Content)},
	}, {
		Name: SubagentStart, Description: "The agent is starting a subagent.", Critical: true, AllowedActions: Deny | AddContext, Operation: invoke,
		Claims: []Claim{agentID, agentType},
	}, {
		Name: SubagentCompletion, Description: "A subagent finished.", AllowedActions: Continue, Operation: invoke,
		Claims: []Claim{agentID, agentType, optionalClaim("last_assistant_message", String, Content)},
	}, {
		Name: BeforeToolUse, Description: "The agent is about to call a tool.", Critical: true, AllowedActions: Deny | Ask | Mask, Operation: execute,
		Claims: []Claim{tool, input, optionalClaim("tool_use_id", String, ID).withAttribute("gen_ai.tool.call.id")},
	}, {
		Name: PermissionRequest, Description: "A tool call needs the user's approval.", Critical: true, AllowedActions: Deny, Operation: execute,
		Claims: []Claim{tool, input},
	}, {
		Name: PermissionDenied, Description: "A tool call was denied.", Operation: execute,
		Claims: []Claim{tool, input, optionalClaim("reason", String, Content)},
	}, {
		Name: AfterToolUse, Description: "A tool call returned.", AllowedActions: Mask | Withhold | AddContext, Operation: execute,
		Claims: []Claim{tool, input, response},
	}, {
		Name: ToolBatchCompletion, Description: "All tool calls of one model turn completed.",
		Claims: []Claim{
			requiredClaim("tool_calls", Array, List).withMembers(tool, input, requiredClaim("tool_use_id", String, ID), response),
		},
	}, {
		Name: PostToolUseFailure, Description: "A tool call failed.", Operation: execute,
		Claims: []Claim{tool, input, requiredClaim("error", String, Content), optionalClaim("is_interrupt", Boolean, Metadata)},
	}, {
		Name: BeforeMCPExecution, Description: "The agent is about to call an MCP server's tool.", Critical: true, AllowedActions: Deny | Ask, Operation: execute,
		Claims: []Claim{server, tool, input},
	}, {
		Name: AfterMCPExecution, Description: "An MCP server's tool returned.", AllowedActions: Mask | Withhold, Operation: execute,
		Claims: []Claim{server, tool, input, response},
	}, {
		Name: BeforeCommandExecution, Description: "The agent is about to run a shell command.", Critical: true, AllowedActions: Deny | Ask, Operation: execute,
		Claims: []Claim{command, optionalClaim("cwd", String, Path)},
	}, {
		Name: AfterCommandExecution, Description: "A shell command ended.", Operation: execute,
		Claims: []Claim{command, optionalClaim("output", String, Content)},
	}, {
		Name: BeforeFileAccess, Description: "The agent is about to read a file.", Critical: true, AllowedActions: Deny, Operation: execute,
		Claims: []Claim{path, optionalClaim("requested_content", String|Object, Content)},
	}, {
		Name: AfterFileModification, Description: "The agent changed a file.", Operation: execute,
		Claims: []Claim{
			path, optionalClaim("edits", Array, List).withMembers(optionalClaim("old_string", String, Content), optionalClaim("new_string", String, Content)),
		},
	}, {
		Name: AgentCompletion, Description: "The agent finished its turn.", AllowedActions: Continue, Operation: invoke,
		Claims: []Claim{
			optionalClaim("stop_reason", String, Enum), optionalClaim("last_assistant_message", String|Object, Content),
			optionalClaim("stop_hook_active", Boolean, Metadata),
		},
	}, {
		Name: SessionEnd, Description: "A session was closed.",
		Claims: []Claim{
			optionalClaim("reason", String, Enum), optionalClaim("session_duration", Number, Metadata), optionalClaim("total_token_usage", Object, Counts),
		},
	}}, requiredClaim("session_id", String, Metadata))
}

// HookSettings is the attribute that names the agent whose hook settings ran the hook.
const HookSettings = "agentaudit.hook_settings"

func listAgentAttributes() []Attribute {
	return []Attribute{
		{"agentaudit.permission_mode", Enum, "The agent's approval setting."},
		{"agentaudit.file.change", Enum, "What a tool did to the file: create, edit, write (all of it) or delete."},
		{"agentaudit.hook", Enum, "The native hook, where an agent has a second one for the same event."},
		{HookSettings, Enum, "The agent whose settings ran the hook, where that is not the sender."},
	}
}
