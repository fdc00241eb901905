package schema

// The attributes of host records that the correlate processor reads.
const (
	ProcessParentPID   = "process.parent_pid"
	ProcessExecutable  = "process.executable.path"
	ProcessArgs        = "process.command_args"
	ProcessKey         = "agentaudit.process.key"
	ProcessParentKey   = "agentaudit.process.parent_key"
	ProcessPreviousKey = "agentaudit.process.previous_key"
	HostOutcome        = "agentaudit.host.outcome"
)

// The values of HostOutcome for an operation that had no effect.
const (
	OutcomeFailure = "failure"
	OutcomeBlocked = "blocked"
)
