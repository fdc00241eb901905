// Package verifyreport renders the progress and results of verification for a terminal.
package verifyreport

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agentaudit/agentaudit/internal/auditlog/verify"
	"github.com/agentaudit/agentaudit/internal/platform/termescape"
)

type reportWriter struct{ strings.Builder }

// writeRow writes escaped lines under one label.
func (w *reportWriter) writeRow(label string, lines ...string) {
	for _, line := range lines {
		fmt.Fprintf(w, "%-14s %s\n", label, termescape.Escape(line))
		label = ""
	}
}

// writeOmitted ends a list that has more than verify.MaxListed items.
func (w *reportWriter) writeOmitted(total int) {
	if total > verify.MaxListed {
		w.writeRow("", verify.FormatOmitted(total-verify.MaxListed))
	}
}

func (w *reportWriter) writeRowf(label, format string, args ...any) {
	w.writeRow(label, fmt.Sprintf(format, args...))
}

// FormatStore returns the report of a store check as terminal-safe text.
func FormatStore(r *verify.Report) string {
	var w reportWriter
	collectors := slices.CompactFunc(slices.Clone(r.Chains), func(a, b verify.Chain) bool { return a.Collector == b.Collector })
	summary := fmt.Sprintf("%s intact (%s, %s, %s)", verify.FormatCount(r.Records, "record is", "records are"), verify.FormatCount(r.Segments, "segment", "segments"),
		verify.FormatCount(len(r.Chains), "chain", "chains"), verify.FormatCount(len(collectors), "collector", "collectors"))
	switch {
	case !r.OK:
		w.writeRowf("FAILED", "%s", verify.FormatCount(r.Failures, "finding", "findings"))
		w.writeFindings(r.Findings, r.Failures, true)
		if r.Records > 0 {
			w.writeRowf("The rest", "%s", summary)
		}
	case r.Accepted > 0:
		w.writeRowf("OK", "%s, apart from %s", summary, verify.FormatCount(r.Accepted, "accepted finding", "accepted findings"))
	default:
		w.writeRowf("OK", "%s", summary)
	}
	w.WriteString("\nThe verdict rests on\n")
	for _, basis := range r.Bases() {
		w.writeRow("  "+basis.Label, basis.Lines...)
	}
	if len(r.Notes) > 0 {
		w.WriteString("\nNotes\n")
		w.writeFindings(r.Notes, len(r.Notes), false)
	}
	if !r.OK {
		w.WriteString("\nWhat to do\n")
		w.writeAdvice(r)
	}
	return w.String()
}

func (w *reportWriter) writeFindings(list []verify.Finding, total int, withID bool) {
	for _, f := range list[:min(len(list), verify.MaxListed)] {
		if withID {
			f.Detail += " [" + f.ID + "]"
		} else if f.Accepted {
			f.Detail += " [accepted]"
		}
		w.writeRow("  "+string(f.Kind), f.Where, f.Detail)
	}
	w.writeOmitted(total)
}

func (w *reportWriter) writeAdvice(r *verify.Report) {
	hasKind := func(kinds ...verify.Kind) bool {
		return slices.ContainsFunc(r.Findings, func(f verify.Finding) bool { return slices.Contains(kinds, f.Kind) })
	}
	writeHint := func(text string) { w.WriteString("  " + termescape.Escape(text) + "\n") }
	if hasKind(verify.Untrusted) {
		writeHint("If `agentaudit keys` prints that key on a collector of yours, add it to " + r.KeyFile + ".")
	}
	if hasKind(verify.Missing) {
		writeHint("If the missing records have expired, set --retention or --expired-before.")
		writeHint("If their collector wrote to another store before, bring them here with `agentaudit copy`.")
	}
	if hasKind(verify.Missing, verify.Rewritten) && r.Checkpoints.Cached > 0 {
		writeHint("If this store was replaced on purpose, remove " + filepath.Dir(r.Checkpoints.File) + ".")
	}
	writeHint("Keep the store as it is, and find the cause. Then --accept ID lets a finding pass as a note.")
}
