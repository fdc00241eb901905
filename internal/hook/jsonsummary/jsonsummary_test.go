package jsonsummary

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

func summarize(input []byte, chunkSize int) []byte {
	var w Writer
	for chunk := range slices.Chunk(input, chunkSize) {
		_, _ = w.Write(chunk)
	}
	return w.Finish()
}

func TestLargeValueDoesNotDisplaceItsSiblings(t *testing.T) {
	for name, large := range map[string]string{
		"string":  `"` + strings.Repeat(`\"}\\`, 100_000) + `"`,
		"array":   `[` + strings.Repeat(`"]",`, 100_000) + `1]`,
		"object":  `{` + strings.Repeat(`"k":{"a":[]},`, 100_000) + `"k":1}`,
		"nesting": strings.Repeat(`[`, 100_000) + strings.Repeat(`]`, 100_000),
		"number":  `[` + strings.Repeat(`1`, 100_000) + `]`,
		"key":     `{"` + strings.Repeat(`k`, 100_000) + `":1}`,
	} {
		input := strings.ReplaceAll(`{"a":LARGE,"b":{"a":LARGE,"b":{"a":LARGE,"id":3},"id":2},"id":1}`, "LARGE", large)
		var parsed struct {
			ID int
			B  struct {
				ID int
				B  struct{ ID int }
			}
		}
		summary := summarize([]byte(input), 4093)
		require.NoError(t, json.Unmarshal(summary, &parsed, lenient, json.MatchCaseInsensitiveNames(true)), name)
		require.Equal(t, []int{1, 2, 3}, []int{parsed.ID, parsed.B.ID, parsed.B.B.ID}, name)
		require.Contains(t, string(summary), Omitted, name)
		require.Less(t, len(summary), 70<<10, name)
	}
}

func TestSummarySizeIsBoundedForAnyInput(t *testing.T) {
	for _, unit := range []string{`"k":1,`, `""`, `1`, `,`, `{}`, `[`, `\`, `[[[[[]]]]]`} {
		input := []byte("{" + strings.Repeat(unit, 1<<20))
		require.Less(t, len(summarize(input, 1<<16)), 330<<10, unit)
	}
}

func FuzzSummaryIsValidAndOmitsOnlyWhatItMarks(f *testing.F) {
	for _, seed := range []string{`{"a":"b\\","c":["\"",{"d":null}]} `, `[[[[[1]]]],2]`, `{"a":{},"b":[]}`, `}{"a":`, `["` + strings.Repeat(`\\`, 600) + `"]`} {
		f.Add([]byte(seed), uint(7))
	}
	f.Fuzz(func(t *testing.T, input []byte, prefixLength uint) {
		summary := summarize(input, len(input)+1)
		require.Equal(t, summary, summarize(input, 1), "the chunk size must not matter")
		compact := jsontext.Value(input).Clone()
		if compact.Compact() != nil || !strings.ContainsRune("{[", rune(compact[0])) {
			return
		}
		require.True(t, jsontext.Value(summary).IsValid(lenient), string(summary))
		if !bytes.Contains(summary, []byte(Omitted)) {
			require.Equal(t, compact.String(), string(summary))
		}
		truncated := summarize(compact[:1+prefixLength%uint(len(compact))], 3)
		require.True(t, jsontext.Value(truncated).IsValid(lenient), string(truncated))
	})
}
