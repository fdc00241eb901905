// Package timeline lists agent sessions, and builds one session's timeline from its agent, gateway and
// host records. Its types define the --json output.
package timeline

import (
	"time"

	"github.com/agentaudit/agentaudit/internal/analysis/query"
	"github.com/agentaudit/agentaudit/internal/schema"
)

// A Session summarizes the records of one session id and owner.
type Session struct {
	ID    string      `json:"id"`
	Owner query.Owner `json:"owner"`
	// Shared is set if a session of another owner has the same id.
	Shared bool `json:"shared"`
	// Owners attributes the records that have its id.
	Owners query.Owners `json:"-"`

	Start time.Time `json:"start"`
	End   time.Time `json:"end"`
	// Agent is the format of its hooks, or "" if only a gateway or a host named it.
	Agent string `json:"agent"`
	Host  string `json:"host"`
	Cwd   string `json:"cwd"`
	// Identities are the distinct identities in its records, the agent's first.
	Identities []Identity `json:"identities"`
	// Tools are sorted by descending call count.
	Tools []ToolCount `json:"tools"`

	Records int `json:"records"`
	// Kinds counts the records by enforcement point.
	Kinds      map[schema.Kind]int `json:"kinds"`
	Prompts    int                 `json:"prompts"`
	Calls      int                 `json:"calls"`
	Denied     int                 `json:"denied"`
	Elevations int                 `json:"elevations"`
	// DeniedAsserted counts those of Denied whose denial only the sender asserts.
	DeniedAsserted int `json:"denied_asserted,omitzero"`
	// Imported is set if any record came from a file.
	Imported bool `json:"imported"`
	// Live is set if any record was not imported.
	Live bool `json:"live"`

	// gatewayToolPatterns match the tools whose calls may have passed through a gateway.
	gatewayToolPatterns []string
}

// An Identity is a query.Who and the enforcement point that reported it.
type Identity struct {
	query.Who
	Kind    schema.Kind `json:"kind"`
	Records int         `json:"records"`
}

// A ToolCount is the number of calls of one tool.
type ToolCount struct {
	Name  string `json:"name"`
	Calls int    `json:"calls"`
}

// A SessionList holds the latest sessions that match, newest first.
type SessionList struct {
	Sessions []*Session `json:"sessions"`
	// More is set if older sessions also match.
	More bool `json:"more"`
	// Sessionless counts the matching records that name no session, as a gateway's often do.
	Sessionless int64 `json:"sessionless"`
}

// A Step is one timeline entry, built from one or more records.
type Step struct {
	// Ref names its first record.
	query.Ref
	// End is the time of its outcome.
	End time.Time `json:"end,omitzero"`
	// Kind is its enforcement point.
	Kind  schema.Kind `json:"kind"`
	Event string      `json:"event"`
	// Label is the event's short name, such as prompt, call, request, run or write.
	Label   string `json:"label"`
	Subject string `json:"subject,omitzero"`
	Detail  string `json:"detail,omitzero"`
	// Outcome is a callmatch outcome for a tool call, the status for a gateway request, and the source's
	// outcome for an unsuccessful host operation.
	Outcome string `json:"outcome,omitzero"`
	// Decision is the action of a policy or a gateway.
	Decision    string `json:"decision,omitzero"`
	Rule        string `json:"rule,omitzero"`
	CallID      string `json:"call_id,omitzero"`
	Correlation string `json:"correlation_id,omitzero"`
	// DecisionAsserted is set where Decision is the sender's statement, and not the collector's.
	DecisionAsserted bool `json:"decision_asserted,omitzero"`
	// Who is set where the user or the actors are not those of the session's first identity.
	Who *query.Who `json:"who,omitzero"`
	// Basis lists the fields that matched the step to its parent, if no id did.
	Basis    string `json:"basis,omitzero"`
	Imported bool   `json:"imported,omitzero"`
	// Unexplained is set on a program or a gateway tool call without a matching hook record.
	Unexplained bool `json:"unexplained,omitzero"`
	// Count is set if the step aggregates several equal steps.
	Count int     `json:"count,omitzero"`
	Steps []*Step `json:"steps,omitzero"`

	// A moved step remains in its former parent's Steps until finalize.
	parent *Step
	// aggregates indexes the aggregated children, of which readCount are individual file reads.
	aggregates map[aggregationKey]*Step
	readCount  int
	// emitted is set once the step was yielded, after which it must not change.
	emitted bool
}
