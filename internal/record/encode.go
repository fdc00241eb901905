package record

import (
	"errors"
	"fmt"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/plog"

	"github.com/agentaudit/agentaudit/internal/auditlog/chain"
	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
)

// Encode encodes r for the chain. It appends the entry's text to buf, and returns
// buf for the next record.
func Encode(buf []byte, r Record) (chain.Entry, []byte) {
	var stackBuffer [24]jsonvalue.Member
	attributes := stackBuffer[:0]
	var correlationID, decision, derived, entryID, id, missing, redacted, source, via, where, who jsonvalue.Value
	for key, v := range r.Attributes().All() {
		switch key {
		case CorrelationID:
			correlationID = jsonvalue.Of(v)
		case Decision:
			decision = jsonvalue.Of(v)
		case Derived:
			derived = jsonvalue.Of(v)
		case EntryID:
			entryID = jsonvalue.Of(v)
		case ID:
			id = jsonvalue.Of(v)
		case Missing:
			missing = jsonvalue.Of(v)
		case Redacted:
			redacted = jsonvalue.Of(v)
		case Source:
			source = jsonvalue.Of(v)
		case Via:
			via = jsonvalue.Of(v)
		case Where:
			where = jsonvalue.Of(v)
		case Who:
			who = jsonvalue.Of(v)
		case Hash, Prev, Seq, Hint, Token:
		default:
			attributes = append(attributes, jsonvalue.Member{Key: key, Value: v})
		}
	}
	var e chain.Entry
	start := len(buf)
	appendField := func(name string, v jsonvalue.Value) {
		if v.IsSet() {
			buf = append(append(append(buf, '"'), name[len(prefix):]...), `": `...)
			buf = append(jsonvalue.Append(buf, v.Raw()), ", "...)
		}
	}

	// The members, in sorted order.
	buf = append(jsonvalue.AppendObject(append(buf, `{"attributes": `...), attributes), ", "...)
	appendField(CorrelationID, correlationID)
	appendField(Decision, decision)
	appendField(Derived, derived)
	appendField(EntryID, entryID)
	buf = append(jsonvalue.AppendString(append(buf, `"event": `...), r.EventName()), ", "...)
	appendField(ID, id)
	appendField(Missing, missing)
	if occurred := r.Occurred(); !occurred.IsZero() {
		buf = append(chain.AppendTime(append(buf, `"occurred": "`...), occurred), `", `...)
	}
	e.PrevAt = len(buf) - start
	appendField(Redacted, redacted)
	e.SeqAt = len(buf) - start
	appendField(Source, source)
	appendField(Via, via)
	buf = append(appendObject(append(buf, `"what": `...), jsonvalue.Of(r.Body())), ", "...)
	e.WhenAt = len(buf) - start
	buf = appendObject(append(buf, `"where": `...), where)
	buf = append(appendObject(append(buf, `, "who": `...), who), '}')
	e.Text = buf[start:len(buf):len(buf)]
	return e, buf
}

func appendObject(buf []byte, v jsonvalue.Value) []byte {
	if !v.IsObject() {
		return append(buf, "{}"...)
	}
	return jsonvalue.Append(buf, v.Raw())
}

// Decode appends a stored line to list as a log record. It does not verify it.
func Decode(list plog.LogRecordSlice, line string) (Record, error) {
	// A claim sits a few levels deeper in a record than it did in its payload.
	stored, err := jsonvalue.ParseDepth(line, 3*jsonvalue.MaxDepth)
	if err != nil {
		return Record{}, fmt.Errorf("stored record: %w", err)
	}
	if !stored.IsObject() {
		return Record{}, errors.New("stored record: not a JSON object")
	}
	r := Add(list, stored.Get("event").Str())
	for key, v := range stored.Members() {
		switch key {
		case "event":
		case "what":
			v.Raw().MoveTo(r.Body())
		case "attributes":
			for name, attribute := range v.Members() {
				attribute.Raw().MoveTo(r.Attributes().PutEmpty(name))
			}
		case "when":
			r.SetObservedTimestamp(parseTimestamp(v))
		case "occurred":
			r.SetTimestamp(parseTimestamp(v))
		default:
			v.Raw().MoveTo(r.Attributes().PutEmpty(prefix + key))
		}
	}
	return r, nil
}

func parseTimestamp(v jsonvalue.Value) pcommon.Timestamp {
	t, err := time.Parse(time.RFC3339Nano, v.Str())
	if err != nil {
		return 0
	}
	return pcommon.NewTimestampFromTime(t)
}
