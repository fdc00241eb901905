package coverage

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/agentaudit/agentaudit/internal/analysis/callmatch"
	"github.com/agentaudit/agentaudit/internal/analysis/query"
	"github.com/agentaudit/agentaudit/internal/schema"
)

const (
	// readMargin extends the scanned period, so that records near its bounds can be matched.
	readMargin = time.Hour
	// outcomeTimeout is the time after which an open call's outcome counts as missing.
	outcomeTimeout = 15 * time.Minute
	// maxListedFindings limits the listed findings of each type.
	maxListedFindings = 200
)

// Options configure Check.
type Options struct {
	// Owner selects among the users of a session id.
	Owner string
	Now   time.Time
	// ExpectedPrograms and their descendants are classified as housekeeping.
	ExpectedPrograms []string
	// SupportsEvent reports whether the named source can emit event. It is required.
	SupportsEvent func(source, event string) bool
}

// Check reports on the period and the sessions of q.
func Check(ctx context.Context, rd *query.Reader, q query.Query, options Options) (*Report, query.Result, error) {
	extended := query.Query{Sessions: q.Sessions}
	if !q.Since.IsZero() {
		extended.Since = q.Since.Add(-readMargin)
	}
	if !q.Until.IsZero() {
		extended.Until = q.Until.Add(readMargin)
	}
	sessions, selectionResult, err := selectSessions(ctx, rd, &extended, options.Owner)
	if err != nil {
		return nil, selectionResult, err
	}
	var c *checker
	start := func(owners query.Owners) func(*query.Record) error {
		c = &checker{
			Report: Report{Counts: map[Type]int{}}, since: q.Since, until: q.Until, options: options, sessions: sessions, owners: owners,
			sources: map[sourceID]*Source{}, listed: map[findingKey]*Finding{}, listedCounts: map[Type]int{},
		}
		c.tracker = callmatch.Tracker{OnResolved: c.checkObservation, OnEvicted: c.checkCall}
		c.classifier = callmatch.NewClassifier(&c.tracker, c.checkProgram, options.ExpectedPrograms...)
		return c.addRecord
	}
	var result query.Result
	if sessions == nil {
		_, result, err = rd.ScanSessions(ctx, extended, start)
	} else {
		result, err = rd.Scan(ctx, extended, start(extended.Owners))
	}
	if result = selectionResult.Merge(result); err != nil {
		return nil, result, err
	}
	periods, downtimeResult, err := rd.ListDowntime(ctx, q.Since, options.Now)
	c.checkDowntime(periods, len(q.Sessions) == 0)
	c.tracker.Finish()
	c.classifier.Finish()
	c.finish()
	return &c.Report, downtimeResult.Merge(result), err
}

type checker struct {
	Report
	options      Options
	since, until time.Time
	// sessions are the selected sessions, or nil for all.
	sessions     []query.SessionKey
	owners       query.Owners
	tracker      callmatch.Tracker
	classifier   *callmatch.Classifier
	sources      map[sourceID]*Source
	listed       map[findingKey]*Finding
	listedCounts map[Type]int
	// downCollectors has the collectors that are not running.
	downCollectors map[string]bool
	// These counters are reported in Report.Notes.
	openCallCount, suspendCount, housekeepingCount, untrackedCount int
}

func (c *checker) isInPeriod(t time.Time) bool {
	return !t.Before(c.since) && (c.until.IsZero() || !t.After(c.until))
}

func (c *checker) addRecord(r *query.Record) error {
	if c.tracker.Advance(r.Time()); !c.isSelected(r.SessionKey()) {
		c.trackUnselected(r)
		return nil
	}
	if c.isInPeriod(r.Time()) {
		c.countRecord(r)
	}
	switch kind := r.Kind(); {
	case r.Event == schema.Gap || strings.HasSuffix(r.Event, ".unreadable"):
		c.reportGap(r)
	case kind == schema.Host:
		untracked := r.Event == schema.HostBeforeProgramExecution && r.Session() == "" && r.Attributes.Raw(schema.ProcessRole) == ""
		if c.classifier.AddHostRecord(r); untracked && c.isInPeriod(r.Time()) {
			c.untrackedCount++
		}
	case kind == schema.Agent:
		call, _ := c.tracker.AddAgentRecord(r)
		c.classifier.AddAgentRecord(r, call)
		c.checkToken(r)
	case r.Event == schema.BeforeResponseForwarding:
		c.tracker.AddResponse(r)
	case r.Event == schema.BeforeRequestForwarding:
		if c.checkToken(r); callmatch.IsToolRequest(r) {
			c.tracker.AddObservation(r)
		}
	}
	return nil
}

// A findingKey groups the occurrences of one finding.
type findingKey struct {
	Type
	session, owner, user, text string
}

// reportFinding adds a finding with the time and session of the first observation. It returns the
// listed finding that counts it, or nil.
func (c *checker) reportFinding(t Type, text string, observations ...*callmatch.Observation) *Finding {
	s := observations[0]
	if !c.isInPeriod(s.Ref.Time) {
		return nil
	}
	f := &Finding{Type: t, Time: s.Ref.Time, Text: text, Session: s.Session.ID, User: s.User, Count: 1}
	if c.owners.IsShared(s.Session.ID) {
		f.Owner = s.Session.Owner.String()
	}
	for _, s := range observations {
		f.Records, f.Imported = append(f.Records, s.Ref), f.Imported || s.Imported
	}
	return c.addFinding(f)
}

func (c *checker) addFinding(f *Finding) *Finding {
	c.Counts[f.Type]++
	key := findingKey{f.Type, f.Session, f.Owner, f.User, f.Text}
	if known := c.listed[key]; known != nil {
		known.Count++
		known.Imported = known.Imported || f.Imported
	} else if c.listedCounts[f.Type] < maxListedFindings {
		c.listedCounts[f.Type]++
		c.listed[key], c.Findings = f, append(c.Findings, f)
	}
	return c.listed[key]
}

func (c *checker) checkToken(r *query.Record) {
	if lacksActor(r) {
		c.reportNoActor(callmatch.NewObservation(r))
	}
}

func lacksActor(r *query.Record) bool {
	return !r.Derived && r.Who.Text("mode") == schema.ModeImpersonation
}

func (c *checker) reportNoActor(s *callmatch.Observation) {
	c.reportFinding(NoActor, fmt.Sprintf("%s received a token of %s that names no actor: the upstream service records only the user", s.Source, s.User), s)
}

func (c *checker) checkObservation(s *callmatch.Observation, call *callmatch.Call) {
	switch {
	case s.Kind == schema.Host:
		c.classifier.ResolveObservation(s, call)
	case !c.isSelected(s.Session):
		if s.UserData == true && call != nil && !s.Ambiguous && c.isSelected(call.Session) {
			c.reportNoActor(s)
		}
	case call == nil && s.Rejected:
		c.reportFinding(UnhookedCall, fmt.Sprintf("%s rejected a call of %s that no hook reported", s.Source, s.Name), s)
	case call == nil:
		c.reportFinding(UnhookedCall, fmt.Sprintf("%s received a call of %s that no hook reported", s.Source, s.Name), s)
	}
}

func (c *checker) checkProgram(p *callmatch.Program) {
	switch name := cmp.Or(p.Name, "a program"); {
	case p.Unexplained && p.SideEffect != "":
		c.reportFinding(UnhookedProgram, fmt.Sprintf("%s saw %s run under the agent, and it %s", p.Source, name, p.SideEffect), p.Observation, p.SideEffectRef)
	case p.Unexplained:
		c.reportFinding(UnhookedProgram, fmt.Sprintf("%s saw %s run under the agent, and no call explains it", p.Source, name), p.Observation)
	case p.Housekeeping && c.isInPeriod(p.Ref.Time):
		c.housekeepingCount++
	}
}

func (c *checker) checkCall(call *callmatch.Call) {
	if !c.isInPeriod(call.Ref.Time) || !c.isSelected(call.Session) {
		return
	}
	c.Matches.Calls++
	if call.Gateway != nil {
		c.Matches.Gateway++
	}
	if call.Host != nil {
		c.Matches.Host++
	}
	if s := cmp.Or(call.Gateway, call.Host); s != nil && (s.Imported || call.Imported) {
		c.Matches.Imported++
	}
	hook := &callmatch.Observation{Ref: call.Ref, Session: call.Session, User: call.User, Imported: call.Imported}
	tool := cmp.Or(call.Tool, "a command")
	collector, _, _ := strings.Cut(call.Ref.Chain, "/")
	switch {
	case call.Outcome == callmatch.Denied:
		denied := tool + " was denied"
		if call.Decision == "deny" && call.DecisionAsserted {
			denied = "the sender asserts that its hook denied " + tool
		} else if call.Rule != "" {
			denied += " by rule " + call.Rule
		}
		if s := call.Host; s != nil {
			c.reportFinding(DeniedButRan, fmt.Sprintf("%s, but %s saw %s run", denied, s.Source, s.Name), hook, s)
		} else if s := call.Gateway; s != nil {
			c.reportFinding(DeniedButRan, fmt.Sprintf("%s, but %s forwarded it (same %s)", denied, s.Source, s.Basis), hook, s)
		} else if s := call.Agent; s != nil {
			c.reportFinding(DeniedButRan, fmt.Sprintf("%s, but %s reported its result", denied, s.Source), hook, s)
		}
	case call.Outcome != callmatch.None:
	case call.End.IsZero() && !call.Imported && !c.downCollectors[collector] && c.options.Now.Sub(call.Ref.Time) < outcomeTimeout:
		c.openCallCount++
	default:
		text := tool + " was called, and no result, failure or denial followed"
		if !c.options.SupportsEvent(call.Source, schema.PostToolUseFailure) {
			text += " (" + call.Source + " cannot report a failure)"
		}
		c.reportFinding(NoOutcome, text, hook)
	}
}

func (c *checker) finish() {
	for _, f := range c.Findings {
		if f.Lost > 0 {
			f.Text += fmt.Sprintf(": %d in total", f.Lost)
		}
	}
	slices.SortStableFunc(c.Findings, func(a, b *Finding) int {
		return cmp.Or(slices.Index(Types, a.Type)-slices.Index(Types, b.Type), a.Time.Compare(b.Time))
	})
	slices.SortFunc(c.Sources, func(a, b *Source) int { return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name)) })
	hasSource := func(kind schema.Kind) bool {
		return slices.ContainsFunc(c.Sources, func(s *Source) bool { return s.Kind == kind })
	}
	addNote := func(condition bool, format string, args ...any) {
		if condition {
			c.Notes = append(c.Notes, fmt.Sprintf(format, args...))
		}
	}
	addNote(!hasSource(schema.Agent), "No agent's hooks reported.")
	addNote(!hasSource(schema.Gateway) && c.sessions == nil, "No gateway reported, so a tool call that bypassed the hooks cannot be detected.")
	addNote(!hasSource(schema.Gateway) && c.sessions != nil, "No gateway named this session, so a tool call that bypassed the hooks is detected only in the coverage of all sessions.")
	addNote(!hasSource(schema.Host), "No host reported, so a program that bypassed the hooks cannot be detected.")
	addNote(c.Matches.Imported > 0, "Matches that depend on imported records, which are only as trustworthy as their files: %d.", c.Matches.Imported)
	addNote(c.housekeepingCount > 0, "Programs classified as agent housekeeping: %d.", c.housekeepingCount)
	addNote(c.untrackedCount > 0, "Programs outside any known agent's tree, which were not checked: %d.", c.untrackedCount)
	addNote(c.openCallCount > 0, "Calls that may still be running: %d.", c.openCallCount)
	addNote(c.suspendCount > 0, "Downtime periods caused by suspend or a clock change: %d.", c.suspendCount)
}

// Total returns the number of all findings.
func (r *Report) Total() (n int) {
	for _, count := range r.Counts {
		n += count
	}
	return n
}
