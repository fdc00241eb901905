package pipeline

import (
	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
)

// VisitStrings calls visit for each string in v, except the members for which skip returns true. skip may be nil.
func VisitStrings(v jsonvalue.Value, skip func(key, text string) bool, visit func(pcommon.Value)) {
	if v.IsString() {
		visit(v.Raw())
	}
	for item := range v.Items() {
		VisitStrings(item, skip, visit)
	}
	for key, member := range v.Members() {
		if skip == nil || !member.IsString() || !skip(key, member.Str()) {
			VisitStrings(member, skip, visit)
		}
	}
}
