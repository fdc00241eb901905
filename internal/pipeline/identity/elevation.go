package identity

import (
	"cmp"
	"encoding/base32"
	"slices"
	"strconv"
	"strings"

	"go.opentelemetry.io/collector/pdata/plog"

	"github.com/agentaudit/agentaudit/internal/pipeline"
	"github.com/agentaudit/agentaudit/internal/record"
	"github.com/agentaudit/agentaudit/internal/schema"
)

// modeRanks orders the agents' permission modes from the most to the least restrictive.
var modeRanks = map[string]int{
	"plan":    1,
	"default": 2, "dontAsk": 2,
	"acceptEdits": 3, "auto_edit": 3, "auto-edit": 3, "autoEdit": 3,
	"auto":              4,
	"bypassPermissions": 5, "yolo": 5,
}

type elevation struct {
	cause                      string
	before, requested, granted []string
	correlationID              string
}

// detectElevation compares a record with its session's previous scopes and mode, and gives it the correlation id
// of the latest elevation.
func (p *batchTracker) detectElevation(r record.Record, who *Who, k key) (found *elevation) {
	before := p.getSession(k)
	s := before
	switch {
	case r.EventName() == schema.ScopeElevation:
		s.elevationCount++
		s.correlationID = cmp.Or(r.Claim("correlation_id").Str(), r.Get(record.CorrelationID).Str(), p.newCorrelationID(r, k, s))
		r.What().PutStr("correlation_id", s.correlationID)
		if !r.Claim("cause").IsSet() {
			r.What().PutStr("cause", "explicit")
		}
		// The wider token that follows is this same elevation.
		s.scopes = mergeScopes(s.scopes, ParseScopes(r.Claim("scopes_granted")))
	case p.origin.Mode == pipeline.Delayed:
		// A delayed record is out of order, so it cannot be compared with the session's state.
		return nil
	default:
		widerToken := s.trackToken(r, who)
		if found = s.trackMode(r); widerToken != nil {
			found = widerToken
		}
	}
	if found != nil {
		s.elevationCount++
		s.correlationID = p.newCorrelationID(r, k, s)
		found.correlationID = s.correlationID
	}
	p.setSession(k, before, s)
	if s.correlationID != "" && !r.Get(record.CorrelationID).IsSet() {
		r.AttributeMap().PutStr(record.CorrelationID, s.correlationID)
	}
	return found
}

func (s *session) trackToken(r record.Record, who *Who) (found *elevation) {
	// Usually the token is that of the previous record.
	isSameToken := s.hasToken && s.scopes == strings.Join(who.Scopes, " ")
	if who.Mode != "" && who.Mode != schema.ModeLocal && !isSameToken {
		previousScopes := strings.Fields(s.scopes)
		isWider := s.hasToken && !isSubset(who.Scopes, previousScopes)
		// A gateway sees one user's tokens for many servers, so different scopes alone are no elevation. That needs a
		// challenge, or a superset of the scopes within one session.
		if schema.KindOf(r.EventName()) == schema.Gateway {
			requestedScopes := strings.Fields(s.challenge)
			meetsChallenge := slices.ContainsFunc(requestedScopes, func(scope string) bool { return slices.Contains(who.Scopes, scope) })
			isSuperset := isSubset(previousScopes, who.Scopes) && (len(requestedScopes) > 0 || r.Session() != "")
			isWider = isWider && (meetsChallenge || isSuperset)
			if isWider || len(requestedScopes) == 0 && !isSubset(who.Scopes, previousScopes) {
				s.scopes = ""
			}
		}
		if isWider {
			found = &elevation{cause: "token", before: previousScopes, requested: strings.Fields(s.challenge), granted: who.Scopes}
			if s.challenge != "" {
				found.cause = "challenge"
			}
			s.challenge = ""
		}
		if s.challenge == "" {
			s.hasToken, s.scopes = true, mergeScopes(s.scopes, who.Scopes)
		}
	}
	if challenge := r.Get(record.Hint, record.HintChallenge); challenge.IsSet() {
		s.hasToken, s.scopes = true, strings.Join(who.Scopes, " ")
		s.challenge = strings.Join(ParseScopes(challenge), " ")
	}
	return found
}

func (s *session) trackMode(r record.Record) (found *elevation) {
	mode := r.Get("agentaudit.permission_mode").Str()
	if mode == s.mode {
		return nil
	}
	rank, previousRank := modeRanks[mode], modeRanks[s.mode]
	// A subagent may run under a mode of its own, beside its parent's.
	if rank == 0 || r.Get(record.Hint, record.HintSubagents).IsSet() {
		return nil
	}
	if previousRank > 0 && rank > previousRank {
		scope := []string{"permission_mode:" + mode}
		found = &elevation{cause: "permission_mode", before: []string{"permission_mode:" + s.mode}, requested: scope, granted: scope}
	} else if rank < previousRank && !s.hasToken {
		s.correlationID = ""
	}
	s.mode = mode
	return found
}

// newCorrelationID is deterministic for logs, so that readers deduplicate a log that is read again. It hashes only
// metadata, since the hash is not keyed.
func (p *batchTracker) newCorrelationID(r record.Record, k key, s session) string {
	var sum key
	switch {
	case p.origin.Mode == pipeline.Imported:
		sum = hashKey(string(k[:]), strconv.Itoa(s.elevationCount), s.scopes, s.mode, r.Timestamp().String(), r.Get("gen_ai.tool.call.id").Str())
	case schema.KindOf(r.EventName()) == schema.Gateway && r.Timestamp() != 0:
		// After a crash the log is read again from an offset, so the id must not depend on earlier entries.
		sum = hashKey(string(k[:]), s.scopes, r.Timestamp().String(), r.Claim("request_id").Str())
	default:
		return record.NewID()
	}
	return base32.StdEncoding.EncodeToString(sum[:])[:20]
}

func isSubset(subset, all []string) bool {
	return !slices.ContainsFunc(subset, func(scope string) bool {
		_, found := slices.BinarySearch(all, scope)
		return !found
	})
}

func mergeScopes(scopes string, more []string) string {
	all := append(strings.Fields(scopes), more...)
	slices.Sort(all)
	return strings.Join(slices.Compact(all), " ")
}

// An insertion is an elevation that the record at an index revealed.
type insertion struct {
	at int
	*elevation
}

// insertElevations puts each elevation before the record that revealed it. An elevation is inferred from several
// inputs, so it has its own id.
func insertElevations(list plog.LogRecordSlice, found []insertion) {
	if len(found) == 0 {
		return
	}
	old := plog.NewLogRecordSlice()
	list.MoveAndAppendTo(old)
	for i, lr := range old.All() {
		if len(found) > 0 && found[0].at == i {
			found[0].writeTo(record.Add(list, schema.ScopeElevation), record.Record{LogRecord: lr})
			found = found[1:]
		}
		lr.MoveTo(list.AppendEmpty())
	}
}

func (e *elevation) writeTo(r, cause record.Record) {
	for _, field := range []string{record.Source, record.Via, record.Where, record.Who, "gen_ai.conversation.id"} {
		r.AttributeMap().Set(field, cause.Get(field))
	}
	r.SetTimestamp(cause.Timestamp())
	r.AttributeMap().PutStr(record.ID, e.correlationID)
	r.AttributeMap().PutStr(record.CorrelationID, e.correlationID)
	what := r.What()
	what.SetStr("session_id", cause.Session())
	what.PutStr("cause", e.cause)
	what.PutStr("correlation_id", e.correlationID)
	what.SetStrings("scopes_before", e.before)
	what.SetStrings("scopes_requested", e.requested)
	what.SetStrings("scopes_granted", e.granted)
}
