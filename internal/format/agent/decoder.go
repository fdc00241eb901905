package agent

import (
	"time"

	"go.opentelemetry.io/collector/pdata/plog"

	"github.com/agentaudit/agentaudit/internal/format"
	"github.com/agentaudit/agentaudit/internal/format/claims"
	"github.com/agentaudit/agentaudit/internal/hook/catalog"
	"github.com/agentaudit/agentaudit/internal/record"
	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
	"github.com/agentaudit/agentaudit/internal/schema"
)

// A decoder holds the state for one payload. An agent's decode function sets the fields that the payload's
// records share, and then adds the records.
type decoder struct {
	// naming is the sender's, unless the payload is from an older release.
	naming catalog.MCPNaming
	sender *catalog.Agent
	event  *catalog.Event
	// settingsOwner names the other agent through whose settings the payload came, if any.
	settingsOwner string
	payload       jsonvalue.Value
	state         *format.State
	out           *format.Output

	// session is the agent's own id. In a subagent, link.root may be another.
	session                 string
	link                    link
	cwd, user, mode         string
	model, callID, toolName string
	occurred                time.Time
	durationMillis          jsonvalue.Value
}

// addRecord starts a record.
func (d *decoder) addRecord(event string) record.Record { return d.initRecord(d.out.Add(event)) }

// addView starts an event that only rules see. completeFirstRecord normalizes it.
func (d *decoder) addView(event string) record.Record {
	r := d.initRecord(record.Add(plog.NewLogRecordSlice(), event))
	d.out.Call.Views = append(d.out.Call.Views, r)
	return r
}

func (d *decoder) initRecord(r record.Record) record.Record {
	r.What().SetStr("session_id", d.session)
	r.SetSession(d.link.root)
	r.SetOccurred(d.occurred)
	attrs := r.AttributeMap()
	attrs.SetStr("gen_ai.tool.call.id", d.callID)
	attrs.SetStr("agentaudit.permission_mode", d.mode)
	attrs.SetStr(schema.HookSettings, d.settingsOwner)
	if d.cwd != "" {
		r.Object(record.Where).PutStr("cwd", d.cwd)
	}
	if d.user != "" {
		r.Object(record.Hint).PutStr(record.HintUser, d.user)
	}
	if len(d.link.subagents) > 0 {
		r.Object(record.Hint).SetStrings(record.HintSubagents, d.link.subagents)
		attrs.SetStr("gen_ai.agent.id", d.link.id)
		attrs.SetStr("gen_ai.agent.name", d.link.kind)
	}
	return r
}

// addNativeEvent records the event under its catalog mapping, and copies the members of from that are named
// like its claims.
func (d *decoder) addNativeEvent(from jsonvalue.Value) jsonvalue.Map {
	if d.event.Draft == "" {
		return d.addOtherEvent()
	}
	what := d.addRecord(d.event.Draft).What()
	for _, claim := range schema.Lookup(d.event.Draft).Claims {
		if claim.Name != "session_id" {
			what.Set(claim.Name, from.Get(claim.Name))
		}
	}
	return what
}

// addOtherEvent records an event that the draft does not have, or whose name does not match its meaning.
func (d *decoder) addOtherEvent() jsonvalue.Map {
	what := d.initRecord(d.out.AddOther(schema.Agent, d.event.Name)).What()
	what.PutStr("payload", d.payload.Text())
	return what
}

// completeFirstRecord sets the attributes that derived records do not repeat.
func (d *decoder) completeFirstRecord() {
	first := record.Record{LogRecord: d.out.List.At(0)}
	attrs := first.AttributeMap()
	attrs.SetStr("gen_ai.request.model", d.model)
	if ms, ok := d.durationMillis.Float(); ok {
		attrs.PutDouble("agentaudit.duration", ms/1000)
	}
	for i := range d.sender.Events {
		if e := &d.sender.Events[i]; e.Draft == first.EventName() {
			if e != d.event && e.Draft == d.event.Draft {
				attrs.PutStr("agentaudit.hook", d.event.Name)
			}
			break
		}
	}
	for _, view := range d.out.Call.Views {
		claims.Normalize(view)
	}
}

// setSeconds sets a claim from milliseconds.
func setSeconds(what jsonvalue.Map, claim string, durationMillis jsonvalue.Value) {
	if ms, ok := durationMillis.Float(); ok {
		what.PutDouble(claim, ms/1000)
	}
}

// setUsage sets one count of the "usage" claim to the sum of the native ones.
func setUsage(what jsonvalue.Map, name string, from jsonvalue.Value, keys ...string) {
	var sum int64
	var found bool
	for _, key := range keys {
		if n, ok := from.Get(key).Int(); ok {
			sum, found = sum+n, true
		}
	}
	if found {
		what.Object("usage").PutInt(name, sum)
	}
}
