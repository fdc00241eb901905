package query

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/analysis/query/querytest"
)

const (
	nativeReport         = `"source": "cursor"`
	claudeSettingsReport = nativeReport + `, "attributes": {"agentaudit.hook_settings": "claude-code"}`
	denial               = `, "decision": {"action": "deny"}`
)

func formatOccurred(offset time.Duration) string {
	return fmt.Sprintf(`, "occurred": %q`, noon.Add(offset-time.Hour).Format(time.RFC3339Nano))
}

func TestReportsArePairedOnlyIfEqual(t *testing.T) {
	for name, c := range map[string]struct{ reports, expected []string }{
		"the agent's own is kept":     {[]string{claudeSettingsReport, nativeReport}, []string{"1"}},
		"a stronger decision is kept": {[]string{nativeReport, claudeSettingsReport + denial}, []string{"1"}},
		"one set of hooks":            {[]string{claudeSettingsReport, claudeSettingsReport}, []string{"0", "1"}},
		"one counterpart at most":     {[]string{nativeReport, claudeSettingsReport, claudeSettingsReport}, []string{"0", "2"}},
		"another sender":              {[]string{claudeSettingsReport, nativeReport + `, "via": {"sender": "x"}`}, []string{"0", "1"}},
		"another session":             {[]string{claudeSettingsReport, nativeReport + `, "where": {"session_id": "x"}`}, []string{"0", "1"}},
		"another input":               {[]string{claudeSettingsReport, nativeReport + `, "what": {"tool_input": {"a": 1}}`}, []string{"0", "1"}},
		"past the window":             {[]string{claudeSettingsReport + formatOccurred(0), nativeReport + formatOccurred(time.Minute)}, []string{"0", "1"}},
	} {
		s := querytest.New(t, t.TempDir())
		chain := s.NewChain("a", noon)
		for i, members := range c.reports {
			addRecord(chain, fmt.Sprint(i), members)
		}
		s.Seal(chain)
		found, result := scanIDs(t, NewReader(s.Open()), Query{})
		assert.Equal(t, c.expected, found, name)
		assert.EqualValues(t, len(c.reports)-len(c.expected), result.Deduplicated, name)
	}
}

func TestPairingPreservesCallsAndOrder(t *testing.T) {
	random, s := rand.New(rand.NewPCG(3, 4)), querytest.New(t, t.TempDir())
	chain := s.NewChain("a", noon)
	var expected []string
	for round := range 200 {
		// Parallel equal calls, among another agent's records.
		count := 1 + random.IntN(3)
		reports := slices.Repeat([]string{nativeReport, claudeSettingsReport, `"source": "codex"`}, count)
		random.Shuffle(len(reports), func(i, j int) { reports[i], reports[j] = reports[j], reports[i] })
		for i, members := range reports {
			id := fmt.Sprint(round, "-", i)
			addRecord(chain, id, members+formatOccurred(time.Duration(10*round+i)*time.Second))
			if members != claudeSettingsReport {
				expected = append(expected, id)
			}
		}
	}
	s.Seal(chain)
	found, _ := scanIDs(t, NewReader(s.Open()), Query{})
	require.Equal(t, expected, found)
}

func TestFollowerPairsReportsAcrossSegments(t *testing.T) {
	s := querytest.New(t, t.TempDir())
	chain := s.NewChain("a", noon)
	addRecord(chain, "first", claudeSettingsReport)
	addRecord(chain, "second", nativeReport+`, "what": {"tool_input": {}}`)
	s.Seal(chain)
	var found []string
	roundCount := 0
	_, err := NewReader(s.Open()).Follow(t.Context(), Query{}, func(r *Record) error {
		if r.Source == "cursor" {
			found = append(found, r.ID)
		}
		return nil
	}, func(Result) error {
		if roundCount++; roundCount == 2 {
			return ErrStop
		}
		addRecord(chain, "duplicate", nativeReport)
		addRecord(chain, "denied", claudeSettingsReport+denial+`, "what": {"tool_input": {}}`)
		s.Seal(chain)
		return nil
	})
	require.NoError(t, err)
	require.Equal(t, []string{"first", "second", "denied"}, found, "a late denial is never hidden")
}
