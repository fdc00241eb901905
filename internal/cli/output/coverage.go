package output

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/agentaudit/agentaudit/internal/analysis/coverage"
	"github.com/agentaudit/agentaudit/internal/platform/termescape"
	"github.com/agentaudit/agentaudit/internal/schema"
)

// maxDisplayedFindings limits the findings of each type in text output.
const maxDisplayedFindings = 10

// FormatCoverage formats r as text. The findings come last, so that they remain visible in a terminal.
func FormatCoverage(r *coverage.Report) string {
	var out strings.Builder
	line := func(format string, args ...any) {
		out.WriteString(termescape.Escape(fmt.Sprintf(format, args...)) + "\n")
	}
	if r.Records == 0 {
		line("No records.")
	} else {
		line("%s from %s to %s", formatCount(r.Records, "record"), formatTime(r.From), formatTime(r.To))
	}
	for _, kind := range []schema.Kind{schema.Agent, schema.Gateway, schema.Host} {
		writeMatrix(&out, slices.DeleteFunc(slices.Clone(r.Sources), func(s *coverage.Source) bool { return s.Kind != kind }))
	}
	if len(r.Sources) > 0 {
		line("")
		line("A number counts records. · not seen. n/a: not supported by the source. *: some lack a REQUIRED claim.")
	}
	for _, s := range r.Sources {
		for _, cell := range s.Events {
			for _, claim := range slices.Sorted(maps.Keys(cell.Missing)) {
				line("* %s: %s lacks %s in %d of %d", s.Name, cell.Event, claim, cell.Missing[claim], cell.Count)
			}
		}
	}
	line("")
	line("Of %s, a gateway confirms %d and a host %d.", formatCount(r.Matches.Calls, "tool call"), r.Matches.Gateway, r.Matches.Host)
	for _, note := range r.Notes {
		line("%s", note)
	}
	if r.Total() == 0 {
		line("")
		line("No findings.")
	}
	for _, t := range coverage.Types {
		if r.Counts[t] == 0 {
			continue
		}
		line("")
		line("FINDING %s (%d)", t.Title(), r.Counts[t])
		displayedCount, remainingCount := 0, r.Counts[t]
		for _, f := range r.Findings {
			if f.Type != t || displayedCount == maxDisplayedFindings {
				continue
			}
			displayedCount, remainingCount = displayedCount+1, remainingCount-f.Count
			line("  %s", joinNonEmpty(formatTime(f.Time)+" ", f.Text, formatMultiplier(f.Count)))
			details := []string{addPrefix("session ", shortenID(f.Session)), addPrefix("owner ", f.Owner), addPrefix("user ", f.User)}
			if f.Imported {
				details = append(details, "depends on imported records")
			}
			if details = slices.DeleteFunc(details, func(s string) bool { return s == "" }); len(details) > 0 {
				line("%23s%s", "", strings.Join(details, ", "))
			}
		}
		if remainingCount > 0 {
			line("  and %d more: narrow the period, or use --json", remainingCount)
		}
	}
	return out.String()
}

// writeMatrix writes the event counts of sources of one kind, one column per source.
func writeMatrix(out *strings.Builder, sources []*coverage.Source) {
	if len(sources) == 0 {
		return
	}
	out.WriteByte('\n')
	g := newAlignedTable(out, 0)
	row := func(title string, cell func(*coverage.Source) string) {
		cells := []string{title}
		for _, s := range sources {
			cells = append(cells, cell(s))
		}
		_ = g.addRow(cells...) // A Builder does not fail.
	}
	kind := string(sources[0].Kind)
	row(strings.ToUpper(kind), func(s *coverage.Source) string { return s.Name })
	for i, e := range sources[0].Events {
		row("  "+strings.TrimPrefix(e.Event, kind+"."), func(s *coverage.Source) string {
			switch cell := s.Events[i]; {
			case cell.State == coverage.Unsupported:
				return "n/a"
			case cell.State == coverage.NotObserved:
				return "·"
			case len(cell.Missing) > 0:
				return strconv.FormatInt(cell.Count, 10) + "*"
			default:
				return strconv.FormatInt(cell.Count, 10)
			}
		})
	}
	if slices.ContainsFunc(sources, func(s *coverage.Source) bool { return s.Imported > 0 }) {
		row("  (imported records)", func(s *coverage.Source) string { return fmt.Sprintf("%d of %d", s.Imported, s.Records) })
	}
	_ = g.Flush()
}
