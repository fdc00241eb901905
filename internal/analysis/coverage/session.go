package coverage

import (
	"context"
	"maps"
	"slices"

	"github.com/agentaudit/agentaudit/internal/analysis/callmatch"
	"github.com/agentaudit/agentaudit/internal/analysis/query"
	"github.com/agentaudit/agentaudit/internal/analysis/timeline"
	"github.com/agentaudit/agentaudit/internal/schema"
)

// selectSessions returns the sessions of q, and extends q to the gateway requests that may belong to
// them: most gateways log no session id.
func selectSessions(ctx context.Context, rd *query.Reader, q *query.Query, owner string) (keys []query.SessionKey, _ query.Result, _ error) {
	sessions, all, err := timeline.FindSessions(ctx, rd, q.Sessions, owner)
	if err != nil {
		return nil, all, err
	}
	q.Owners = query.Owners{}
	for _, session := range sessions {
		also, found, err := timeline.BuildGatewayQuery(ctx, rd, session)
		if all = all.Merge(found); err != nil {
			return nil, all, err
		}
		maps.Copy(q.Owners, session.Owners)
		if keys = append(keys, session.Key()); also != nil {
			also.Also, q.Also = q.Also, also
		}
	}
	return keys, all, nil
}

func (c *checker) isSelected(session query.SessionKey) bool {
	return c.sessions == nil || slices.Contains(c.sessions, session)
}

// trackUnselected passes a record of an unselected session to the tracker, only for matching. A
// request's UserData is true if its token has no actor.
func (c *checker) trackUnselected(r *query.Record) {
	switch {
	case r.Kind() == schema.Agent:
		c.tracker.AddAgentRecord(r)
	case r.Event == schema.BeforeResponseForwarding:
		c.tracker.AddResponse(r)
	case callmatch.IsToolRequest(r):
		c.tracker.AddObservation(r).UserData = lacksActor(r)
	}
}
