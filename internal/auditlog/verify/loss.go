package verify

import (
	"bytes"
	"encoding/json/v2"

	"github.com/agentaudit/agentaudit/internal/auditlog/chain"
	"github.com/agentaudit/agentaudit/internal/auditlog/segment"
	"github.com/agentaudit/agentaudit/internal/schema"
)

// Lost is the kind of a gap record in which a collector reports that its journal lost acknowledged records.
const Lost Kind = "lost"

// findJournalLosses returns a finding for each such record in a verified segment.
func findJournalLosses(key string, h *segment.Header, lines []byte) (losses []Finding) {
	if h.Index.Events != nil && h.Index.Events[schema.Gap] == 0 {
		return nil
	}
	for line := range bytes.Lines(lines) {
		var r struct {
			Event  string                `json:"event"`
			Source string                `json:"source"`
			Seq    int64                 `json:"seq"`
			What   chain.LifecycleClaims `json:"what"`
		}
		if bytes.Contains(line, []byte(chain.CauseJournalDamaged)) && json.Unmarshal(line, &r) == nil &&
			r.Event == schema.Gap && r.Source == "collector" && r.What.Cause == chain.CauseJournalDamaged {
			losses = append(losses, newFinding(Lost, key, "record %d reports that the collector's journal was damaged: %s", r.Seq, r.What.Detail).withSeq(r.Seq))
		}
	}
	return losses
}
