package journal

import (
	"fmt"
	"time"

	"github.com/agentaudit/agentaudit/internal/auditlog/chain"
	"github.com/agentaudit/agentaudit/internal/schema"
)

// rejections counts the records that Commit rejected. Not every sender retries, so a gap record
// reports them.
type rejections struct {
	records     int
	first, last time.Time
}

func (r *rejections) add(records int, now time.Time) {
	if r.records == 0 {
		r.first = now
	}
	r.records, r.last = r.records+records, now
}

// writeRejectionGap writes one gap record for all rejections since the previous one.
func (j *Journal) writeRejectionGap() error {
	j.mu.Lock()
	r := j.rejected
	j.mu.Unlock()
	if r.records == 0 {
		return nil
	}
	if err := j.commit(); err != nil {
		return err
	}
	detail := fmt.Sprintf("records refused from %s to %s, with the journal full or unwritable: %d; their senders were told",
		r.first.Format(time.RFC3339), r.last.Format(time.RFC3339), r.records)
	if err := j.writeLifecycle(j.clock(), lifecycleRecord{schema.Gap, chain.LifecycleClaims{Cause: "input_refused", Detail: detail}}); err != nil {
		return err
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.rejected.records, j.rejected.first = j.rejected.records-r.records, r.last
	return nil
}
