package entryid

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/format"
	"github.com/agentaudit/agentaudit/internal/format/framing"
	"github.com/agentaudit/agentaudit/internal/format/registry"
	"github.com/agentaudit/agentaudit/internal/record"
	"github.com/agentaudit/agentaudit/internal/schema"
)

func TestEqualEntriesInOneImportHaveDistinctEntryIDs(t *testing.T) {
	const entry = `{"x-request-id":"r","start_time":"2027-01-02T17:46:10Z","response_code":200}`
	envoyFormat, err := registry.Lookup("envoy")
	require.NoError(t, err)
	importEntries := func(count int) (entryIDs []string) {
		inputs := slices.Repeat([]format.RawInput{{Frame: framing.Frame{Text: entry}}}, count)
		logs, _ := format.Decode(format.Batch{Format: WrapFormat(envoyFormat, true, HashText), Inputs: inputs, Kinds: []schema.Kind{schema.Gateway}})
		for r := range record.All(logs) {
			entryIDs = append(entryIDs, r.Get(record.EntryID).Raw().Str())
		}
		return slices.Compact(entryIDs)
	}
	entryIDs := importEntries(3)
	require.Len(t, entryIDs, 3)
	require.Equal(t, entryIDs[:2], importEntries(2), "a shorter copy of the file")
}
