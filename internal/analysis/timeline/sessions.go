package timeline

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agentaudit/agentaudit/internal/analysis/callmatch"
	"github.com/agentaudit/agentaudit/internal/analysis/query"
	"github.com/agentaudit/agentaudit/internal/schema"
)

const (
	// MaxSessions is the maximum limit of ListSessions.
	MaxSessions = 10_000
	// The limits per session.
	maxIdentities = 12
	maxTools      = 64
)

// ListSessions lists the latest sessions that have a record which matches. Their counts
// cover all of their records.
func ListSessions(ctx context.Context, rd *query.Reader, q query.Query, limit int) (SessionList, query.Result, error) {
	if limit < 1 || limit > MaxSessions {
		return SessionList{}, query.Result{}, fmt.Errorf("the session limit must be between 1 and %d, not %d", MaxSessions, limit)
	}
	latest, selectionResult, err := rd.ListLatestSessions(ctx, q, limit+1)
	list := SessionList{Sessionless: selectionResult.Sessionless}
	if err != nil || len(latest) == 0 {
		return list, selectionResult, err
	}
	sessions, result, err := summarizeSessions(ctx, rd, slices.Collect(maps.Keys(latest)))
	if result = selectionResult.Merge(result); err != nil {
		return list, result, err
	}
	ranks, ranked, err := rankSessions(ctx, rd, q, sessions, latest)
	sessions = slices.DeleteFunc(sessions, func(s *Session) bool { return ranks[s.Key()] == query.Recency{} })
	slices.SortStableFunc(sessions, func(a, b *Session) int { return ranks[b.Key()].Compare(ranks[a.Key()]) })
	list.Sessions, list.More = sessions[:min(len(sessions), limit)], len(sessions) > limit
	return list, ranked.Merge(result), err
}

// rankSessions returns the recency of each session that matches q. latest has that of
// each id, which is not enough where an id has several owners.
func rankSessions(ctx context.Context, rd *query.Reader, q query.Query, sessions []*Session, latest map[string]query.Recency) (map[query.SessionKey]query.Recency, query.Result, error) {
	ranks, shared := map[query.SessionKey]query.Recency{}, query.Owners{}
	for _, s := range sessions {
		if s.Shared {
			maps.Copy(shared, s.Owners)
		} else {
			ranks[s.Key()] = latest[s.ID]
		}
	}
	if len(shared) == 0 {
		return ranks, query.Result{}, nil
	}
	sharedRanks, result, err := rd.RankOwners(ctx, q, shared)
	maps.Copy(ranks, sharedRanks)
	return ranks, result, err
}

// summarizeSessions returns the sessions of ids, sorted by id and owner.
func summarizeSessions(ctx context.Context, rd *query.Reader, ids []string) ([]*Session, query.Result, error) {
	var byKey map[query.SessionKey]*Session
	var tracker *callmatch.Tracker
	owners, result, err := rd.ScanSessions(ctx, query.Query{Sessions: ids}, func(query.Owners) func(*query.Record) error {
		byKey, tracker = map[query.SessionKey]*Session{}, &callmatch.Tracker{OnEvicted: func(c *callmatch.Call) { byKey[c.Session].countCall(c) }}
		return func(r *query.Record) error {
			key := r.SessionKey()
			s := byKey[key]
			if s == nil {
				s = &Session{ID: strings.Clone(key.ID), Owner: key.Owner, Start: r.Time(), Kinds: map[schema.Kind]int{}}
				byKey[s.Key()] = s
			}
			s.addRecord(r)
			if tracker.Advance(r.Time()); r.Kind() == schema.Agent {
				tracker.AddAgentRecord(r)
			}
			return nil
		}
	})
	if err != nil {
		return nil, result, err
	}
	tracker.Finish()
	sessions := slices.Collect(maps.Values(byKey))
	for _, s := range sessions {
		if s.Owners, s.Shared = (query.Owners{s.ID: owners[s.ID]}), owners.IsShared(s.ID); !s.Shared {
			s.Owner = owners.GetSoleOwner(s.ID)
		}
		slices.SortStableFunc(s.Tools, func(a, b ToolCount) int { return cmp.Or(b.Calls-a.Calls, strings.Compare(a.Name, b.Name)) })
		slices.SortStableFunc(s.Identities, func(a, b Identity) int {
			return cmp.Or(strings.Compare(string(a.Kind), string(b.Kind)), s.rankIdentity(a)-s.rankIdentity(b))
		})
	}
	slices.SortFunc(sessions, func(a, b *Session) int {
		return cmp.Or(strings.Compare(a.ID, b.ID), strings.Compare(a.Owner.String(), b.Owner.String()))
	})
	return sessions, result, nil
}

// rankIdentity sorts the owner's identities first, and of those the verified ones.
func (s *Session) rankIdentity(identity Identity) int {
	switch {
	case identity.User != s.Owner.User:
		return 2
	case identity.Assurance == schema.AssuranceAsserted:
		return 1
	}
	return 0
}

func (s *Session) addRecord(r *query.Record) {
	kind := schema.Kind(strings.Clone(string(r.Kind())))
	s.End, s.Imported, s.Live = r.Time(), s.Imported || r.Imported(), s.Live || !r.Imported()
	s.Records++
	s.Kinds[kind]++
	if s.Agent == "" && kind == schema.Agent {
		s.Agent, s.Host = strings.Clone(r.Source), strings.Clone(r.Host())
	}
	if s.Cwd == "" && kind == schema.Agent {
		s.Cwd = strings.Clone(r.Where.Text("cwd"))
	}
	switch r.Event {
	case schema.BeforePromptSubmit:
		if callmatch.SubagentName(r) == "" {
			s.Prompts++
		}
	case schema.ScopeElevation:
		s.Elevations++
	}
	// A host's records only repeat the agent's identity.
	if (kind == schema.Host || kind == schema.Auth) && len(s.Identities) > 0 {
		return
	}
	who := getSessionIdentity(r)
	index := slices.IndexFunc(s.Identities, func(known Identity) bool { return known.Kind == kind && isSameIdentity(known.Who, who) })
	switch {
	case index >= 0:
		s.Identities[index].Records++
	case len(s.Identities) == 1 && s.Identities[0].Kind != schema.Agent && isSameIdentity(s.Identities[0].Who, who) && kind == schema.Agent:
		s.Identities[0] = Identity{who, kind, 1}
	case len(s.Identities) < maxIdentities && (who.User != "" || len(who.Actors) > 0):
		s.Identities = append(s.Identities, Identity{who, kind, 1})
	}
}

// getSessionIdentity returns the identity of r without subagents, which have their own steps.
func getSessionIdentity(r *query.Record) query.Who {
	who := r.Identity()
	who.Actors = slices.DeleteFunc(who.Actors, func(actor string) bool { return strings.HasPrefix(actor, schema.SubagentPrefix) })
	return who
}

func isSameIdentity(a, b query.Who) bool {
	return a.User == b.User && a.AssertedUser == b.AssertedUser && a.Assurance == b.Assurance && a.Mode == b.Mode && slices.Equal(a.Actors, b.Actors)
}

func (s *Session) countCall(c *callmatch.Call) {
	if s.Calls++; c.Outcome == callmatch.Denied {
		s.Denied++
		if c.Decision == "deny" && c.DecisionAsserted {
			s.DeniedAsserted++
		}
	}
	name := getToolName(c)
	if index := slices.IndexFunc(s.Tools, func(t ToolCount) bool { return t.Name == name }); index >= 0 {
		s.Tools[index].Calls++
	} else if len(s.Tools) < maxTools {
		s.Tools = append(s.Tools, ToolCount{name, 1})
	}
	if baseName := callmatch.BaseToolName(c.Tool); !c.Shell && (c.MCP || baseName != c.Tool || s.Agent == "draft") {
		if pattern := "*" + baseName; len(s.gatewayToolPatterns) < maxTools && !slices.Contains(s.gatewayToolPatterns, pattern) {
			s.gatewayToolPatterns = append(s.gatewayToolPatterns, pattern)
		}
	}
}

func getToolName(c *callmatch.Call) string { return cmp.Or(c.Tool, "(command)") }
