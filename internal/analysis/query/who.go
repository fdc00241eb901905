package query

import (
	"strings"
	"time"

	"github.com/agentaudit/agentaudit/internal/schema"
)

// A Who is a record's user and actors. It shares no memory with the record.
type Who struct {
	User      string `json:"user"`
	Assurance string `json:"assurance"`
	Mode      string `json:"mode"`
	// Actors has the current actor first.
	Actors []string `json:"actors"`
	// AssertedUser is the user that the payload named, if that is not User and no token was verified.
	AssertedUser string `json:"asserted_user,omitzero"`
}

// Identity returns a copy of the record's "who" member.
func (r *Record) Identity() Who {
	o := Object(strings.Clone(string(r.Who)))
	return Who{o.Text("on_behalf_of"), o.Text("assurance"), o.Text("mode"), o.Texts("actor_chain"), strings.Clone(r.GetDisplayedAssertedUser())}
}

// GetDisplayedAssertedUser is AssertedUser, or "" if a token was verified: every remote hook asserts
// its OS account, which is not worth displaying.
func (r *Record) GetDisplayedAssertedUser() string {
	user := r.AssertedUser()
	if user != "" && r.Who.Text("assurance") == schema.AssuranceToken {
		return ""
	}
	return user
}

// A Ref identifies a record for Reader.GetRecord.
type Ref struct {
	Time  time.Time `json:"time"`
	Chain string    `json:"chain"`
	Seq   uint64    `json:"seq"`
}

// Ref returns the reference to r.
func (r *Record) Ref() Ref { return Ref{r.Time(), r.Chain, r.Seq} }
