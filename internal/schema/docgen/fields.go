package docgen

import (
	"encoding/json/v2"
	"maps"
	"slices"
)

// FieldMembers returns a record's fields, each with the sorted names of the members that the schema lists.
func FieldMembers() (map[string][]string, error) {
	var schema struct {
		Properties map[string]struct {
			Properties map[string]any `json:"properties"`
		} `json:"properties"`
	}
	err := json.Unmarshal(envelope, &schema)
	fields := map[string][]string{}
	for name, field := range schema.Properties {
		fields[name] = slices.Sorted(maps.Keys(field.Properties))
	}
	return fields, err
}
