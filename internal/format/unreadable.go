package format

import (
	"encoding/hex"
	"slices"
	"strings"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/plog"

	"github.com/agentaudit/agentaudit/internal/format/claims"
	"github.com/agentaudit/agentaudit/internal/hook/jsonsummary"
	"github.com/agentaudit/agentaudit/internal/record"
	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
	"github.com/agentaudit/agentaudit/internal/schema"
)

// AddUnreadable appends the record for an input with a Rejection. The input's Text,
// if any, is the payload or its summary, from which a hook call is identified.
func (d *Decoder) AddUnreadable(f *Format, raw RawInput) {
	kind := f.Kind
	if !slices.Contains(d.batch.Kinds, kind) {
		kind = d.batch.Kinds[0]
	}
	out, truncated := d.mapSummary(f, raw.Text)
	unreadable := out.Add(kind.Unreadable())
	if out.List.Len() > 1 {
		copyCallIdentity(unreadable, record.Record{LogRecord: out.List.At(0)})
	}
	what := unreadable.What()
	what.PutInt("size", raw.Rejection.Size)
	what.PutStr("digest", hex.EncodeToString(raw.Rejection.Sum))
	what.PutStr("cause", raw.Rejection.Cause.Error())
	if truncated {
		// The missing members could have made it another event, such as a failure.
		out.List.RemoveIf(func(r plog.LogRecord) bool { return r.EventName() != kind.Unreadable() })
	}
	d.Unreadable = append(d.Unreadable, Problem{d.inputIndex, raw.Rejection.Cause})
	d.appendRecords(f, &out, raw.ID)
}

// mapSummary returns the records of a hook payload that could not be parsed, with the
// claims that are complete in its summary. They keep the call in its session, with its outcome.
// truncated is set if the summary lacks top-level members.
func (d *Decoder) mapSummary(f *Format, text string) (out Output, truncated bool) {
	out = d.newOutput()
	if !d.batch.Summarize || text == "" {
		return out, false
	}
	var summary jsonsummary.Writer
	_, _ = summary.Write(jsonvalue.Bytes(text)) // It never fails.
	in := Input{Text: string(summary.Finish())}
	if d.mapInput(f, &in, &out) != nil {
		return d.newOutput(), false
	}
	if out.ID == jsonsummary.Omitted {
		out.ID = ""
	}
	for _, logRecord := range out.List.All() {
		r := record.Record{LogRecord: logRecord}
		claims.Normalize(r)
		eventClaims := schema.Lookup(r.EventName()).Claims
		// A digest of a partial value would be false. A list does not show that it is partial.
		r.What().RemoveIf(func(name string, v pcommon.Value) bool {
			return isPartial(v) || schema.FindClaim(eventClaims, name).Class == schema.List
		})
		removePartialMembers(r.Attributes())
		claims.Normalize(r)
	}
	return out, in.Body.Get(jsonsummary.Omitted).Present()
}

func isPartial(v pcommon.Value) bool {
	return strings.Contains(jsonvalue.Of(v).Text(), jsonsummary.Omitted)
}

func removePartialMembers(members pcommon.Map) {
	members.RemoveIf(func(_ string, v pcommon.Value) bool {
		if v.Type() == pcommon.ValueTypeMap {
			removePartialMembers(v.Map())
		}
		return isPartial(v)
	})
}

// copyCallIdentity gives a record the session, user, tool and call id of another.
func copyCallIdentity(to, from record.Record) {
	for _, attribute := range []string{record.Where, record.Hint, "gen_ai.tool.name", "gen_ai.tool.call.id"} {
		to.AttributeMap().Set(attribute, from.Get(attribute))
	}
}
