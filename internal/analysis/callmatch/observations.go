package callmatch

import (
	"container/list"
	"slices"
	"strings"
	"time"

	"github.com/agentaudit/agentaudit/internal/analysis/query"
	"github.com/agentaudit/agentaudit/internal/schema"
)

// An Observation is a tool call at a gateway, or a program execution on a host.
type Observation struct {
	Ref     query.Ref
	Kind    schema.Kind
	Source  string
	Session query.SessionKey
	User    string
	// Name is the tool name or the executable path.
	Name     string
	Imported bool
	// Rejected is set if the request or execution was blocked or failed.
	Rejected bool
	// Basis lists the fields that matched the observation to its call.
	Basis string
	// Ambiguous is set if the matched call may belong to another user.
	Ambiguous bool
	// UserData is reserved for the caller.
	UserData any

	id, principal string
	arguments     argumentHashes
	// programDigest is the program's entry in Call.Programs if its name is redacted.
	programDigest string
	// detached is set if it may belong to any owner of its session id.
	detached bool
}

// NewObservation returns the observation of r. It shares no memory with r.
func NewObservation(r *query.Record) *Observation {
	s := &Observation{
		Ref: r.Ref(), Kind: r.Kind(), Source: strings.Clone(r.Source), Session: r.SessionKey().Clone(),
		User: strings.Clone(r.User()), Imported: r.Imported(), Rejected: IsRejected(r), detached: r.IsDetached(),
	}
	if s.Kind == schema.Host {
		s.Name = strings.Clone(r.What.Text("executable_path"))
	} else {
		s.Name = strings.Clone(r.Tool())
	}
	return s
}

// IsRejected reports whether r is a request that a gateway rejected, or a host operation that was
// blocked or failed.
func IsRejected(r *query.Record) bool {
	if r.Kind() == schema.Host {
		outcome := r.HostOutcome()
		return outcome == "failure" || outcome == "blocked"
	}
	return r.Action() == "deny" || r.Action() == "reject"
}

// IsToolRequest reports whether a record is of a tool call that reached a gateway.
func IsToolRequest(r *query.Record) bool {
	return r.Event == schema.BeforeRequestForwarding && (r.Tool() != "" || r.What.Text("operation") == "tools/call")
}

type observationQueue struct {
	// pending observations are delayed by MaxClockSkew, so that their calls' records arrive first.
	pending []*Observation
	// requests indexes the pending gateway observations by id.
	requests map[string]*Observation
	// unmatched observations are retained, since an untimed imported call can still match them.
	unmatched list.List
}

// AddObservation adds a tool request, or a program execution without a call id. OnResolved receives
// the result.
func (t *Tracker) AddObservation(r *query.Record) *Observation {
	s := NewObservation(r)
	if t.pending = append(t.pending, s); s.Kind == schema.Host {
		s.arguments = hashArguments(r.Attributes.Raw("process.command_args"))
		s.programDigest = strings.Clone(r.Attributes.Text(schema.ProgramDigest))
		return s
	}
	if s.principal = getPrincipal(r); r.Action() != "mask" {
		s.arguments = hashArguments(r.What.Raw("request_body"))
	}
	if s.Name == "" {
		destination := r.What.Text("destination")
		s.Name = strings.Clone(destination[strings.LastIndexByte(destination, '/')+1:])
	}
	if t.requests == nil {
		t.requests = map[string]*Observation{}
	}
	s.id = ExchangeID(r)
	t.requests[s.id] = s
	return s
}

// ExchangeID returns the key that is equal for a gateway request and its response.
func ExchangeID(r *query.Record) string {
	if id := r.What.Text("request_id"); id != "" && r.Source == "draft" {
		return r.Chain + " " + id
	}
	return r.Chain + " " + r.ID
}

// AddResponse processes a gateway response. After a rejected request, such as a scope challenge, the
// call can still match a retry.
func (t *Tracker) AddResponse(r *query.Record) {
	if status := r.Attributes.Text("http.response.status_code"); status == "401" || status == "403" || status == "404" || status == "429" {
		if s := t.requests[ExchangeID(r)]; s != nil {
			s.Rejected = true
		}
	}
}

// ConfirmExecution processes a program execution record that has a call id.
func (t *Tracker) ConfirmExecution(r *query.Record) {
	if c := t.Lookup(r.SessionKey(), r.CallID()); c != nil && c.Host == nil && !IsRejected(r) {
		c.Host = NewObservation(r)
	}
}

func (t *Tracker) resolvePending(isExpired func(*Observation) bool) {
	for len(t.pending) > maxBuffered || len(t.pending) > 0 && isExpired(t.pending[0]) {
		s := t.pending[0]
		t.pending[0], t.pending = nil, t.pending[1:]
		delete(t.requests, s.id)
		// A program matches only its own session's calls, which have all arrived unless it was imported.
		if c := t.findBestCall(s); c != nil || s.Kind == schema.Host && !s.Imported {
			t.resolveObservation(s, c)
		} else {
			t.unmatched.PushBack(s)
			t.resolveUnmatched(maxBuffered)
		}
	}
}

func (t *Tracker) resolveUnmatched(retainCount int) {
	for t.unmatched.Len() > retainCount {
		s := t.unmatched.Remove(t.unmatched.Front()).(*Observation)
		t.resolveObservation(s, t.findBestCall(s))
	}
}

// matchUnmatched matches the unmatched observations against an untimed call before its eviction.
func (t *Tracker) matchUnmatched(c *Call) {
	for e := t.unmatched.Front(); e != nil && c.untimed && c.MCP && !c.unindexed; {
		s, next := e.Value.(*Observation), e.Next()
		if s.scoreCall(c) > 0 {
			t.unmatched.Remove(e)
			t.resolveObservation(s, c)
		}
		e = next
	}
}

func (t *Tracker) resolveObservation(s *Observation, c *Call) {
	if c != nil {
		f := s.scoreCall(c)
		s.Basis, s.Ambiguous = f.String(), s.detached && s.Session != c.Session && (c.ambiguous || f&(byArguments|byUser) == 0)
		switch {
		case s.Rejected:
		case s.Kind == schema.Gateway:
			c.Gateway = s
			t.removeFromToolIndex(c)
		case c.Host == nil:
			c.Host = s
		}
	}
	t.OnResolved(s, c)
}

// findBestCall returns the earliest call with the highest score, or nil.
func (t *Tracker) findBestCall(s *Observation) (best *Call) {
	var bestScore matchScore
	evaluate := func(c *Call) {
		if f := s.scoreCall(c); f > bestScore {
			best, bestScore = c, f
		} else if f == bestScore && f != 0 && s.detached && c.Session != best.Session {
			c.ambiguous, best.ambiguous = true, true
		}
	}
	if own := t.sessions[s.Session]; s.Kind == schema.Host && own != nil {
		for _, c := range slices.Concat(own.ended, own.open) {
			evaluate(c)
		}
	} else if same := t.byTool[BaseToolName(s.Name)]; s.Kind == schema.Gateway && same != nil {
		for e := same.Front(); e != nil && (s.detached || bestScore&exactMatch != exactMatch); e = e.Next() {
			evaluate(e.Value.(*Call))
		}
	}
	return best
}

// A matchScore has a bit for each criterion by which an observation matches a call. Higher bits take
// precedence, and zero means no match.
type matchScore uint8

const (
	byName matchScore = 1 << iota
	byUser
	byTime
	bySession
	// A denied call matches only if no other call does.
	notDenied
	byArguments

	exactMatch = byArguments | notDenied | byTime
)

func (f matchScore) String() string {
	parts := []string{"name"}
	for _, part := range []struct {
		matchScore
		word string
	}{{byArguments, "arguments"}, {bySession, "session"}, {byUser, "user"}, {byTime, "time"}} {
		if f&part.matchScore != 0 {
			parts = append(parts, part.word)
		}
	}
	return strings.Join(parts, ", ")
}

func (s *Observation) scoreCall(c *Call) (f matchScore) {
	timestamp := s.Ref.Time
	isWithinCall := func(earlyTolerance, lateTolerance time.Duration) bool {
		return c.Ref.Time.Sub(timestamp) <= earlyTolerance && (c.End.IsZero() || timestamp.Sub(c.End) <= lateTolerance)
	}
	if c.Outcome != Denied {
		f |= notDenied
	}
	switch {
	case s.Session.ID == "" || c.Session.ID == "":
	case s.Session == c.Session:
		f |= bySession
	case !s.detached || s.Session.ID != c.Session.ID:
		return 0
	}
	if s.principal != "" && c.principal != "" {
		if s.principal != c.principal {
			return 0
		}
		f |= byUser
	}
	if !c.untimed && isWithinCall(0, 0) {
		f |= byTime
	}
	if s.Kind == schema.Host {
		return s.scoreProgram(c, f, isWithinCall)
	}
	if !c.untimed && !isWithinCall(MaxClockSkew, MaxClockSkew) || !matchesToolName(c.Tool, s.Name) {
		return 0
	}
	if all, known := c.arguments.isSubsetOf(&s.arguments); all {
		f |= byArguments
	} else if known {
		return 0
	}
	// The tool name alone is insufficient to match a denied or untimed call.
	if (c.untimed || f&notDenied == 0) && f&(byArguments|bySession|byUser) == 0 {
		return 0
	}
	return f | byName
}

// scoreProgram matches the call's command against the program's arguments, or the program against
// Call.Programs. A host and its agent share one clock.
func (s *Observation) scoreProgram(c *Call, f matchScore, isWithinCall func(earlyTolerance, lateTolerance time.Duration) bool) matchScore {
	earlyTolerance, lateTolerance := 2*time.Second, 2*time.Second
	if f&notDenied == 0 {
		earlyTolerance, lateTolerance = 0, endedCallTTL
	}
	switch {
	case !c.Shell || f&bySession == 0 || !c.untimed && !isWithinCall(earlyTolerance, lateTolerance):
		return 0
	case s.arguments.contains(c.commandHash):
		return f | byName | byArguments
	case s.programDigest != "" && slices.Contains(c.Programs, s.programDigest):
		return f | byName
	case slices.Contains(c.Programs, ProgramName(s.Name)) && (f&notDenied != 0 || !IsHousekeepingProgram(s.Name)):
		return f | byName
	}
	return 0
}

// housekeepingPrograms are the programs and shells that agents run outside tool calls to inspect their
// environment.
var housekeepingPrograms = strings.Fields(`sh bash dash ash zsh fish cmd powershell pwsh conhost env git rg which where uname
	ps pgrep locale getconf lsb_release sw_vers stty tput caffeinate agentaudit-hook`)

// IsHousekeepingProgram reports whether agents run the program as housekeeping.
func IsHousekeepingProgram(path string) bool {
	return slices.Contains(housekeepingPrograms, ProgramName(path))
}
