// Package formattest runs a format as the collector does, for tests.
package formattest

import (
	"bytes"
	"flag"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/plog"

	"github.com/agentaudit/agentaudit/internal/format"
	"github.com/agentaudit/agentaudit/internal/format/claims"
	"github.com/agentaudit/agentaudit/internal/format/framing"
	"github.com/agentaudit/agentaudit/internal/record"
	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
	"github.com/agentaudit/agentaudit/internal/schema"
)

// fields are the attributes that hold a record's own fields once it is mapped.
var fields = []string{
	record.CorrelationID, record.Decision, record.Derived, record.ID, record.Missing, record.Source, record.Via, record.Where, record.Hint, record.Token,
}

var update = flag.Bool("update", false, "rewrite the golden files")

// Map frames, decodes and normalizes a file's text. Each input's id is its line number.
func Map(t testing.TB, f *format.Format, text string) (plog.Logs, format.Result) {
	t.Helper()
	batch := format.Batch{Format: f, Final: true, Kinds: []schema.Kind{schema.Agent, schema.Gateway, schema.Host, schema.Auth}}
	for frame, err := range f.Frame(strings.NewReader(text)) {
		require.NoError(t, err)
		batch.Inputs = append(batch.Inputs, format.RawInput{Frame: frame, ID: strconv.Itoa(frame.Line)})
	}
	return DecodeBatch(batch)
}

// DecodePayload decodes text as one input with the id "1", without framing it. fields is claims::fields.
func DecodePayload(f *format.Format, text string, fields map[string]string) (plog.Logs, format.Result) {
	inputs := []format.RawInput{{Frame: framing.Frame{Text: text}, ID: "1"}}
	return DecodeBatch(format.Batch{Format: f, Inputs: inputs, Kinds: []schema.Kind{f.Kind, schema.Auth}, Fields: fields})
}

// DecodeBatch decodes a batch and normalizes its records.
func DecodeBatch(batch format.Batch) (plog.Logs, format.Result) {
	logs, result := format.Decode(batch)
	for r := range record.All(logs) {
		claims.Normalize(r)
	}
	return logs, result
}

// FormatLines encodes unredacted records, one per line, with their hints.
func FormatLines(logs plog.Logs) []byte {
	copied := plog.NewLogs()
	logs.CopyTo(copied)
	var out []byte
	for r := range record.All(copied) {
		_, out = record.Encode(out, r)
		out = bytes.TrimSuffix(out[:len(out)-1], []byte(`, "who": {}`))
		if token := r.Get(record.Token); token.IsSet() {
			r.Object(record.Hint).Set("token", token.Unwrap())
		}
		if hint := r.Get(record.Hint); hint.IsSet() {
			out = jsonvalue.Append(append(out, `, "hint": `...), hint.Raw())
		}
		out = append(out, "}\n"...)
	}
	return out
}

// CheckGolden compares the records of a sample file with a golden file, and fails on
// an attribute that the draft's table does not list.
func CheckGolden(t *testing.T, f *format.Format, sample, golden string) plog.Logs {
	t.Helper()
	text, err := os.ReadFile(sample)
	require.NoError(t, err)
	logs, _ := Map(t, f, string(text))
	listed := map[string]bool{}
	for _, a := range schema.Attributes() {
		listed[a.Name] = true
	}
	for r := range record.All(logs) {
		for name := range r.Attributes().All() {
			require.True(t, listed[name] || slices.Contains(fields, name), "attribute %s is not listed", name)
		}
	}
	CompareGolden(t, golden, FormatLines(logs))
	return logs
}

// CompareGolden checks got against a golden file, which -update rewrites.
func CompareGolden(t *testing.T, golden string, actual []byte) {
	t.Helper()
	if *update {
		require.NoError(t, os.WriteFile(golden, actual, 0o600))
	}
	expected, err := os.ReadFile(golden)
	require.NoError(t, err)
	require.Equal(t, strings.Split(string(expected), "\n"), strings.Split(string(actual), "\n"), "run with -update to rewrite %s", golden)
}
