// Package callmatch assembles tool calls from their hook records, matches gateway requests and host
// programs to them, and classifies the unmatched programs. It processes records in time order, and
// evicts a call once no later record can match it.
package callmatch

import (
	"container/list"
	"slices"
	"time"

	"github.com/agentaudit/agentaudit/internal/analysis/query"
)

// The outcomes of a call.
const (
	OK          = "ok"
	Failed      = "failed"
	Denied      = "denied"
	Interrupted = "interrupted"
	// Returned is the outcome of a call that only a batch completion reports.
	Returned = "returned"
	// Unapproved calls requested the user's approval, and no record shows that it was granted.
	Unapproved = "unapproved"
	None       = "none"
)

const (
	// MaxClockSkew is the maximum clock difference between an agent's collector and a gateway.
	MaxClockSkew = 30 * time.Second
	// endedCallTTL and openCallTTL are the times after which a call is evicted.
	endedCallTTL = 5 * time.Minute
	openCallTTL  = 24 * time.Hour
	// maxBuffered bounds each queue and cache, and maxOpenCalls the calls of one session.
	maxBuffered  = 20_000
	maxOpenCalls = 256
)

// A Call is one use of a tool.
type Call struct {
	// Ref is its first record.
	Ref                query.Ref
	Session            query.SessionKey
	ID, Tool, Subagent string
	User, Source       string
	// End is zero while the call is open. Truncated is set if its turn ended before it did.
	End       time.Time
	Truncated bool
	// Outcome is None until a record reports one.
	Outcome        string
	Decision, Rule string
	// DecisionAsserted is query.Record.DecisionAsserted for Decision.
	DecisionAsserted bool
	// Shell and MCP classify the tool. Programs are the programs in its command.
	Shell, MCP bool
	Programs   []string
	Imported   bool
	// Gateway and Host are the call's first observations at those enforcement points. Agent is set if the
	// agent reported a result after a denial.
	Gateway, Host, Agent *Observation
	// UserData is reserved for the caller.
	UserData any

	// untimed is set if the call was imported without an occurred time.
	untimed, approvalRequested, unindexed bool
	// ambiguous is set if a detached request matches another owner's call with the same score.
	ambiguous bool
	// hasFileAccess is set once a file access record has matched the call.
	hasFileAccess bool
	// principal is the user, if a token named them.
	principal              string
	inputHash, commandHash uint64
	// recordIDHash is the hash of its first record's id.
	recordIDHash uint64
	arguments    argumentHashes
	// The call is an element of queue, and of its list in Tracker.byTool.
	queue                     *list.List
	queueElement, toolElement *list.Element
}

type callID struct {
	session query.SessionKey
	id      string
}

// A Tracker tracks the calls of all sessions. Set its callbacks before use.
type Tracker struct {
	// OnResolved is called once for each added observation, with its call or nil.
	OnResolved func(*Observation, *Call)
	// OnEvicted is called once for each call, on eviction.
	OnEvicted func(*Call)

	sessions map[query.SessionKey]*sessionCalls
	byID     map[callID]*Call
	byTool   map[string]*list.List
	// Each queue has its oldest call first.
	open, ended, untimed list.List
	observationQueue
	// lastInputID and lastCall belong to the latest hook record, for matching its derived records.
	lastInputID string
	lastCall    *Call
}

// sessionCalls has the candidate calls for a record without a call id.
type sessionCalls struct {
	open, ended []*Call
	callCount   int
}

// Advance resolves the observations and evicts the calls that have expired at now. Call it for each
// record, before any other method.
func (t *Tracker) Advance(now time.Time) {
	t.resolvePending(func(s *Observation) bool { return now.Sub(s.Ref.Time) > MaxClockSkew })
	t.evictCalls(&t.open, func(c *Call) bool { return now.Sub(c.Ref.Time) > openCallTTL })
	t.evictCalls(&t.ended, func(c *Call) bool { return now.Sub(c.End) > endedCallTTL })
	t.evictCalls(&t.untimed, func(*Call) bool { return false })
}

// Finish resolves every observation and evicts every call.
func (t *Tracker) Finish() {
	t.resolvePending(func(*Observation) bool { return true })
	t.resolveUnmatched(0)
	for _, queue := range []*list.List{&t.untimed, &t.ended, &t.open} {
		t.evictCalls(queue, func(*Call) bool { return true })
	}
}

// Lookup returns the call with this id, or nil.
func (t *Tracker) Lookup(session query.SessionKey, id string) *Call {
	return t.byID[callID{session, id}]
}

// OpenCalls returns a session's open calls, oldest first.
func (t *Tracker) OpenCalls(session query.SessionKey) []*Call {
	if s := t.sessions[session]; s != nil {
		return s.open
	}
	return nil
}

func (t *Tracker) addCall(c *Call) {
	if t.sessions == nil {
		t.sessions, t.byID, t.byTool = map[query.SessionKey]*sessionCalls{}, map[callID]*Call{}, map[string]*list.List{}
	}
	s := t.sessions[c.Session]
	if s == nil {
		s = &sessionCalls{}
		t.sessions[c.Session] = s
	}
	if s.callCount++; len(s.open) == maxOpenCalls {
		s.open = s.open[1:]
	}
	s.open = append(s.open, c)
	if c.ID != "" {
		t.byID[callID{c.Session, c.ID}] = c
	}
	baseName := BaseToolName(c.Tool)
	if t.byTool[baseName] == nil {
		t.byTool[baseName] = list.New()
	}
	c.toolElement = t.byTool[baseName].PushBack(c)
	if c.queue = &t.open; c.untimed {
		c.queue = &t.untimed
	}
	c.queueElement = c.queue.PushBack(c)
}

func (t *Tracker) endCall(c *Call, timestamp time.Time) {
	if !c.End.IsZero() && !c.Truncated {
		return
	}
	if s := t.sessions[c.Session]; c.End.IsZero() {
		s.open, s.ended = removeCall(s.open, c), append(s.ended[max(0, len(s.ended)-maxOpenCalls):], c)
	}
	if c.End, c.Truncated = timestamp, false; !c.untimed {
		c.queue.Remove(c.queueElement)
		c.queue, c.queueElement = &t.ended, t.ended.PushBack(c)
	}
}

func (t *Tracker) evictCalls(queue *list.List, isExpired func(*Call) bool) {
	for queue.Len() > 0 {
		c := queue.Front().Value.(*Call)
		if queue.Len() <= maxBuffered && !isExpired(c) {
			return
		}
		if queue.Len() > maxBuffered {
			// The call is evicted early, so resolve its pending observations first.
			t.resolvePending(func(s *Observation) bool { return !s.Ref.Time.After(c.End) })
			t.matchUnmatched(c)
		}
		queue.Remove(c.queueElement)
		t.removeFromToolIndex(c)
		s := t.sessions[c.Session]
		s.open, s.ended = removeCall(s.open, c), removeCall(s.ended, c)
		if s.callCount--; s.callCount == 0 {
			delete(t.sessions, c.Session)
		}
		if id := (callID{c.Session, c.ID}); t.byID[id] == c {
			delete(t.byID, id)
		}
		if c.Outcome == None && c.approvalRequested && c.Gateway == nil && c.Host == nil {
			c.Outcome = Unapproved
		}
		t.OnEvicted(c)
	}
}

// removeFromToolIndex prevents further gateway requests from matching c.
func (t *Tracker) removeFromToolIndex(c *Call) {
	if baseName := BaseToolName(c.Tool); !c.unindexed {
		c.unindexed = true
		if t.byTool[baseName].Remove(c.toolElement); t.byTool[baseName].Len() == 0 {
			delete(t.byTool, baseName)
		}
	}
}

func removeCall(calls []*Call, c *Call) []*Call {
	if len(calls) > 0 && calls[0] == c {
		calls[0] = nil
		return calls[1:]
	}
	return slices.DeleteFunc(calls, func(other *Call) bool { return other == c })
}
