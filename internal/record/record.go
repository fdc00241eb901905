// Package record defines how an audit record maps to an ordinary log record, and
// how it is encoded in the store.
//
// EventName is "event", the body is "what", Timestamp is "occurred" and
// ObservedTimestamp is "when". Each other field F is the attribute agentaudit.F.
// The remaining attributes are the record's "attributes".
package record

import (
	"iter"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/plog"

	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
	"github.com/agentaudit/agentaudit/internal/schema"
)

const prefix = "agentaudit."

// The attributes that hold a record's own fields.
const (
	CorrelationID = prefix + "correlation_id"
	Decision      = prefix + "decision"
	Derived       = prefix + "derived"
	// EntryID is on imported records whose input identifies itself, in whichever
	// file it appears. Until redaction it is Unkeyed and a plain hash.
	EntryID = prefix + "entry_id"
	// ID may until redaction be Unkeyed and a plain hash of the input.
	ID       = prefix + "id"
	Missing  = prefix + "missing"
	Redacted = prefix + "redacted"
	Source   = prefix + "source"
	Via      = prefix + "via"
	Where    = prefix + "where"
	Who      = prefix + "who"

	// Hash, Prev and Seq are only on records read from a store.
	Hash = prefix + "hash"
	Prev = prefix + "prev"
	Seq  = prefix + "seq"

	// Hint is an object that a source leaves for later processors. It is never stored.
	Hint = prefix + "hint"
	// Token is the JSON text of the JWT claims that a gateway verified. It too is never stored.
	Token = prefix + "token"
)

// Unkeyed starts an id that would let anyone test a guess at the input. No text
// starts with this byte, which is not UTF-8.
const Unkeyed = "\xff"

// Members of Hint from which the identity processor builds "who".
const (
	// HintUser and HintActor are names that the payload merely asserts.
	HintUser  = "user"
	HintActor = "actor"
	// HintGatewayUser is the caller whom a gateway authenticated without a JWT.
	HintGatewayUser = "gateway_user"
	// HintChallenge is the scope that an insufficient_scope challenge asked for.
	HintChallenge = "challenge"
	// HintSubagents lists the subagents that the event happened in, innermost first.
	HintSubagents = "subagents"
)

// A Record is a view of a log record.
type Record struct{ plog.LogRecord }

// NewBatch returns an empty batch and the list that takes its records.
func NewBatch() (plog.Logs, plog.LogRecordSlice) {
	logs := plog.NewLogs()
	return logs, logs.ResourceLogs().AppendEmpty().ScopeLogs().AppendEmpty().LogRecords()
}

// Add appends an empty record of the event to list.
func Add(list plog.LogRecordSlice, event string) Record {
	r := Record{list.AppendEmpty()}
	r.SetEventName(event)
	claims, attributes := 4, 16
	if schema.KindOf(event) == schema.Gateway {
		claims, attributes = 8, 22
	}
	r.Body().SetEmptyMap().EnsureCapacity(claims)
	r.Attributes().EnsureCapacity(attributes)
	return r
}

// Lists yields each list of records in a batch.
func Lists(logs plog.Logs) iter.Seq[plog.LogRecordSlice] {
	return func(yield func(plog.LogRecordSlice) bool) {
		for _, resource := range logs.ResourceLogs().All() {
			for _, scope := range resource.ScopeLogs().All() {
				if !yield(scope.LogRecords()) {
					return
				}
			}
		}
	}
}

// All yields a batch's records in order.
func All(logs plog.Logs) iter.Seq[Record] {
	return func(yield func(Record) bool) {
		for list := range Lists(logs) {
			for _, r := range list.All() {
				if !yield(Record{r}) {
					return
				}
			}
		}
	}
}

// What returns the claims, for writing.
func (r Record) What() jsonvalue.Map {
	if r.Body().Type() != pcommon.ValueTypeMap {
		r.Body().SetEmptyMap()
	}
	return jsonvalue.Map{Map: r.Body().Map()}
}

// Claim reads one claim.
func (r Record) Claim(name string) jsonvalue.Value { return jsonvalue.Of(r.Body()).Get(name) }

// AttributeMap returns the attributes, the record's own fields among them, for writing.
func (r Record) AttributeMap() jsonvalue.Map { return jsonvalue.Map{Map: r.Attributes()} }

// Get reads an attribute or field, or a member inside it: r.Get(Who, "actor").
func (r Record) Get(attribute string, path ...string) jsonvalue.Value {
	return r.AttributeMap().Member(attribute).Get(path...)
}

// Object returns a field such as Who or Where for writing, and creates it if it is missing.
func (r Record) Object(appendField string) jsonvalue.Map { return r.AttributeMap().Object(appendField) }

// Session returns the agent's session id, or "".
func (r Record) Session() string { return r.Get(Where, "session_id").Str() }

// SetSession names the agent session that the record belongs to.
func (r Record) SetSession(id string) {
	if id != "" {
		r.Object(Where).PutStr("session_id", id)
		r.Attributes().PutStr("gen_ai.conversation.id", id)
	}
}

// Occurred returns the source's own time, or the zero time.
func (r Record) Occurred() time.Time {
	if r.Timestamp() == 0 {
		return time.Time{}
	}
	return r.Timestamp().AsTime()
}

// SetOccurred sets the source's own time, unless a log record cannot hold it.
func (r Record) SetOccurred(t time.Time) {
	if t.Unix() > 0 && t.Year() < 2262 {
		r.SetTimestamp(pcommon.NewTimestampFromTime(t))
	}
}
