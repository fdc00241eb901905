// Package hosttest provides test helpers for the host formats.
package hosttest

import (
	"iter"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/format"
	"github.com/agentaudit/agentaudit/internal/format/formattest"
	"github.com/agentaudit/agentaudit/internal/format/host/hostevent"
	"github.com/agentaudit/agentaudit/internal/record"
)

// Summarize formats each record as one line: the pid, event name, claims and outcome.
func Summarize(records iter.Seq[record.Record]) (lines []string) {
	for r := range records {
		columns := []string{r.Claim("process_id").Text(), strings.TrimPrefix(r.EventName(), "host.")}
		for _, claim := range []string{
			"parent_process_id", "executable_path", "operation", "file_path", "destination_path", "local_endpoint", "remote_endpoint",
			"target_process_id", "address", "size", "protection", "native_event", "cause", "lost",
		} {
			columns = append(columns, r.Claim(claim).Text())
		}
		for _, attribute := range []string{hostevent.Operation, hostevent.Args, "process.exit.code", hostevent.Signal, "error.type"} {
			columns = append(columns, r.Get(attribute).Text())
		}
		if outcome := hostevent.Outcome(r.Get(hostevent.Result).Str()); outcome == hostevent.InProgress || outcome == hostevent.Blocked {
			columns = append(columns, string(outcome))
		}
		for _, marker := range []string{hostevent.Escaped, hostevent.Inferred, hostevent.Unresolved} {
			if r.Get(marker).IsSet() {
				columns = append(columns, "("+strings.TrimPrefix(marker, "agentaudit.")+")")
			}
		}
		lines = append(lines, strings.Join(slices.DeleteFunc(columns, func(column string) bool { return column == "" }), " "))
	}
	return lines
}

// SummarizeLines decodes lines with f and returns the summary of each record.
func SummarizeLines(t testing.TB, f *format.Format, lines ...string) []string {
	t.Helper()
	logs, _ := formattest.Map(t, f, strings.Join(lines, "\n"))
	return Summarize(record.All(logs))
}

// EncodeLines decodes lines with f and returns the encoded records, before redaction.
func EncodeLines(t testing.TB, f *format.Format, lines ...string) string {
	t.Helper()
	logs, _ := formattest.Map(t, f, strings.Join(lines, "\n"))
	return string(formattest.FormatLines(logs))
}

// Read returns the contents of the file at path.
func Read(t testing.TB, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

// Fuzz checks that no text makes format panic, and that each input produces a record.
func Fuzz(f *testing.F, format *format.Format, seeds iter.Seq[string]) {
	for seed := range seeds {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		logs, result := formattest.Map(t, format, text)
		for _, unreadable := range result.Unreadable {
			require.NotContains(t, unreadable.Cause.Error(), "a bug in agentaudit")
		}
		inputCount := 0
		for _, err := range format.Frame(strings.NewReader(text)) {
			require.NoError(t, err)
			inputCount++
		}
		require.GreaterOrEqual(t, logs.LogRecordCount(), inputCount)
		require.Equal(t, logs.LogRecordCount(), strings.Count(string(formattest.FormatLines(logs)), "\n"))
		if format.Split != nil {
			advance, _, err := format.Split([]byte(text), false)
			require.NoError(t, err)
			require.True(t, advance == 0 || text[advance-1] == '\n', "a token must end with a newline")
		}
	})
}
