package query

import (
	"strconv"
	"time"

	"github.com/agentaudit/agentaudit/internal/schema"
)

// A Record is one line of a verified segment. Its strings are substrings of Line: clone those that
// outlive the callback.
type Record struct {
	Line string
	// Chain is COLLECTOR/CHAIN.
	Chain string
	Seq   uint64

	Event, ID, Source, Correlation string
	Derived                        bool
	Missing                        []string
	// When is the collector's clock. Occurred is the source's, or zero.
	When, Occurred time.Time

	Attributes, Decision, Via, What, Where, Who Object

	// These are set by the query's Owners.
	owner    Owner
	detached bool
}

// Parse reads a stored line.
func Parse(chain, line string) *Record {
	r := &Record{Line: line, Chain: chain}
	for key, raw := range Object(line).Members {
		switch key {
		case "attributes":
			r.Attributes = Object(raw)
		case "correlation_id":
			r.Correlation = DecodeText(raw)
		case "decision":
			r.Decision = Object(raw)
		case "derived":
			r.Derived = raw == "true"
		case "event":
			r.Event = DecodeText(raw)
		case "id":
			r.ID = DecodeText(raw)
		case "missing":
			r.Missing = decodeTexts(raw)
		case "occurred":
			r.Occurred, _ = time.Parse(time.RFC3339Nano, DecodeText(raw))
		case "seq":
			r.Seq, _ = strconv.ParseUint(raw, 10, 64)
		case "source":
			r.Source = DecodeText(raw)
		case "via":
			r.Via = Object(raw)
		case "what":
			r.What = Object(raw)
		case "when":
			r.When, _ = time.Parse(time.RFC3339Nano, DecodeText(raw))
		case "where":
			r.Where = Object(raw)
		case "who":
			r.Who = Object(raw)
		}
	}
	return r
}

// Time returns when the event happened: by the source's clock if it gave one.
func (r *Record) Time() time.Time {
	if r.Occurred.IsZero() {
		return r.When
	}
	return r.Occurred
}

// Kind returns the kind of the record's event.
func (r *Record) Kind() schema.Kind { return schema.KindOf(r.Event) }

// Session returns the agent's session id, or "".
func (r *Record) Session() string { return r.Where.Text("session_id") }

// Host returns the machine on which the event happened, or "".
func (r *Record) Host() string { return r.Where.Text("host") }

// User returns who.on_behalf_of, or "".
func (r *Record) User() string { return r.Who.Text("on_behalf_of") }

// AssertedUser returns the user that the payload named, if that is not User, or "".
func (r *Record) AssertedUser() string { return r.Attributes.Text(assertedUserAttribute) }

// Actor returns the current actor, or "".
func (r *Record) Actor() string { return r.Who.Text("actor") }

// Imported reports whether the record came from agentaudit import.
func (r *Record) Imported() bool { return r.Via.Raw("imported") == "true" }

// Tool returns the name of the tool that was called, or "".
func (r *Record) Tool() string {
	if name := r.Attributes.Text("gen_ai.tool.name"); name != "" {
		return name
	}
	return r.What.Text("tool_name")
}

// CallID returns the id of the tool call that the record belongs to, or "".
func (r *Record) CallID() string { return r.Attributes.Text("gen_ai.tool.call.id") }

// Action returns the action of a collector policy or a gateway, or "".
func (r *Record) Action() string {
	if action := r.Decision.Text("action"); action != "" || r.Kind() != schema.Gateway {
		return action
	}
	return r.What.Text("action")
}

// HostOutcome returns the outcome that a host reported for an operation, or "".
func (r *Record) HostOutcome() string { return r.Attributes.Text("agentaudit.host.outcome") }
