package query

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// An Owner is the user to whom a session belongs. The zero Owner has the records that
// name a session id of several users, and cannot be attributed to one.
type Owner struct {
	// Authority identifies the source of User: token:ISSUER, os:COLLECTOR, asserted:SENDER, gateway:ISSUER
	// or import:FORMAT.
	Authority, User string
}

// String returns AUTHORITY:USER, or "unattributed".
func (o Owner) String() string {
	if o == (Owner{}) {
		return "unattributed"
	}
	return o.Authority + ":" + o.User
}

// MarshalText implements encoding.TextMarshaler.
func (o Owner) MarshalText() ([]byte, error) { return []byte(o.String()), nil }

// A SessionKey identifies a session. An id alone does not, since its sender chooses it.
type SessionKey struct {
	ID    string
	Owner Owner
}

// Clone returns a key that shares no memory with a record.
func (k SessionKey) Clone() SessionKey { return SessionKey{strings.Clone(k.ID), k.Owner} }

// SessionKey returns the record's session. Its owner is zero unless the query had Owners for its id.
func (r *Record) SessionKey() SessionKey { return SessionKey{r.Session(), r.owner} }

// IsDetached reports whether several users have the record's session id, and its identity
// is not that of one whose hooks reported. It may still be part of any of their calls.
func (r *Record) IsDetached() bool { return r.detached }

// Owners attributes the records of some session ids to their owners.
type Owners map[string]*Attribution

// IsShared reports whether the session id has several owners.
func (o Owners) IsShared(id string) bool { return o[id] != nil && o[id].resolve().shared }

// FindOwner returns the owner of r, or the zero Owner if o lacks its session id.
func (o Owners) FindOwner(r *Record) Owner {
	a := o[r.Session()]
	if a == nil {
		return Owner{}
	}
	// A record may have reached the store since the claims were collected.
	claim := getClaim(r)
	a.add(claim)
	return a.resolve().owners[claim]
}

// attribute sets the owner of r.
func (o Owners) attribute(r *Record) {
	if len(o) > 0 {
		r.owner = o.FindOwner(r)
		r.detached = o.IsShared(r.Session()) && !o[r.Session()].hookOwners[r.owner]
	}
}

// GetSoleOwner returns the owner of a session id that is not shared.
func (o Owners) GetSoleOwner(id string) Owner {
	a := o[id].resolve()
	return a.owners[a.claims[0]]
}

// maxTrackedIDs bounds the session ids with one owner that ScanSessions tracks at a time.
const maxTrackedIDs = 50_000

// ScanSessions is Scan with records attributed to their sessions' owners. start resets the caller's
// state and returns the record callback. The first pass attributes no records, and is the only one
// unless a session id has several owners.
func (rd *Reader) ScanSessions(ctx context.Context, q Query, start func(Owners) func(*Record) error) (Owners, Result, error) {
	owners := Owners{}
	recent, _ := simplelru.NewLRU(maxTrackedIDs, func(id string, a *Attribution) { // It only rejects a size below 1.
		if a.resolve().shared {
			owners[id] = a
		}
	})
	yield := start(nil)
	result, err := rd.Scan(ctx, q, func(r *Record) error {
		if id := r.Session(); id != "" {
			a, tracked := recent.Get(id)
			if !tracked {
				a = cmp.Or(owners[id], new(Attribution))
				recent.Add(strings.Clone(id), a)
			}
			a.add(getClaim(r))
		}
		return yield(r)
	})
	for _, id := range recent.Keys() {
		owners[id], _ = recent.Peek(id)
	}
	if err != nil || !slices.ContainsFunc(slices.Collect(maps.Keys(owners)), owners.IsShared) {
		return owners, result, err
	}
	q.Owners = owners
	result, err = rd.Scan(ctx, q, start(owners))
	return owners, result, err
}
