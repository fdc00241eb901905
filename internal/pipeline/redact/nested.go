package redact

import (
	"slices"

	"github.com/agentaudit/agentaudit/internal/record"
	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
	"github.com/agentaudit/agentaudit/internal/schema"
)

// A nestedIndex keeps the scalars searchable that are inside one record's objects
// and lists when those are stored as one digest.
type nestedIndex struct {
	scalars []string
	// hasContainer is set once a value that can be an object or list has a digest.
	hasContainer bool
	overflowed   bool
	disabled     bool
}

func (n *nestedIndex) add(container jsonvalue.Value) {
	n.hasContainer = true
	if !n.overflowed && !n.disabled {
		scalars, ok := collectScalars(n.scalars, container, maxDigests)
		if n.overflowed = !ok; ok {
			n.scalars = scalars
		}
	}
}

// writeNestedIndex sets draft.NestedDigests and draft.Searchable.
func (rd *Redactor) writeNestedIndex(r record.Record) {
	if !rd.nested.hasContainer {
		return
	}
	r.Attributes().PutBool(schema.Searchable, !rd.nested.overflowed)
	digests := rd.nested.scalars
	for i, text := range digests {
		digests[i] = rd.digest(text)
	}
	slices.Sort(digests)
	r.AttributeMap().SetStrings(schema.NestedDigests, slices.Compact(digests))
}
