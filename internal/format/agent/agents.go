// Package agent decodes the payloads of the agents in the catalog. The decoders share a package because
// agents run each other's hook settings, so any format may receive another agent's payload.
package agent

import (
	"errors"
	"slices"

	"github.com/agentaudit/agentaudit/internal/format"
	"github.com/agentaudit/agentaudit/internal/format/framing"
	"github.com/agentaudit/agentaudit/internal/format/framing/container"
	"github.com/agentaudit/agentaudit/internal/hook/catalog"
	"github.com/agentaudit/agentaudit/internal/schema"
)

var decoders = map[*catalog.Agent]func(*decoder){
	&catalog.ClaudeCode: decodeClaude, &catalog.Codex: decodeCodex, &catalog.QwenCode: decodeQwen,
	&catalog.Copilot: decodeCopilot, &catalog.CopilotVSCode: decodeVSCode, &catalog.Cursor: decodeCursor,
	&catalog.GeminiCLI: decodeGemini, &catalog.Hermes: decodeHermes, &catalog.OpenClaw: decodeOpenClaw,
}

// NewFormats returns a format for each agent in catalog.All.
func NewFormats() (formats []*format.Format) {
	for _, a := range catalog.All {
		formats = append(formats, newFormat(a))
	}
	return formats
}

// DerivedEvents lists the events that are derived from an agent's tool events.
func DerivedEvents(a *catalog.Agent) []string {
	return slices.Concat(a.DerivedEvents, []string{
		schema.BeforeMCPExecution, schema.AfterMCPExecution, schema.BeforeCommandExecution,
		schema.AfterCommandExecution, schema.BeforeFileAccess, schema.AfterFileModification,
	})
}

func newFormat(a *catalog.Agent) *format.Format {
	f := &format.Format{Name: a.Name, Kind: schema.Agent, Frame: container.Frame(framing.SplitJSON)}
	f.Map = func(in *format.Input, out *format.Output) error { return decodePayload(a, in, out) }
	derived := DerivedEvents(a)
	for _, e := range schema.Events() {
		native := slices.ContainsFunc(a.Events, func(n catalog.Event) bool { return n.Draft == e.Name })
		if native || slices.Contains(derived, e.Name) {
			f.SupportedEvents = append(f.SupportedEvents, e.Name)
		}
	}
	return f
}

func decodePayload(registered *catalog.Agent, in *format.Input, out *format.Output) error {
	p, name := in.Body, in.Event
	// A addFileEvent has no other way to name the event of a payload that does not.
	if registered == &catalog.Copilot && p.Get("payload").IsObject() && p.Get("event").IsString() {
		p, name = p.Get("payload"), p.Get("event").Str()
	}
	sender, event := registered.Identify(name, func(key string) (string, bool) {
		v := p.Get(key)
		return v.Str(), v.Present()
	})
	if event.Name == "" {
		return errors.New("the payload does not name its event: check the format, or give the event's name after the agent's")
	}
	out.Source, out.Reply, out.Call.Event = sender.Name, event.NoObjectionResponse(), event
	out.Call.Continued = p.Get("stop_hook_active").Bool()
	d := decoder{
		naming: sender.MCPNaming, sender: sender, event: event,
		payload: p, state: in.State, out: out, cwd: p.Get("cwd").Str(), occurred: out.ReadTime("timestamp", p.Get("timestamp")),
	}
	if sender.Name != registered.Name {
		d.settingsOwner = registered.Name
	}
	decoders[sender](&d)
	d.completeFirstRecord()
	return nil
}
