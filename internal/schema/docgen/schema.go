package docgen

import (
	_ "embed" // for the envelope
	"encoding/json/jsontext"
	"encoding/json/v2"

	"github.com/agentaudit/agentaudit/internal/schema"
)

// envelope is the part of the schema that is the same for every event.
//
//go:embed envelope.json
var envelope []byte

type object = map[string]any

// RenderJSONSchema returns docs/record.schema.json.
func RenderJSONSchema() ([]byte, error) {
	var node object
	if err := json.Unmarshal(envelope, &node); err != nil {
		return nil, err
	}
	var names []string
	var rules []any
	for _, e := range schema.Events() {
		names = append(names, e.Name)
		// A required claim is either present or listed in "missing".
		then := object{"description": e.Description, "properties": object{"what": buildClaimsSchema(e.Claims)}}
		var required []any
		for _, c := range e.Claims {
			if c.Required {
				required = append(required, object{"anyOf": []any{
					object{"properties": object{"what": object{"required": []string{c.Name}}}},
					object{"required": []string{"missing"}, "properties": object{"missing": object{"contains": object{"const": c.Name}}}},
				}})
			}
		}
		if required != nil {
			then["allOf"] = required
		}
		rules = append(rules, object{"if": object{"properties": object{"event": object{"const": e.Name}}}, "then": then})
	}
	node["properties"].(object)["event"] = object{"enum": names}
	node["allOf"] = rules
	text, err := json.Marshal(node, json.Deterministic(true), jsontext.WithIndent(" "))
	return append(text, '\n'), err
}

func buildClaimsSchema(claims []schema.Claim) object {
	properties := object{}
	for _, c := range claims {
		node := object{"type": listTypeNames(c.Type)}
		if c.Members != nil {
			node["items"] = buildClaimsSchema(c.Members)
		}
		switch {
		case c.Type == schema.Integer:
			node = object{"anyOf": []any{node, object{"$ref": "#/$defs/digits"}}}
		case c.Type&schema.String == 0 && c.Type&(schema.Object|schema.Array) != 0:
			node = object{"anyOf": []any{node, object{"$ref": "#/$defs/digest"}}}
		}
		properties[c.Name] = node
	}
	return object{"type": "object", "properties": properties, "additionalProperties": false}
}
