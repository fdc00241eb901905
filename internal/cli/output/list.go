// Package output formats records, timelines and coverage reports for a terminal, a spreadsheet or a
// script, and escapes recorded text for each.
package output

import (
	"bufio"
	"cmp"
	"encoding/csv"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/agentaudit/agentaudit/internal/analysis/callmatch"
	"github.com/agentaudit/agentaudit/internal/analysis/query"
	"github.com/agentaudit/agentaudit/internal/auditlog/chain"
	"github.com/agentaudit/agentaudit/internal/platform/termescape"
)

// A RecordWriter writes records one after another.
type RecordWriter interface {
	Add(*query.Record) error
	// Flush writes the buffered records. Add may be called afterwards.
	Flush() error
}

// JSONLines writes each record as stored, with terminal control characters as JSON escapes. That
// preserves the value, and therefore the hash.
type JSONLines struct{ Out *bufio.Writer }

// Add implements RecordWriter.
func (j JSONLines) Add(r *query.Record) error {
	_, _ = j.Out.WriteString(termescape.Escape(r.Line)) // The next write returns the same error.
	return j.Out.WriteByte('\n')
}

// Flush implements RecordWriter.
func (JSONLines) Flush() error { return nil }

type recordTable struct {
	*table
	recorded bool
}

// NewTable returns a text table writer that truncates lines to width, unless that is 0. If recorded is
// set, it shows the collector's timestamps.
func NewTable(out io.Writer, width int, recorded bool) RecordWriter {
	return recordTable{newAlignedTable(out, width, "TIME", "SESSION", "USER", "ACTOR", "EVENT", "WHAT"), recorded}
}

func (t recordTable) Add(r *query.Record) error {
	position := r.Time()
	if t.recorded {
		position = r.When
	}
	subject, detail := query.DescribeRecord(r)
	action := r.Action()
	if action == "" && callmatch.IsRejected(r) {
		action = r.HostOutcome()
	}
	if action != "" {
		action = formatDecision(action, r.Decision.Text("rule"), r.DecisionAsserted())
	}
	return t.addRow(formatTime(position), shortenID(r.Session()), formatUser(r.User(), r.GetDisplayedAssertedUser()), r.Actor(), r.Event, joinNonEmpty(action, subject, detail))
}

// formatDecision marks a decision that the collector did not make.
func formatDecision(action, rule string, asserted bool) string {
	if asserted {
		return "[sender asserts " + joinNonEmpty(action, rule) + "]"
	}
	return "[" + joinNonEmpty(action, rule) + "]"
}

// formatUser appends the user that a payload asserted, if any, to the user in "who".
func formatUser(user, assertedUser string) string {
	if assertedUser == "" {
		return user
	}
	return user + " (asserts " + assertedUser + ")"
}

// formatTime formats t in the local time zone, which --since also uses.
func formatTime(t time.Time) string { return t.Local().Format(time.DateTime) }

// shortenID truncates a UUID to a prefix that commands accept. A UUIDv7 starts with a timestamp, so it
// needs two groups.
func shortenID(id string) string {
	if len(id) == 36 && id[13] == '-' {
		if id[14] == '7' {
			return id[:13]
		}
		return id[:8]
	}
	return id
}

// joinNonEmpty joins the non-empty texts with spaces.
func joinNonEmpty(texts ...string) string {
	var out strings.Builder
	for _, text := range texts {
		if text != "" && out.Len() > 0 {
			out.WriteByte(' ')
		}
		out.WriteString(text)
	}
	return out.String()
}

type csvWriter struct{ out *csv.Writer }

// NewCSV returns a CSV writer whose cells a spreadsheet treats as text.
func NewCSV(out io.Writer) RecordWriter {
	s := csvWriter{csv.NewWriter(out)}
	// The next write returns the same error.
	_ = s.out.Write([]string{
		"time", "recorded", "event", "session", "user", "assurance", "actor", "actor_chain", "mode", "tool", "call_id",
		"decision", "rule", "correlation_id", "source", "host", "what", "chain", "seq", "asserted_user", "decision_asserted",
	})
	return s
}

func (s csvWriter) Add(r *query.Record) error {
	cells := []string{
		r.Event, r.Session(), r.User(), r.Who.Text("assurance"), r.Actor(), strings.Join(r.Who.Texts("actor_chain"), " < "),
		r.Who.Text("mode"), r.Tool(), r.CallID(), r.Action(), r.Decision.Text("rule"), r.Correlation, r.Source, r.Host(),
		cmp.Or(string(r.What), "{}"), r.Chain,
	}
	row := []string{r.Time().Format(chain.TimeLayout), r.When.Format(chain.TimeLayout)}
	for _, cell := range cells {
		row = append(row, escapeCell(cell))
	}
	return s.out.Write(append(row, strconv.FormatUint(r.Seq, 10), escapeCell(r.AssertedUser()), strconv.FormatBool(r.DecisionAsserted())))
}

func (s csvWriter) Flush() error {
	s.out.Flush()
	return s.out.Error()
}

// escapeCell prevents a spreadsheet from evaluating cell as a formula or converting it to a number.
func escapeCell(cell string) string {
	cell = termescape.Escape(cell)
	start := strings.TrimSpace(cell)
	if start == "" {
		return cell
	}
	if formula := strings.IndexAny(start, "=+-@＝＋－＠") == 0; formula || strings.Trim(start, "0123456789.,:/-+eE% ") == "" {
		cell = "'" + cell
	}
	// In locales whose list separator is a semicolon, it starts a new cell.
	return semicolonEscaper.Replace(cell)
}

var semicolonEscaper = strings.NewReplacer(";=", ";'=", ";+", ";'+", ";-", ";'-", ";@", ";'@")
