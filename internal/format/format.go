// Package format decodes native inputs into records with the draft's claims. Each format is a subpackage, and is
// listed in registry.All.
package format

import (
	"bufio"
	"sync"
	"time"

	"go.opentelemetry.io/collector/pdata/plog"

	"github.com/agentaudit/agentaudit/internal/format/framing"
	"github.com/agentaudit/agentaudit/internal/hook/catalog"
	"github.com/agentaudit/agentaudit/internal/record"
	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
	"github.com/agentaudit/agentaudit/internal/schema"
)

// A Format describes the inputs of one program.
type Format struct {
	Name string
	Kind schema.Kind
	// SupportedEvents lists the draft's events that the source can report.
	SupportedEvents []string
	// Frame splits a file into inputs.
	Frame framing.SplitFunc
	// Split is set if an input can span lines. It splits a growing file into chunks of complete inputs, for Frame.
	Split bufio.SplitFunc
	// Text is set where an input need not be JSON. Map then reads Input.Text.
	Text bool
	// Detect reports whether a log record from a stock receiver is in this format.
	Detect func(in *Input) bool
	// Map adds the input's records to out. After an error they are discarded and
	// the input is recorded as unreadable. The error is stored and logged, so it
	// must not quote the input.
	Map func(in *Input, out *Output) error
	// Finish, if set, adds the records that are pending at the end of the input.
	Finish func(s *State, out *Output)
}

// An Input is one native payload, log entry or event.
type Input struct {
	// Index is the position of the input in its batch.
	Index int
	// Text is the unparsed input. It is empty for a structured log record.
	Text string
	// Body is the parsed input: an object, unless the format is Text.
	Body jsonvalue.Value
	// Event is the native event's name, where the sender gave it beside the payload.
	Event string
	// Attributes, Resource, Scope and Time are set on a stock receiver's log record.
	Attributes, Resource jsonvalue.Value
	Scope                string
	Time                 time.Time
	// Fields maps our field names to those that the operator configured.
	Fields map[string]string
	// State is the decoder's state for this file or sender.
	State *State
}

// A State is a decoder's state for one file or sender. Its size must be bounded.
type State struct {
	mu    sync.Mutex
	state map[string]any
}

// LockState returns the stream's T under a name, locked until done is called.
func LockState[T any](s *State, name string) (state *T, done func()) {
	s.mu.Lock()
	state, ok := s.state[name].(*T)
	if !ok {
		if s.state == nil {
			s.state = map[string]any{}
		}
		state = new(T)
		s.state[name] = state
	}
	return state, s.mu.Unlock
}

// Output receives the records of one input. A format sets claims as the source reported them, and claims.Normalize
// converts them later.
type Output struct {
	List plog.LogRecordSlice
	// Source replaces the format's name if the input is from another program.
	Source string
	// ID names the input by native ids, where that is stable across collectors.
	ID string
	// TimeError is set by ReadTime where the input has a time that cannot be used.
	TimeError *TimeError
	// Reply is the response for "no objection".
	Reply []byte
	// Call is set where the sender waits for a decision.
	Call Call
}

// A Call is what the policy and the response need, besides the records.
type Call struct {
	// Event has the responses that the sender accepts.
	Event *catalog.Event
	// Subject is the native value that a mask rewrites or a withheld result replaces. It is unset if the agent accepts
	// no replacement.
	Subject jsonvalue.Value
	// Shape, if set, is the JSON template of a withheld result. It replaces a Subject that has no string for the
	// notice, or whose keys are content.
	Shape string
	// Writes are the files that a tool is about to change. KnownTool is set if they and the records cover all of its
	// file accesses.
	Writes    []string
	KnownTool bool
	// ServerEncoding and ToolEncoding say how the agent has altered the names in MCP events.
	ServerEncoding, ToolEncoding schema.NameEncoding
	// Continued is set if the agent is stopping again after a "continue" decision.
	Continued bool
	// Views are other events that the call amounts to, or may. Rules see them, but
	// they are not recorded: the agent reports them itself, or they are guesses.
	Views []record.Record
}

// Add starts a record of the event. Every record after the first is derived.
func (o *Output) Add(event string) record.Record { return record.Add(o.List, event) }

// AddOther records a native event that has no counterpart in the draft.
func (o *Output) AddOther(kind schema.Kind, native string) record.Record {
	r := o.Add(kind.Other())
	r.What().SetStr("native_event", native)
	return r
}

// AddGap records that the source lost events. Zero means an unknown number.
func (o *Output) AddGap(cause string, lost int64) record.Record {
	r := o.Add(schema.Gap)
	r.What().PutStr("cause", cause)
	if lost > 0 {
		r.What().PutInt("lost", lost)
	}
	return r
}
