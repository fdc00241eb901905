package hashchainprocessor

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/agentaudit/agentaudit/internal/auditlog/chain"
	"github.com/agentaudit/agentaudit/internal/record"
	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
	"github.com/agentaudit/agentaudit/internal/schema"
)

// reservedMembers are the names by which the chain finds a line's own fields.
var reservedMembers = []string{"occurred", "prev", "seq", "when"}

// repairInvalid removes the reserved members from each record that the chain would reject,
// drops the records that are still invalid, and appends one gap record for the batch. Otherwise
// their sender would retry forever, and block its valid records too.
func repairInvalid(records []record.Record, entries []chain.Entry) (_ []record.Record, _ []chain.Entry, droppedCount int, err error) {
	var firstErr error
	keptCount, invalidCount := 0, 0
	for i, r := range records {
		entry := entries[i]
		if err := entry.Validate(); err != nil {
			firstErr, invalidCount = cmp.Or(firstErr, err), invalidCount+1
			removeReservedMembers(r.Attributes())
			if entry, _ = record.Encode(nil, r); entry.Validate() != nil {
				continue
			}
		}
		records[keptCount], entries[keptCount] = r, entry
		keptCount++
	}
	droppedCount = len(records) - keptCount
	gap, err := encodeGap("record_invalid", fmt.Sprintf("%v: %d records were stored without their members named %s, and %d were dropped",
		firstErr, invalidCount-droppedCount, strings.Join(reservedMembers, ", "), droppedCount))
	return records[:keptCount], append(entries[:keptCount], gap), droppedCount, err
}

func removeReservedMembers(members pcommon.Map) {
	members.RemoveIf(func(name string, v pcommon.Value) bool {
		removeNestedMembers(v)
		return slices.Contains(reservedMembers, name)
	})
}

func removeNestedMembers(v pcommon.Value) {
	if v.Type() == pcommon.ValueTypeMap {
		removeReservedMembers(v.Map())
	}
	for item := range jsonvalue.Of(v).Items() {
		removeNestedMembers(item.Raw())
	}
}

func encodeGap(cause, detail string) (chain.Entry, error) {
	host, _ := os.Hostname() // The record is valid without it.
	return record.EncodeLifecycle(schema.Gap, host, chain.LifecycleClaims{Cause: cause, Detail: detail})
}
