// Package docgen renders the event table as a reference page and as a JSON Schema. Its test compares
// them with the files in docs/.
package docgen

import (
	"fmt"
	"strings"

	"github.com/agentaudit/agentaudit/internal/schema"
)

const introduction = `# Events and claims

<!-- Generated from internal/schema by "make generate". -->

The numbered events are the 34 of the IETF draft *Enforcement Points for Agents*
(draft-liu-audit-enforcement-points). Their claims are in a record's ` + "`what`" + `, and
[record.schema.json](record.schema.json) says the same for machines. Durations are seconds.

A required claim that the source did not give is listed in the record's ` + "`missing`" + `.
"Stored as" is the default; see [redaction](redaction.md). A *critical* event fails closed: if it
cannot be recorded, the agent is stopped.
`

var classNames = map[schema.Class]string{
	schema.Content: "digest", schema.Arguments: "digests", schema.Command: "digest, and the programs' names",
	schema.Metadata: "plaintext", schema.Enum: "plaintext, if one word", schema.Endpoint: "plaintext, without a URL's path",
	schema.ID: "plaintext, if an id", schema.Name: "plaintext, if a name", schema.Label: "plaintext, if a name of up to four words",
	schema.Path: "plaintext, if a path", schema.Counts: "plaintext, numbers only", schema.List: "",
}

// RenderEventsPage returns docs/events.md.
func RenderEventsPage() []byte {
	out := []byte(introduction)
	section := ""
	for _, e := range schema.Events() {
		title, number := "Beyond the draft", ""
		if e.Number > 0 {
			title, number = "At the "+string(e.Kind()), fmt.Sprintf("%d. ", e.Number)
		}
		if title != section {
			out, section = fmt.Appendf(out, "\n## %s\n", title), title
		}
		out = fmt.Appendf(out, "\n### %s`%s`\n\n%s", number, e.Name, e.Description)
		if e.Critical {
			out = append(out, " Critical."...)
		}
		out = append(out, '\n')
		if len(e.Claims) > 0 {
			out = append(out, "\n| Claim | Type | Required | Stored as | Also as attribute |\n|---|---|---|---|---|\n"...)
			out = appendClaims(out, "", e.Claims)
		}
	}
	out = append(out, "\n## Attributes\n\nNames without a meaning here are those of OpenTelemetry's semantic conventions 1.41.\n"+
		"They keep those names: `gen_ai.usage.cache_creation.input_tokens` is what later GenAI conventions call\n"+
		"`gen_ai.usage.cache_write.input_tokens`.\n\n"+
		"| Attribute | Stored as | Meaning |\n|---|---|---|\n"...)
	listed := map[string]bool{}
	for _, a := range schema.Attributes() {
		if !listed[a.Name] {
			out = fmt.Appendf(out, "| `%s` | %s | %s |\n", a.Name, classNames[a.Class], a.Description)
		}
		listed[a.Name] = true
	}
	return out
}

func appendClaims(out []byte, parent string, claims []schema.Claim) []byte {
	for _, c := range claims {
		required, attribute, kind := "", "", strings.Join(listTypeNames(c.Type), " or ")
		if c.Required {
			required = "yes"
		}
		if c.Attribute != "" && parent == "" {
			attribute = "`" + c.Attribute + "`"
		}
		if c.Type == schema.Any {
			kind = "any"
		}
		out = fmt.Appendf(out, "| `%s` | %s | %s | %s | %s |\n", parent+c.Name, kind, required, classNames[c.Class], attribute)
		out = appendClaims(out, c.Name+"[].", c.Members)
	}
	return out
}

func listTypeNames(t schema.Type) (names []string) {
	if t&schema.Float != 0 {
		t &^= schema.Integer
	}
	for i, name := range []string{"string", "integer", "number", "boolean", "object", "array"} {
		if t&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	return names
}
