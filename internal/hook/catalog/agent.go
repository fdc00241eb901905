// Package catalog has one descriptor per agent: its hook events, responses, tools and settings files. The
// hook program, install, doctor, the decoders and the policy all read it.
//
// The hook program starts twice per tool call, so the catalog is constant data
// that costs nothing at start, and it imports nothing heavy.
package catalog

import (
	"strings"

	"github.com/agentaudit/agentaudit/internal/schema"
)

// An Agent is the descriptor of one program that runs hooks.
type Agent struct {
	// Name is the format's name, and Title the program's.
	Name, Title string
	// TestedVersion is the release whose payloads and responses were tested. It is empty if the descriptor only
	// follows the vendor's documentation.
	TestedVersion string
	Events        []Event
	// DerivedEvents are decoded from tool events, in addition to command, file and MCP events.
	DerivedEvents []string
	Tools         []Tool
	MCPNaming     MCPNaming
	// TranscriptDirectory, in transcript_path, identifies a payload that came through Claude Code's settings.
	TranscriptDirectory string
	Settings            Settings
}

// An Event is one native hook.
type Event struct {
	// Name is what the installer registers. Alias is its name in another dialect.
	Name, Alias string
	// Draft is the draft event that it usually maps to, or empty.
	Draft string
	// Unregistered events are recorded but not registered by the installer, because a hook there replaces the
	// agent's own behavior or runs for each token.
	Unregistered bool
	// MaxSeconds, if set, is the longest timeout that the agent allows for this hook.
	MaxSeconds int
	Responses  Responses
}

// All lists the agents that can be named. CopilotVSCode shares Copilot's name and settings.
var All = []*Agent{&ClaudeCode, &Codex, &Copilot, &Cursor, &GeminiCLI, &Hermes, &OpenClaw, &QwenCode}

// Lookup returns the named agent, or nil.
func Lookup(name string) *Agent {
	for _, a := range All {
		if a.Name == name {
			return a
		}
	}
	return nil
}

// LookupEvent returns the named event. One that is not in the catalog is an observation.
func (a *Agent) LookupEvent(name string) *Event {
	for i := range a.Events {
		if e := &a.Events[i]; name != "" && (e.Name == name || e.Alias == name) {
			return e
		}
	}
	// An agent that runs another agent's hook settings may keep their letter case.
	for i := range a.Events {
		if e := &a.Events[i]; strings.EqualFold(e.Name, name) {
			return e
		}
	}
	return &Event{Name: name}
}

// RegisteredEvents returns the events that the installer registers.
func (a *Agent) RegisteredEvents() []*Event {
	var events []*Event
	for i := range a.Events {
		if !a.Events[i].Unregistered {
			events = append(events, &a.Events[i])
		}
	}
	return events
}

// IsCritical reports whether the hook must fail closed: the draft marks the event as security-critical, and
// the agent supports a denial at it.
func (e *Event) IsCritical() bool {
	return e.Responses.Deny != "" && e.Draft != "" && schema.Lookup(e.Draft).Critical
}
