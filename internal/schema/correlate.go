package schema

// SensorSource is the source of the native sensor's records. It emits every host event.
const SensorSource = "sensor"

// The attributes that the native sensor and the correlate processor add to host records.
const (
	TargetInNamespace = "agentaudit.host.target_in_namespace"
	AgentPID          = "agentaudit.agent.pid"
	ProcessRole       = "agentaudit.process.role"
	SessionBasis      = "agentaudit.correlation.session"
	CallBasis         = "agentaudit.correlation.call"
	OuterSession      = "agentaudit.correlation.outer_session"
)

// The values of ProcessRole.
const (
	// RoleAgent is the agent's own process.
	RoleAgent = "agent"
	// RoleHook is a process through which the agent called our hook.
	RoleHook = "hook"
	// RoleTool was started by a tool call.
	RoleTool = "tool"
	// RoleHelper was started by the agent, and no tool call explains it.
	RoleHelper = "helper"
)

// The values of SessionBasis and CallBasis.
const (
	ByProcessTree = "process_tree"
	ByCommand     = "command"
	ByTiming      = "timing"
	Ambiguous     = "ambiguous"
)

func listCorrelationAttributes() []Attribute {
	return []Attribute{
		{TargetInNamespace, Metadata, "target_process_id is relative to the process's pid namespace, not the host's."},
		{AgentPID, Metadata, "The process of the agent in whose tree this happened."},
		{ProcessRole, Enum, "The process's role in the agent's process tree: agent, hook, tool or helper."},
		{SessionBasis, Enum, "How the session is known: process_tree, command or timing. If ambiguous, none is given."},
		{CallBasis, Enum, "How the tool call is known: command or timing. If ambiguous, none is given."},
		{OuterSession, Metadata, "The session of the outermost agent, where one agent runs inside another."},
	}
}
