package hashchainprocessor

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/agentaudit/agentaudit/internal/auditlog/chain"
	"github.com/agentaudit/agentaudit/internal/auditlog/segment"
	"github.com/agentaudit/agentaudit/internal/record"
	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
	"github.com/agentaudit/agentaudit/internal/schema"
)

// envelopeFields identify a record, and are never removed from it. Redaction bounds their size.
var envelopeFields = []string{
	record.CorrelationID, record.Decision, record.Derived, record.ID, record.Missing,
	record.Redacted, record.Source, record.Via, record.Where, record.Who,
}

// shrinkOversized makes each record fit in limit bytes when compressed, and appends a
// gap record for each that it had to shrink. An exporter would reject such a record
// forever, and so would hashchain if it left the retry to the sender.
func shrinkOversized(records []record.Record, entries []chain.Entry, limit int) ([]chain.Entry, error) {
	for i, r := range records {
		size := len(entries[i].Text)
		if size <= limit || segment.CompressedSize(entries[i].Text) <= limit {
			continue
		}
		removedCount := removeLargestMembers(r, size-limit)
		listMissingClaims(r)
		entries[i], _ = record.Encode(nil, r)
		gap, err := encodeGap("record_too_large", fmt.Sprintf(
			"record %s had %d bytes, and the exporter's limit is %d: its %d largest claims and attributes were removed", r.Get(record.ID).Str(), size, limit, removedCount))
		if err != nil {
			return nil, err
		}
		entries = append(entries, gap)
	}
	return entries, nil
}

// removeLargestMembers removes claims and attributes until excess bytes are freed.
func removeLargestMembers(r record.Record, excess int) (removedCount int) {
	type member struct {
		parent jsonvalue.Map
		name   string
		size   int
	}
	var members []member
	for _, parent := range []jsonvalue.Map{r.What(), r.AttributeMap()} {
		for name, v := range parent.All() {
			if !slices.Contains(envelopeFields, name) {
				members = append(members, member{parent, name, len(name) + len(jsonvalue.Append(nil, v))})
			}
		}
	}
	slices.SortStableFunc(members, func(a, b member) int { return cmp.Compare(b.size, a.size) })
	for ; excess > 0 && removedCount < len(members); removedCount++ {
		m := members[removedCount]
		m.parent.Remove(m.name)
		excess -= m.size
	}
	return removedCount
}

// listMissingClaims keeps the rule that a required claim is either present or named as missing.
func listMissingClaims(r record.Record) {
	var missing []string
	for _, claim := range schema.Lookup(r.EventName()).Claims {
		if claim.Required && !r.Claim(claim.Name).Present() {
			missing = append(missing, claim.Name)
		}
	}
	r.AttributeMap().SetStrings(record.Missing, missing)
}
