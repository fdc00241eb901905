package schema

// Events that extend the draft.
const (
	ScopeElevation = "auth.scope_elevation"
	Gap            = "collector.gap"
)

func listExtensionEvents() []Event {
	session := optionalClaim("session_id", String, Metadata)
	events := []Event{{
		Name: ScopeElevation, Description: "The agent was granted additional scopes.",
		Claims: []Claim{
			session, optionalClaim("scopes_requested", Array, Metadata), requiredClaim("scopes_granted", Array, Metadata),
			optionalClaim("scopes_before", Array, Metadata), optionalClaim("cause", String, Enum), optionalClaim("correlation_id", String, Metadata),
		},
	}, {
		Name: Gap, Description: "Events were lost, or dropped at a limit.",
		Claims: []Claim{requiredClaim("cause", String, Enum), optionalClaim("lost", Integer, Metadata), optionalClaim("detail", String, Metadata)},
	}}
	for _, kind := range []Kind{Agent, Gateway, Host} {
		other := []Claim{requiredClaim("native_event", String, Enum), optionalClaim("payload", String, Content)}
		switch kind {
		case Agent:
			other = append(other, session)
		case Host:
			other = append(other, optionalClaim("process_id", Integer, Metadata).withAttribute("process.pid"))
		}
		events = append(events, Event{
			Name: kind.Other(), Description: "A native event that has no counterpart in the draft.", Claims: other,
		}, Event{
			Name: kind.Unreadable(), Description: "Input that could not be read.",
			Claims: []Claim{
				requiredClaim("size", Integer, Metadata), requiredClaim("digest", String, Content), requiredClaim("cause", String, Metadata),
			},
		})
	}
	return append(events, listChainEvents()...)
}
