package catalog

import (
	"strings"
	"unicode/utf8"

	"github.com/agentaudit/agentaudit/internal/schema"
)

// Responses are the templates that an event accepts on standard output, with exit status 0. An empty
// template means that the agent supports the action only together with a permission grant, or not at all.
//
// Each is JSON in which $event is replaced by the event name, and one of the
// placeholders below by the argument.
type Responses struct {
	// NoObjection is {} unless it is set.
	NoObjection                                                   string
	Deny, Ask, Mask, Withhold, AddContext, SetVariables, Continue string
}

// The placeholders, by argument type.
const (
	// Text is a string.
	Text = "$text"
	// Value is any JSON. For a mask or a withheld result it has the original's shape.
	Value = "$value"
)

// TemplateFor returns the response template for action.
func (a *Responses) TemplateFor(action schema.Action) string {
	switch action {
	case schema.Deny:
		return a.Deny
	case schema.Ask:
		return a.Ask
	case schema.Mask:
		return a.Mask
	case schema.Withhold:
		return a.Withhold
	case schema.AddContext:
		return a.AddContext
	case schema.SetVariables:
		return a.SetVariables
	case schema.Continue:
		return a.Continue
	}
	return ""
}

// NoObjectionResponse returns the response that leaves the decision to the agent's own permission checks.
func (e *Event) NoObjectionResponse() []byte {
	if e.Responses.NoObjection == "" {
		return []byte("{}")
	}
	return []byte(e.Responses.NoObjection)
}

// RenderDenial returns the response that denies the call, or nil if the event has none.
func (e *Event) RenderDenial(reason string) []byte {
	if strings.TrimSpace(reason) == "" {
		// Codex runs a call that is denied without a reason.
		reason = "Denied by agentaudit."
	}
	return e.RenderResponse(schema.Deny, QuoteJSON(reason))
}

// RenderStop returns Claude Code's response that ends the turn.
func RenderStop(reason string) []byte {
	return []byte(strings.Replace(stopTurn, Text, QuoteJSON(reason), 1))
}

// RenderResponse returns the response for action with the JSON value argument, or nil if the event does not
// support action.
func (e *Event) RenderResponse(action schema.Action, argument string) []byte {
	response := strings.ReplaceAll(e.Responses.TemplateFor(action), "$event", e.Name)
	if response == "" {
		return nil
	}
	placeholder := Text
	if strings.Contains(response, Value) {
		placeholder = Value
	}
	return []byte(strings.ReplaceAll(response, placeholder, argument))
}

// QuoteJSON encodes s as a JSON string, without the start-up cost of encoding/json.
func QuoteJSON(s string) string {
	const hex = "0123456789abcdef"
	out := []byte{'"'}
	for _, r := range s {
		if r < ' ' || r == '"' || r == '\\' {
			out = append(out, '\\', 'u', '0', '0', hex[r>>4], hex[r&15])
		} else {
			out = utf8.AppendRune(out, r)
		}
	}
	return string(append(out, '"'))
}
