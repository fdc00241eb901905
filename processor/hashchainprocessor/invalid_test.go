package hashchainprocessor

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/record"
	"github.com/agentaudit/agentaudit/internal/schema"
)

func TestRepairInvalidKeepsValidRecordsAndAddsGap(t *testing.T) {
	logs, list := record.NewBatch()
	record.Add(list, schema.SessionStart).Object(record.Where).PutStr("when", "now")
	record.Add(list, "")
	record.Add(list, schema.SessionEnd)
	records := slices.Collect(record.All(logs))
	entries, release, err := encodeRecords(t.Context(), records)
	defer release()
	require.Error(t, err)

	records, entries, droppedCount, err := repairInvalid(records, entries)
	require.NoError(t, err)
	require.Equal(t, 1, droppedCount)
	require.Len(t, records, 2)
	require.Len(t, entries, 3)
	for i, expected := range []string{schema.SessionStart, schema.SessionEnd, "and 1 were dropped"} {
		require.NoError(t, entries[i].Validate())
		require.Contains(t, string(entries[i].Text), expected)
	}
}
