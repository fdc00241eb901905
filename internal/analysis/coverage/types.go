// Package coverage counts the events that each source reported, and finds inconsistencies between
// enforcement points. Its types define the --json output.
package coverage

import (
	"time"

	"github.com/agentaudit/agentaudit/internal/analysis/query"
	"github.com/agentaudit/agentaudit/internal/schema"
)

// A Report covers the records of a period.
type Report struct {
	From    time.Time `json:"from,omitzero"`
	To      time.Time `json:"to,omitzero"`
	Records int64     `json:"records"`
	// Sources are in the order agent, gateway, host, and then by name.
	Sources []*Source `json:"sources"`
	// Findings are the first that were found of each type, and Counts has the number of all.
	Findings []*Finding   `json:"findings"`
	Counts   map[Type]int `json:"counts"`
	// Matches counts the tool calls that a second enforcement point confirms.
	Matches Matches `json:"matches"`
	// Notes describe skipped checks and ignored records.
	Notes []string `json:"notes"`
}

// A Source is one format's records of one kind.
type Source struct {
	Kind schema.Kind `json:"kind"`
	Name string      `json:"name"`
	// Hosts are the first maxHosts hosts of its records.
	Hosts    []string `json:"hosts"`
	Records  int64    `json:"records"`
	Imported int64    `json:"imported"`
	// Events has a cell for each of the draft's events of its kind, in the draft's order.
	Events []*Cell `json:"events"`
}

// A Cell is one event at one source.
type Cell struct {
	Event string `json:"event"`
	State State  `json:"state"`
	Count int64  `json:"count"`
	// Missing counts the records that lack each REQUIRED claim.
	Missing map[string]int64 `json:"missing,omitzero"`
}

// A State says whether a source reported an event.
type State string

// The states.
const (
	Observed    State = "seen"
	NotObserved State = "not_seen"
	Unsupported State = "cannot_give"
)

// Matches counts tool calls.
type Matches struct {
	Calls   int `json:"calls"`
	Gateway int `json:"gateway"`
	Host    int `json:"host"`
	// Imported counts the matches that depend on imported records.
	Imported int `json:"imported"`
}

// A Type is a kind of finding.
type Type string

// The types of finding.
const (
	DeniedButRan    Type = "denied_but_ran"
	UnhookedProgram Type = "program_without_hook"
	UnhookedCall    Type = "gateway_call_without_hook"
	NoActor         Type = "token_without_actor"
	NoOutcome       Type = "call_without_outcome"
	Gap             Type = "gap"
	Downtime        Type = "silence"
)

// Types lists the finding types, most severe first.
var Types = []Type{DeniedButRan, UnhookedProgram, UnhookedCall, NoActor, NoOutcome, Gap, Downtime}

// Title returns the display name of t.
func (t Type) Title() string {
	return map[Type]string{
		DeniedButRan:    "A denied call ran anyway",
		UnhookedProgram: "A program ran without a hook record",
		UnhookedCall:    "A gateway saw a tool call without a hook record",
		NoActor:         "A user's token named no actor",
		NoOutcome:       "A call has no outcome",
		Gap:             "Events were lost",
		Downtime:        "A collector was down",
	}[t]
}

// A Finding is an inconsistency or a gap in the records.
type Finding struct {
	Type Type      `json:"type"`
	Time time.Time `json:"time"`
	// Text says what happened, in a sentence.
	Text    string `json:"text"`
	Session string `json:"session,omitzero"`
	// Owner is set if several users have the session id.
	Owner string `json:"owner,omitzero"`
	User  string `json:"user,omitzero"`
	// Count is the number of occurrences.
	Count int `json:"count"`
	// Lost is the total number of lost events, if the source reported it.
	Lost int64 `json:"lost,omitzero"`
	// Imported is set if the finding depends on imported records.
	Imported bool `json:"imported"`
	// Records are those of its first occurrence.
	Records []query.Ref `json:"records"`
}
