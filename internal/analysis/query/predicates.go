package query

import (
	"bytes"
	"slices"
	"strings"

	"github.com/agentaudit/agentaudit/internal/schema"
)

// Sources encode the same tool, user or denial in several forms, and a predicate must match all of
// them.

// matchesTool matches name with and without its MCP server prefix. Agents write
// mcp__desk__close_ticket, mcp_desk_close_ticket, desk-close_ticket or MCP:close_ticket. If the prefix
// is ambiguous, every split is tried.
func matchesTool(name string, matches func(string) bool) bool {
	if matches(name) {
		return true
	}
	if _, tool, ok := strings.Cut(strings.TrimPrefix(name, "mcp__"), "__"); ok {
		return matches(tool)
	}
	separators := "-/:."
	if rest, ok := strings.CutPrefix(name, "mcp_"); ok {
		name, separators = rest, "_"
	}
	for i := range len(name) {
		if strings.IndexByte(separators, name[i]) >= 0 && matches(name[i+1:]) {
			return true
		}
	}
	return false
}

func toLowerAll(texts []string) []string {
	lower := make([]string, len(texts))
	for i, text := range texts {
		lower[i] = strings.ToLower(text)
	}
	return lower
}

// The attributes with the names that a payload asserted, if they differ from those in "who".
const (
	assertedUserAttribute  = "agentaudit.asserted.user"
	assertedActorAttribute = "agentaudit.asserted.actor"
)

var userMembers = [][]byte{[]byte(`"on_behalf_of": "`), []byte(`"` + assertedUserAttribute + `": "`)}

// newUserPredicate matches the user in "who" or the asserted one. It ignores case, as identity providers do.
func newUserPredicate(patterns []string) predicate {
	matches, _ := compilePatterns(toLowerAll(patterns))
	return predicate{
		matchRecord: func(r *Record) bool {
			return matches(strings.ToLower(r.User())) || matches(strings.ToLower(r.AssertedUser()))
		},
		prefilter: func(line []byte) bool {
			return slices.ContainsFunc(userMembers, func(member []byte) bool { return mayMatchMember(line, member, matches) })
		},
	}
}

// mayMatchMember reports whether a string value that follows member in line may match, in lower case.
func mayMatchMember(line, member []byte, matches func(string) bool) bool {
	for {
		var found bool
		if _, line, found = bytes.Cut(line, member); !found {
			return false
		}
		name, _, _ := bytes.Cut(line, []byte(`"`))
		if bytes.IndexByte(name, '\\') >= 0 || matches(strings.ToLower(string(name))) {
			return true
		}
	}
}

// newDecisionPredicate matches every kind of denial for the patterns "deny" and "denied", the
// timeline's outcome name.
func newDecisionPredicate(patterns []string) predicate {
	matches, needles := compilePatterns(toLowerAll(patterns))
	matchesDenial := matches("deny") || matches("denied")
	if matchesDenial {
		needles = append(needles, []byte("deny"), []byte("reject"), []byte(schema.PermissionDenied), []byte("blocked"))
	}
	return predicate{needles: needles, matchRecord: func(r *Record) bool {
		action := r.Action()
		return matches(action) || matchesDenial && (action == "deny" || action == "reject" ||
			r.Event == schema.PermissionDenied || r.HostOutcome() == "blocked")
	}}
}
