package verifyreport

import (
	"fmt"
	"strings"
	"time"

	"github.com/agentaudit/agentaudit/internal/auditlog/proof"
	"github.com/agentaudit/agentaudit/internal/platform/termescape"
)

// FormatBundle returns the result of a bundle check as terminal-safe text.
func FormatBundle(v *proof.Verdict) string {
	var text strings.Builder
	writeRow := func(label, format string, args ...any) {
		fmt.Fprintf(&text, "%-9s %s\n", label, termescape.Escape(fmt.Sprintf(format, args...)))
	}
	if !v.OK {
		writeRow("FAILED", "%s", v.Failure)
		return text.String()
	}
	writeRow("OK", "%s", proof.Scope)
	writeRow("Session", "%s", v.Session)
	writeRow("Records", "%d, from %s to %s", v.Records, v.From.Format(time.RFC3339), v.Until.Format(time.RFC3339))
	for _, k := range v.Keys {
		writeRow("Key", "%s: %s", k.Key, k.Basis.Explain())
	}
	return text.String()
}
