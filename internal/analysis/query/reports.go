package query

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/agentaudit/agentaudit/internal/schema"
)

const (
	// pairingWindow exceeds the time between two reports of one event: an agent runs its
	// hooks in sequence, and each can take its whole timeout.
	pairingWindow = 30 * time.Second
	// maxQueuedBytes bounds the memory of the records in the window.
	maxQueuedBytes = 16 << 20
)

// The stored source names of the agents that also run Claude Code's hooks.
const (
	cursorSource  = "cursor"
	copilotSource = "copilot"
)

// A reportQueue deduplicates the events of an agent that runs both its own hooks and
// Claude Code's. A report pairs with at most one report from the other settings, so
// equal calls without an id stay distinct. Either can arrive first, so the queue delays
// records by pairingWindow, in order.
type reportQueue struct {
	// window[:emitted] have left the queue. They remain for the next round of a follower.
	window  []*report
	emitted int
	bytes   int
	// unpaired lists the reports in window that have no counterpart, oldest first.
	unpaired map[reportKey][]*report
	// latestInput is the latest report that is not derived.
	latestInput *report
}

// A reportKey identifies an event and the settings through which it was reported.
type reportKey struct {
	event             [sha256.Size]byte
	viaClaudeSettings bool
}

type report struct {
	hit
	key reportKey
	// parent is the report that this one is derived from, and replacement the
	// counterpart that is preferred to it. Either can be nil.
	parent, replacement *report
	emitted             bool
}

func (r *report) hasReplacedParent() bool { return r.parent != nil && r.parent.replacement != nil }

// isDuplicate reports whether another record replaces r.
func (r *report) isDuplicate() bool {
	return r.hasReplacedParent() || r.replacement != nil && !r.replacement.hasReplacedParent()
}

// enqueue yields h's record, after any delay that pairing needs.
func (s *scan) enqueue(h hit, yield func(*Record) error) error {
	q := &s.reports
	pairable := !s.query.IncludeDuplicates && (h.Source == cursorSource || h.Source == copilotSource)
	for len(q.window) > 0 && (q.bytes > maxQueuedBytes || q.window[0].timestamp < h.timestamp-int64(pairingWindow)) {
		if err := s.emitReports(1, yield); err != nil {
			return err
		}
		q.evictOldest()
	}
	if !pairable && q.emitted == len(q.window) {
		s.result.Records++
		return yield(h.Record)
	}
	r := &report{hit: h}
	q.window, q.bytes = append(q.window, r), q.bytes+h.estimateSize()
	if pairable {
		q.pair(r)
	}
	return nil
}

// flushReports yields all queued records.
func (s *scan) flushReports(yield func(*Record) error) error {
	return s.emitReports(len(s.reports.window), yield)
}

// emitReports yields those of the window's first count records that are still queued.
func (s *scan) emitReports(count int, yield func(*Record) error) error {
	for q := &s.reports; q.emitted < count; {
		r := q.window[q.emitted]
		q.emitted++
		if r.emitted = true; r.isDuplicate() {
			s.result.Deduplicated++
			continue
		}
		s.result.Records++
		if err := yield(r.Record); err != nil {
			return err
		}
	}
	return nil
}

func (q *reportQueue) evictOldest() {
	r := q.window[0]
	q.window[0], q.window = nil, q.window[1:]
	q.emitted, q.bytes = q.emitted-1, q.bytes-r.estimateSize()
	if list := q.unpaired[r.key]; len(list) > 0 && list[0] == r {
		q.takeUnpaired(r.key)
	}
}

// takeUnpaired removes and returns the oldest unpaired report with key, or nil.
func (q *reportQueue) takeUnpaired(key reportKey) *report {
	list := q.unpaired[key]
	if len(list) <= 1 {
		delete(q.unpaired, key)
	} else {
		q.unpaired[key] = list[1:]
	}
	if len(list) == 0 {
		return nil
	}
	return list[0]
}

// pair replaces r or its counterpart. It keeps the agent's own report, which has more
// claims, unless the other has a stronger decision.
func (q *reportQueue) pair(r *report) {
	if !r.Derived {
		q.latestInput = r
	} else if q.latestInput != nil && q.latestInput.ID == r.ID {
		r.parent = q.latestInput
	}
	r.key = reportKey{hashEvent(r.Record), r.Attributes.Raw(schema.HookSettings) != ""}
	earlier := q.takeUnpaired(reportKey{r.key.event, !r.key.viaClaudeSettings})
	if earlier == nil {
		if q.unpaired == nil {
			q.unpaired = map[reportKey][]*report{}
		}
		q.unpaired[r.key] = append(q.unpaired[r.key], r)
		return
	}
	switch difference := rankDecision(r.Record) - rankDecision(earlier.Record); {
	case difference < 0, difference == 0 && (r.key.viaClaudeSettings || earlier.emitted):
		r.replacement = earlier
	case !earlier.emitted:
		earlier.replacement = r
	}
}

// rankDecision orders records by how far their decision restricts the agent.
func rankDecision(r *Record) int {
	return slices.Index([]string{"add_context", "set_variables", "continue", "mask", "ask", "withhold", "deny"}, r.Action())
}

// hashEvent covers the members that are equal in both reports of one event.
func hashEvent(r *Record) [sha256.Size]byte {
	callID, tool, occurred := r.CallID(), r.What.Raw("tool_name"), time.Time{}
	if r.Source == copilotSource {
		// Cursor sends no timestamp.
		occurred = r.Occurred
		if callID == "" {
			// Copilot CLI has other tool names in each dialect.
			tool = ""
		}
	}
	// These events are native in one report and derived in the other.
	switch r.Event {
	case schema.BeforeMCPExecution, schema.AfterMCPExecution:
		callID, tool, occurred = "", "", time.Time{}
	case schema.BeforeCommandExecution, schema.AfterCommandExecution, schema.BeforeFileAccess, schema.AfterFileModification:
		callID = ""
	}
	return sha256.Sum256(fmt.Appendf(nil, "%d %q", occurred.UnixMilli(), []string{
		r.Via.Raw("sender"), r.User(), r.Host(), r.Source, r.Session(), r.Attributes.Raw("gen_ai.agent.id"), r.Event, callID, tool,
		r.What.Raw("tool_input"), r.What.Raw("command"), r.What.Raw("file_path"), r.What.Raw("prompt"), r.What.Raw("native_event"),
	}))
}
