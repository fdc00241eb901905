package client

import (
	"github.com/agentaudit/agentaudit/internal/hook/catalog"
	"github.com/agentaudit/agentaudit/internal/schema"
)

// A fallback is the hook's own response, used unless the collector responds with 200.
type fallback struct {
	event *catalog.Event
	deny  bool
	// withheld is the response that replaces a result, or nil.
	withheld []byte
	// stopsTurnOnly is set where that response must not be recorded as withholding the result.
	stopsTurnOnly bool
}

// chooseFallback selects the fallback for payload, which may be the prefix of an oversized one. members is
// payload, or the summary of an oversized one. Both are nil if reading failed.
func chooseFallback(o *Options, payload, members []byte) fallback {
	sender, event, critical := identifyEvent(o, members)
	f := fallback{event: event, deny: critical && !o.FailOpen}
	if !critical && !o.FailOpen && (&Client{Options: o}).isGuarded(event.Draft) {
		f.withheld, f.stopsTurnOnly = renderWithheldResult(sender, event, payload, members)
	}
	return f
}

// identifyEvent finds the event. An unnamed event could be a tool call, so it is critical.
func identifyEvent(o *Options, payload []byte) (sender *catalog.Agent, event *catalog.Event, critical bool) {
	lookup := func(key string) (string, bool) { return readMember(payload, key) }
	if o.Agent == draftFormat {
		name, _ := lookup("event")
		known := schema.Lookup(name)
		event = &catalog.Event{Draft: name, Responses: catalog.Responses{Withhold: `{"action":"withhold","reason":$text}`}}
		return nil, event, known == nil || known.Critical
	}
	sender, event = catalog.Lookup(o.Agent).Identify(o.Event, lookup)
	return sender, event, event.Name == "" || event.IsCritical()
}
