package catalog

import "strings"

// A Payload looks up a top-level member of a hook's payload. The text is empty
// unless the member is a string.
type Payload func(key string) (text string, present bool)

func (p Payload) getText(key string) string {
	text, _ := p(key)
	return text
}

func (p Payload) hasMember(key string) bool {
	_, present := p(key)
	return present
}

// Identify returns the actual sender and the event of a payload that came through a's hook settings. The
// event name in the payload takes precedence over registered, which may be empty. If both are absent, the
// event's Name is empty.
func (a *Agent) Identify(registered string, p Payload) (*Agent, *Event) {
	sender := a.identifySender(p)
	// Copilot CLI sends hook_event_name only to hooks that are registered in PascalCase.
	if a == &Copilot && p.hasMember("hook_event_name") && registered != "" && a.LookupEvent(registered).Name == registered {
		sender = &CopilotVSCode
	}
	for _, key := range [...]string{"hook_event_name", "hookEventName", "hookName", "hook"} {
		if name := p.getText(key); name != "" {
			return sender, sender.LookupEvent(name)
		}
	}
	if registered == "" && sender == &Copilot && p.hasMember("agentName") && !p.hasMember("stopReason") {
		registered = "subagentStart"
	}
	return sender, sender.LookupEvent(registered)
}

// identifySender defaults to a, because an agent ignores a response in the wrong dialect.
func (a *Agent) identifySender(p Payload) *Agent {
	switch {
	case a == &Copilot:
		return selectCopilotVariant(p)
	case a != &ClaudeCode:
		// Only Claude Code's settings are read by others.
		return a
	case p.hasMember("cursor_version"):
		return &Cursor
	}
	transcript := p.getText("transcript_path")
	for _, candidate := range All {
		if candidate.TranscriptDirectory != "" && containsDirectory(transcript, candidate.TranscriptDirectory) {
			return candidate
		}
	}
	if p.hasMember("timestamp") && !p.hasMember("permission_mode") && !p.hasMember("prompt_id") {
		return selectCopilotVariant(p)
	}
	return a
}

func selectCopilotVariant(p Payload) *Agent {
	if p.hasMember("hookEventName") || p.hasMember("tool_use_id") || strings.Contains(p.getText("transcript_path"), "copilot-chat") {
		return &CopilotVSCode
	}
	return &Copilot
}

func containsDirectory(path, directory string) bool {
	for part := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '/' || r == '\\' }) {
		if part == directory {
			return true
		}
	}
	return false
}
