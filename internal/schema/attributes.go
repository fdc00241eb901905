package schema

import (
	"slices"
	"sync"
)

// The attributes that redaction adds.
const (
	Programs      = "agentaudit.command.programs"
	ProgramDigest = "agentaudit.process.program_digest"
	NestedDigests = "agentaudit.nested_digests"
	Searchable    = "agentaudit.searchable"
)

// An Attribute is a member of a record's "attributes". Its value is a scalar or
// a list of scalars. One that is not listed here is treated as Content.
type Attribute struct {
	Name  string
	Class Class
	// Description is set for agentaudit's own; the semantic conventions explain the rest.
	Description string
}

// Attributes returns every listed attribute.
var Attributes = sync.OnceValue(func() []Attribute {
	return slices.Concat(listSharedAttributes(), listAgentAttributes(), listGatewayAttributes(), listHostAttributes(), listCorrelationAttributes())
})

func newAttributes(class Class, names ...string) []Attribute {
	list := make([]Attribute, len(names))
	for i, name := range names {
		list[i] = Attribute{Name: name, Class: class}
	}
	return list
}

func listSharedAttributes() []Attribute {
	return slices.Concat(
		newAttributes(Enum, "gen_ai.operation.name", "gen_ai.response.finish_reasons", "error.type", "network.transport"),
		newAttributes(Metadata,
			"gen_ai.conversation.id", "gen_ai.provider.name", "gen_ai.agent.version",
			"gen_ai.request.model", "gen_ai.response.model", "gen_ai.response.id",
			"gen_ai.usage.input_tokens", "gen_ai.usage.output_tokens",
			"gen_ai.usage.cache_read.input_tokens", "gen_ai.usage.cache_creation.input_tokens",
			"gen_ai.usage.reasoning.output_tokens", "process.pid", "process.exit.code"),
		newAttributes(ID, "gen_ai.agent.id", "gen_ai.tool.call.id"),
		newAttributes(Name, "gen_ai.tool.name", "mcp.method.name"),
		newAttributes(Label, "gen_ai.agent.name", "gen_ai.prompt.name"),
		newAttributes(Path, "file.path"),
		[]Attribute{
			{"agentaudit.asserted.actor", Metadata, "The actor that the payload named, which nothing confirms."},
			{"agentaudit.asserted.user", Metadata, "The user that the payload named, where `who` has a better known one."},
			{Programs, Metadata, "The programs that a shell command runs: a digest for each that is not a known program or a script."},
			{"agentaudit.duration", Metadata, "How long the operation took, in seconds."},
			{"agentaudit.invalid_time", Metadata, "The input's own time, where it has no zone or cannot be parsed. `occurred` does not come from it."},
			{"agentaudit.mcp.server", Label, "The MCP server's name."},
			{NestedDigests, Metadata, "The digests of the scalars inside the objects and lists that are stored as one digest."},
			{ProgramDigest, Metadata, "The digest that `agentaudit.command.programs` has for the executed program, unless that is a known program."},
			{Searchable, Metadata, "Set where a value that can be an object or list has digests. False if some of its scalars have no digest of their own."},
			{"agentaudit.trace_id", Metadata, "The W3C trace id that the source gave."},
		})
}
