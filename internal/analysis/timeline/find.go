package timeline

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/agentaudit/agentaudit/internal/analysis/query"
)

// ErrNoSession is wrapped by the error for an id that is not in the store.
var ErrNoSession = errors.New("no session")

// An OwnerError means that the given owner, or none, does not select exactly one session of an id.
type OwnerError struct {
	Owner string
	// Sessions are all that have the id.
	Sessions []*Session
}

func (e *OwnerError) Error() string {
	const maxListed = 10
	var choices []string
	for _, s := range e.Sessions[:min(len(e.Sessions), maxListed)] {
		// A sender chooses the name, and the reader may paste it into a shell.
		quoted, _ := syntax.Quote(fmt.Sprintf("%.256s", e.getShortestName(s)), syntax.LangBash) // It only rejects a NUL.
		choices = append(choices, "--owner "+quoted)
	}
	id, list := e.Sessions[0].ID, strings.Join(choices, " or ")
	if len(e.Sessions) > maxListed {
		list += "; agentaudit show --session ID --json lists the rest"
	}
	if e.Owner != "" && len(selectByOwner(e.Sessions, e.Owner)) == 0 {
		return fmt.Sprintf("session %.64q does not belong to %.64q: use %s", id, e.Owner, list)
	}
	return fmt.Sprintf("%d sessions of different owners have the id %.64q: choose one with %s", len(e.Sessions), id, list)
}

// getShortestName returns the user name if it uniquely selects s, and otherwise AUTHORITY:USER.
func (e *OwnerError) getShortestName(s *Session) string {
	if selected := selectByOwner(e.Sessions, s.Owner.User); len(selected) == 1 && selected[0] == s {
		return s.Owner.User
	}
	return s.Owner.String()
}

// selectByOwner matches owner as AUTHORITY:USER, else as a user's name in any case. "" selects all.
func selectByOwner(sessions []*Session, owner string) []*Session {
	if i := slices.IndexFunc(sessions, func(s *Session) bool { return s.Owner.String() == owner }); i >= 0 {
		return sessions[i : i+1]
	}
	return slices.DeleteFunc(slices.Clone(sessions), func(s *Session) bool { return owner != "" && !strings.EqualFold(s.Owner.User, owner) })
}

// FindSession returns the one session whose id starts with prefix. owner chooses among the users
// of that id, and may be "" if there is only one.
func FindSession(ctx context.Context, rd *query.Reader, prefix, owner string) (*Session, query.Result, error) {
	if prefix == "" {
		return nil, query.Result{}, fmt.Errorf("%w has an empty id", ErrNoSession)
	}
	sessions, result, err := summarizeSessions(ctx, rd, []string{prefix})
	if err != nil {
		return nil, result, err
	} else if len(sessions) == 0 {
		return nil, result, fmt.Errorf("%w starts with %.64q: agentaudit show lists them", ErrNoSession, prefix)
	}
	selected := selectByOwner(sessions, owner)
	if len(selected) != 1 {
		return nil, result, &OwnerError{owner, sessions}
	}
	return selected[0], result, nil
}

// Key returns the key that the session's records have in a query with its Owners.
func (s *Session) Key() query.SessionKey { return query.SessionKey{ID: s.ID, Owner: s.Owner} }

// Includes reports whether r is one of the session's records.
func (s *Session) Includes(r *query.Record) bool {
	return r.Session() == s.ID && s.Owners.FindOwner(r) == s.Owner
}

// A Selection holds the sessions that a query names. An empty one selects every record.
type Selection []*Session

// FindSessions calls FindSession for each prefix.
func FindSessions(ctx context.Context, rd *query.Reader, prefixes []string, owner string) (selection Selection, result query.Result, _ error) {
	if len(prefixes) == 0 && owner != "" {
		return nil, result, errors.New("--owner chooses among the users of one session id: add --session, or filter with --user")
	}
	for _, prefix := range prefixes {
		session, found, err := FindSession(ctx, rd, prefix, owner)
		if result = result.Merge(found); err != nil {
			return nil, result, err
		}
		selection = append(selection, session)
	}
	return selection, result, nil
}

// Filter returns a function that calls yield with the records of the selected sessions.
func (s Selection) Filter(yield func(*query.Record) error) func(*query.Record) error {
	return func(r *query.Record) error {
		if len(s) > 0 && !slices.ContainsFunc(s, func(session *Session) bool { return session.Includes(r) }) {
			return nil
		}
		return yield(r)
	}
}
