package query

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/analysis/query/querytest"
	"github.com/agentaudit/agentaudit/internal/record/digest"
)

// These records lack agentaudit.searchable, like those of the first release.
func TestValueSearchReportsContainerDigests(t *testing.T) {
	file := digest.Generate(false)
	list, id := file.Key("").Sum(`["T-1", "T-2"]`), file.Key("").Sum("T-3")
	s := querytest.New(t, t.TempDir())
	c := s.NewChain("a", noon)
	for tool, input := range map[string]string{
		"whole": fmt.Sprintf("%q", list), "member": fmt.Sprintf(`{"id": %q, "ids": %q}`, id, list), "empty": "{}",
	} {
		c.AddJSON(fmt.Sprintf(`{"event": "agent.before_tool_use", "id": %q, "what": {"tool_input": %s, "tool_name": %q}}`, tool, input, tool))
	}
	s.Seal(c)
	rd := NewReader(s.Open())
	for _, search := range []struct{ tool, value, expected string }{
		{"whole", "T-1", "too many values"},
		{"*", "T-3", "too many values"},
		{"member", "T-1", "earlier release"},
		{"member", "T-3", "^$"},
		{"whole", `["T-1","T-2"]`, "^$"},
		{"empty", "T-1", "^$"},
	} {
		_, result := scanIDs(t, rd, Query{Tools: []string{search.tool}, Values: []string{search.value}, Keys: []digest.KeyFile{file}})
		require.Regexp(t, search.expected, result.Incomplete, "%+v", search)
	}
}
