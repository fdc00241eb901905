package docgen

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/format/formattest"
	"github.com/agentaudit/agentaudit/internal/schema"
)

func TestGeneratedDocsAreCurrent(t *testing.T) {
	schema, err := RenderJSONSchema()
	require.NoError(t, err)
	formattest.CompareGolden(t, "../../../docs/record.schema.json", schema)
	formattest.CompareGolden(t, "../../../docs/events.md", RenderEventsPage())
}

func TestDraftEventCounts(t *testing.T) {
	counts := map[schema.Kind]int{}
	for _, e := range schema.Events() {
		if e.Number > 0 {
			counts[e.Kind()]++
		}
	}
	require.Equal(t, map[schema.Kind]int{schema.Agent: 23, schema.Gateway: 2, schema.Host: 9}, counts)
}
