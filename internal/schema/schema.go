// Package schema is the one table of events and claims: the 34 events of the IETF
// draft "Enforcement Points for Agents" and the few that agentaudit adds.
// Validation, redaction, failure modes, coverage, the JSON Schema and the
// reference page all derive from it.
//
// The hook program imports it, so it must stay free of heavy imports.
package schema

import (
	"slices"
	"strings"
	"sync"
)

// A Kind is the part of an event's name before the dot.
type Kind string

// The kinds of event.
const (
	Agent     Kind = "agent"
	Gateway   Kind = "gateway"
	Host      Kind = "host"
	Auth      Kind = "auth"
	Collector Kind = "collector"
)

// KindOf returns the kind of the named event.
func KindOf(event string) Kind {
	kind, _, _ := strings.Cut(event, ".")
	return Kind(kind)
}

// Other returns the event name for a native event that has no counterpart in the draft.
func (k Kind) Other() string { return string(k) + ".other" }

// Unreadable returns the event name for input that could not be decoded.
func (k Kind) Unreadable() string { return string(k) + ".unreadable" }

// A Type is a set of JSON types.
type Type uint8

// The JSON types.
const (
	String Type = 1 << iota
	Integer
	Float
	Boolean
	Object
	Array

	Number = Integer | Float
	Any    = String | Number | Boolean | Object | Array
)

// A Class determines how a value is redacted.
type Class uint8

// The classes. The zero value is digested, so that an omitted class cannot leak plaintext.
const (
	// Content becomes keyed digests unless it is opted in.
	Content Class = iota
	// Arguments is Content in which scalars at any depth can be looked up.
	Arguments
	// Command is Content from which the names of the programs are kept.
	Command
	// Metadata stays in plaintext, length-limited and scrubbed of secrets.
	Metadata
	// ID is Metadata that becomes a digest if it contains whitespace, quotes or brackets.
	ID
	// Name is Metadata that becomes a digest unless IsName accepts it.
	Name
	// Label is a Name that may have up to four words.
	Label
	// Path is Metadata that becomes a digest if it is text or a URL instead of a file path.
	Path
	// Enum is an enumeration: plaintext if it is a single token, otherwise a digest.
	Enum
	// Endpoint is Metadata of which a URL keeps only scheme, host and port.
	Endpoint
	// Counts is an object of which numbers stay in plaintext.
	Counts
	// List is an array of objects whose members have classes of their own.
	List
)

// IsContent reports whether values of the class are digested unless opted in.
func (c Class) IsContent() bool { return c <= Command }

// An Action is a set of interventions that the draft allows at an event.
type Action uint8

// The interventions.
const (
	Deny Action = 1 << iota
	Ask
	Mask
	Withhold
	AddContext
	SetVariables
	Continue
)

// A Claim is one member of a record's "what".
type Claim struct {
	Name     string
	Type     Type
	Class    Class
	Required bool
	// Attribute is the semantic convention that repeats the claim, if any.
	Attribute string
	// Members are the claims of each object in a List.
	Members []Claim
}

// An Event is one kind of record.
type Event struct {
	Name string
	// Number is the event's 1-based index among the draft's events of its kind, or 0.
	Number      int
	Description string
	// Critical events fail closed. The others are observations and fail open.
	Critical       bool
	AllowedActions Action
	// Operation is the event's gen_ai.operation.name, if it has one.
	Operation string
	Claims    []Claim
}

// Kind returns the event's kind.
func (e *Event) Kind() Kind { return KindOf(e.Name) }

// MaskableClaim names the claim that a mask at this event rewrites, if any.
func (e *Event) MaskableClaim() string {
	for _, name := range [...]string{"tool_response", "tool_input", "response", "messages", "prompt"} {
		if e.AllowedActions&Mask != 0 && FindClaim(e.Claims, name) != nil {
			return name
		}
	}
	return ""
}

// FindClaim returns the named claim, or nil.
func FindClaim(claims []Claim, name string) *Claim {
	for i := range claims {
		if claims[i].Name == name {
			return &claims[i]
		}
	}
	return nil
}

// Events returns every event: the draft's in its order, then the extensions.
var Events = sync.OnceValue(func() []Event {
	return slices.Concat(listAgentEvents(), listGatewayEvents(), listHostEvents(), listExtensionEvents())
})

var eventsByName = sync.OnceValue(func() map[string]*Event {
	events := Events()
	index := make(map[string]*Event, len(events))
	for i := range events {
		index[events[i].Name] = &events[i]
	}
	return index
})

// Lookup returns the named event, or nil.
func Lookup(name string) *Event { return eventsByName()[name] }

func requiredClaim(name string, t Type, c Class) Claim {
	return Claim{Name: name, Type: t, Class: c, Required: true}
}

func optionalClaim(name string, t Type, c Class) Claim {
	return Claim{Name: name, Type: t, Class: c}
}

func (c Claim) withAttribute(attribute string) Claim {
	c.Attribute = attribute
	return c
}

func (c Claim) withMembers(members ...Claim) Claim {
	c.Members = members
	return c
}

// numberEvents sets each event's Number and prepends the common claims.
func numberEvents(events []Event, common ...Claim) []Event {
	for i := range events {
		events[i].Number = i + 1
		events[i].Claims = slices.Concat(common, events[i].Claims)
	}
	return events
}
