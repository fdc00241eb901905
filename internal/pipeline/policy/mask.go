package policy

import (
	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/agentaudit/agentaudit/internal/pipeline"
	"github.com/agentaudit/agentaudit/internal/schema"
)

const defaultReplacement = "[masked]"

// applyMask reports whether the rule's pattern occurs. Unless the rule only monitors, it masks a copy of the
// subject; the records are unchanged.
func (c *call) applyMask(r *rule, s *subject) (found bool) {
	// In a tool's arguments the model chooses every string, so none is structural.
	skip := c.IsStructural
	if s.event.Name == schema.BeforeToolUse {
		skip = nil
	}
	target := c.masked.Or(c.Subject).Or(s.Claim(s.event.MaskableClaim()))
	pipeline.VisitStrings(target, skip, func(v pcommon.Value) { found = found || r.pattern.MatchString(v.Str()) })
	if !found || r.Monitor || !c.Subject.IsSet() {
		return found
	}
	if !c.masked.IsSet() {
		c.masked = c.Subject.Clone()
	}
	replacement := defaultReplacement
	if r.Replacement != nil {
		replacement = *r.Replacement
	}
	pipeline.VisitStrings(c.masked, skip, func(v pcommon.Value) { v.SetStr(r.pattern.ReplaceAllString(v.Str(), replacement)) })
	return true
}
