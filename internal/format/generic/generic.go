// Package generic reads {"event": NAME, "what": {CLAIMS}}, which any program
// of the user's own can send.
package generic

import (
	"errors"
	"strings"

	"github.com/agentaudit/agentaudit/internal/format"
	"github.com/agentaudit/agentaudit/internal/format/framing"
	"github.com/agentaudit/agentaudit/internal/format/framing/container"
	"github.com/agentaudit/agentaudit/internal/hook/catalog"
	"github.com/agentaudit/agentaudit/internal/record"
	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
	"github.com/agentaudit/agentaudit/internal/schema"
)

// Format is the "draft" format. The sender's transport limits its kinds of event.
var Format = format.Format{Name: "draft", Kind: schema.Agent, SupportedEvents: listSupportedEvents(), Frame: container.Frame(framing.SplitJSON), Map: decodeEvent}

// responses are the templates for the policy's decisions in the draft format.
var responses = catalog.Event{Responses: catalog.Responses{
	Deny: `{"action":"deny","reason":$text}`, Ask: `{"action":"ask","reason":$text}`,
	Withhold: `{"action":"withhold","reason":$text}`, Continue: `{"action":"continue","reason":$text}`,
	Mask: `{"masked":$value}`, AddContext: `{"context":$text}`, SetVariables: `{"variables":$value}`,
}}

func listSupportedEvents() (names []string) {
	for _, e := range schema.Events() {
		if e.Number > 0 {
			names = append(names, e.Name)
		}
	}
	return names
}

func decodeEvent(in *format.Input, out *format.Output) error {
	p := in.Body
	name := p.Get("event").Str()
	event := schema.Lookup(name)
	switch {
	case name == "":
		return errors.New(`no "event": send {"event": NAME, "what": {CLAIMS}}`)
	case event == nil:
		return errors.New(`"event" is not a known name such as agent.before_tool_use`)
	case event.Kind() == schema.Collector || strings.HasSuffix(name, ".unreadable"):
		return errors.New("only the collector writes " + name)
	case p.Get("what").IsSet() && !p.Get("what").IsObject():
		return errors.New(`"what" is not an object`)
	}
	r := out.Add(name)
	for _, claim := range event.Claims {
		if v := p.Get("what", claim.Name); v.Present() {
			v.Raw().CopyTo(r.What().PutEmpty(claim.Name))
		}
	}
	if occurred := p.Get("occurred"); occurred.IsSet() {
		if _, ok := format.ParseZonedTime(occurred.Str()); !ok {
			return errors.New(`"occurred" is not an RFC 3339 time with a zone, such as 2027-01-02T17:46:10Z`)
		}
		r.SetOccurred(out.ReadTime("occurred", occurred))
	}
	out.Call = format.Call{Event: &responses, Subject: p.Get("what", event.MaskableClaim()), Continued: p.Get("what", "stop_hook_active").Bool()}
	out.ID = p.Get("id").Text()
	r.SetSession(p.Get("where", "session_id").Str())
	setStr(r, record.Where, "cwd", p.Get("where", "cwd"))
	setStr(r, record.Hint, record.HintUser, p.Get("who", "on_behalf_of"))
	setStr(r, record.Hint, record.HintActor, p.Get("who", "actor"))
	r.AttributeMap().SetStr("gen_ai.tool.call.id", p.Get("what", "tool_use_id").Str())
	r.AttributeMap().SetStr(record.CorrelationID, p.Get("correlation_id").Str())
	return nil
}

func setStr(r record.Record, field, key string, v jsonvalue.Value) {
	if v.Str() != "" {
		r.Object(field).PutStr(key, v.Str())
	}
}
