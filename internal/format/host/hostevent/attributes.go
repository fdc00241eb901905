package hostevent

import "github.com/agentaudit/agentaudit/internal/schema"

// The attributes that correlation and readers look at. The schema package describes them.
const (
	ParentPID   = schema.ProcessParentPID
	Executable  = schema.ProcessExecutable
	Args        = schema.ProcessArgs
	Key         = schema.ProcessKey
	ParentKey   = schema.ProcessParentKey
	PreviousKey = schema.ProcessPreviousKey
	Signal      = "agentaudit.process.signal"
	SeenAt      = "agentaudit.host.seen"
	Result      = schema.HostOutcome
	Operation   = "agentaudit.host.operation"
	Escaped     = "agentaudit.escaped"
	Inferred    = "agentaudit.inferred"
	Unresolved  = "agentaudit.unresolved"

	native = "agentaudit.host.native_event"
)

// Events returns the draft's nine host events.
func Events() (names []string) {
	for _, e := range schema.Events() {
		if e.Kind() == schema.Host && e.Number > 0 {
			names = append(names, e.Name)
		}
	}
	return names
}
