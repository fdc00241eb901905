package output

import (
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/agentaudit/agentaudit/internal/analysis/query"
	"github.com/agentaudit/agentaudit/internal/analysis/timeline"
	"github.com/agentaudit/agentaudit/internal/schema"
)

// WriteSessions writes a list of sessions.
func WriteSessions(out io.Writer, width int, sessions []*timeline.Session) error {
	g := newAlignedTable(out, width, "SESSION", "STARTED", "LASTED", "USER", "ACTOR", "HOST", "CALLS", "DENIED", "TOOLS")
	for _, s := range sessions {
		var who query.Who
		if len(s.Identities) > 0 {
			who = s.Identities[0].Who
		}
		actor := ""
		if len(who.Actors) > 0 {
			actor = who.Actors[0]
		}
		user := formatUser(cmp.Or(who.User, s.Owner.User), who.AssertedUser)
		if s.Shared {
			user = s.Owner.String()
		}
		err := g.addRow(shortenID(s.ID), formatTime(s.Start), formatDuration(s.End.Sub(s.Start)), user, actor, s.Host,
			strconv.Itoa(s.Calls), strconv.Itoa(s.Denied)+formatAssertedDenials(s), formatTools(s))
		if err != nil {
			return err
		}
	}
	return g.Flush()
}

func formatTools(s *timeline.Session) string {
	names := make([]string, len(s.Tools))
	for i, tool := range s.Tools {
		names[i] = joinNonEmpty(tool.Name, formatMultiplier(tool.Calls))
	}
	return strings.Join(names, ", ")
}

func formatMultiplier(n int) string {
	if n < 2 {
		return ""
	}
	return "×" + strconv.Itoa(n)
}

func formatDuration(d time.Duration) string {
	switch {
	case d < time.Second:
		return strconv.FormatInt(d.Milliseconds(), 10) + "ms"
	case d < time.Minute:
		return d.Round(100 * time.Millisecond).String()
	}
	return d.Round(time.Second).String()
}

// formatCount formats n and noun, pluralized unless n is 1.
func formatCount[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

var assuranceLabels = map[string]string{
	schema.AssuranceToken: "token verified by the collector", schema.AssuranceOS: "verified by the kernel",
	schema.AssuranceGateway: "reported by the gateway", schema.AssuranceAsserted: "asserted, not verified",
}

func formatActors(who query.Who) string {
	if len(who.Actors) == 0 && who.Mode == schema.ModeImpersonation {
		return "no actor named"
	}
	return strings.Join(who.Actors, " ← ")
}

// formatIdentity formats the actor chain and the user of who.
func formatIdentity(who query.Who) string {
	user := formatUser(who.User, who.AssertedUser)
	switch {
	case who.User == "":
		return formatActors(who) + ", for no known user"
	case len(who.Actors) == 0:
		return "as " + strings.TrimSuffix(user+", "+formatActors(who), ", ")
	}
	return formatActors(who) + " for " + user
}

// A TimelineWriter writes one session's steps.
type TimelineWriter struct {
	*table
	day string
	// markImported is set if only some steps are imported.
	markImported  bool
	pathShortener *strings.Replacer
}

// NewTimelineWriter writes the header of session s, and returns a writer for its steps.
func NewTimelineWriter(out io.Writer, width int, s *timeline.Session) (*TimelineWriter, error) {
	g := newAlignedTable(out, width)
	rows := [][]string{{"Session", s.ID}}
	if s.Shared {
		rows = append(rows, []string{"Owner", s.Owner.String() + " (another session has the same id)"})
	}
	for _, id := range s.Identities {
		authentication := strings.Trim(strings.Join([]string{id.Mode, assuranceLabels[id.Assurance]}, "; "), "; ")
		rows = append(rows, []string{"Who", fmt.Sprintf("%s (at the %s%s)", formatIdentity(id.Who), id.Kind, addPrefix(": ", authentication))})
	}
	if s.Agent != "" {
		rows = append(rows, []string{"Where", joinNonEmpty(s.Agent, addPrefix("on ", s.Host), addPrefix("in ", s.Cwd))})
	}
	rows = append(rows, []string{"When", s.Start.Local().Format(time.DateTime+" MST") + ", for " + formatDuration(s.End.Sub(s.Start))},
		[]string{"What", fmt.Sprintf("%s, %s, %s, %d denied", formatCount(s.Prompts, "prompt"), formatCount(s.Elevations, "elevation"), formatCount(s.Calls, "call"), s.Denied) + formatAssertedDenials(s)})
	if s.Calls > 0 {
		rows = append(rows, []string{"Tools", formatTools(s)})
	}
	if s.Imported && !s.Live {
		rows = append(rows, []string{"Note", "All records were imported from files. Those without a timestamp show the import time."})
	}
	for _, row := range rows {
		_ = g.addRow(row...) // Fewer than maxBufferedRows are only buffered.
	}
	err := g.Flush()
	_, _ = io.WriteString(out, "\n") // The next write returns the same error.
	pathShortener := strings.NewReplacer()
	if len(s.Cwd) > 1 {
		pathShortener = strings.NewReplacer(" "+s.Cwd+"/", " ./", "="+s.Cwd+"/", "=./")
	}
	return &TimelineWriter{newAlignedTable(out, width), s.Start.Local().Format(time.DateOnly), s.Live, pathShortener}, err
}

func addPrefix(prefix, text string) string {
	if text == "" {
		return ""
	}
	return prefix + text
}

// Add writes step and its descendants.
func (s *TimelineWriter) Add(step *timeline.Step) error { return s.writeStep(step, "", "") }

func (s *TimelineWriter) writeStep(step *timeline.Step, linePrefix, childPrefix string) error {
	position := step.Time.Local()
	clock := position.Format("15:04:05.000")
	var notes []string
	if day := position.Format(time.DateOnly); day != s.day && linePrefix != "" {
		notes = append(notes, "(on "+day+")")
	} else if day != s.day {
		s.day = day
		if err := s.addRow(day, " ", ""); err != nil {
			return err
		}
	}
	if step.Unexplained {
		notes = append(notes, "[NO HOOK RECORD]")
	}
	if step.Decision != "" && step.Decision != "allow" {
		notes = append(notes, formatDecision(step.Decision, step.Rule, step.DecisionAsserted))
	}
	if step.Outcome != "" {
		notes = append(notes, "→ "+step.Outcome)
	}
	if step.End.After(step.Time) {
		notes = append(notes, formatDuration(step.End.Sub(step.Time)))
	}
	if step.Who != nil {
		notes = append(notes, "("+formatIdentity(*step.Who)+")")
	}
	if step.Imported && s.markImported {
		notes = append(notes, "(imported)")
	}
	detail := step.Detail
	if step.Event == schema.ScopeElevation {
		detail = joinNonEmpty(detail, addPrefix("correlation=", step.Correlation))
	}
	// detail comes last, since a narrow terminal truncates it.
	text := joinNonEmpty(step.Label, step.Subject, formatMultiplier(step.Count), joinNonEmpty(notes...))
	// Paths are displayed relative to the session's working directory, which is in the header.
	detail, text = s.pathShortener.Replace(" " + detail)[1:], s.pathShortener.Replace(text)
	if err := s.addRow(clock, string(step.Kind), linePrefix+text+addPrefix("  ", detail)); err != nil {
		return err
	}
	for i, child := range step.Steps {
		connector, indent := "├─ ", "│  "
		if i == len(step.Steps)-1 {
			connector, indent = "└─ ", "   "
		}
		if err := s.writeStep(child, childPrefix+connector, childPrefix+indent); err != nil {
			return err
		}
	}
	return nil
}

func formatAssertedDenials(s *timeline.Session) string {
	if s.DeniedAsserted == 0 {
		return ""
	}
	return fmt.Sprintf(" (%d asserted)", s.DeniedAsserted)
}
