package callmatch

import (
	"hash/maphash"
	"slices"
	"strings"

	"github.com/agentaudit/agentaudit/internal/analysis/query"
	"github.com/agentaudit/agentaudit/internal/record/digest"
	"github.com/agentaudit/agentaudit/internal/schema"
)

var seed = maphash.MakeSeed()

func hashText(text string) uint64 { return maphash.String(seed, text) }

// separators delimit the server prefix in a tool name.
const separators = "_-/:."

// BaseToolName returns the part of tool after its last separator.
func BaseToolName(tool string) string { return tool[strings.LastIndexAny(tool, separators)+1:] }

// matchesToolName reports whether name is tool with an optional server prefix.
func matchesToolName(name, tool string) bool {
	prefix, ok := strings.CutSuffix(name, tool)
	return ok && (prefix == "" || strings.IndexByte(separators, prefix[len(prefix)-1]) >= 0)
}

// ProgramName returns "git" for /usr/bin/git and for GIT.EXE.
func ProgramName(path string) string { return schema.ProgramName(path) }

// getPrincipal returns the user if it came from a token, or "". Other user names are not comparable
// across machines.
func getPrincipal(r *query.Record) string {
	if mode := r.Who.Text("mode"); mode != schema.ModeDelegation && mode != schema.ModeImpersonation {
		return ""
	}
	return strings.Clone(r.User())
}

const maxArguments = 32

// argumentHashes are the hashes of the scalar arguments of a tool or a program.
type argumentHashes struct {
	// keyIDHash is the hash of their digest key's id, or 0 if they are plaintext.
	keyIDHash uint64
	values    []uint64
	truncated bool
}

func hashArguments(raw string) (a argumentHashes) {
	if query.IsContainer(raw) {
		a.addScalars(raw)
	}
	return a
}

// addScalars adds the scalars of the JSON value raw. It returns false if they exceed maxArguments.
func (a *argumentHashes) addScalars(raw string) bool {
	switch text := query.DecodeText(raw); {
	case query.IsContainer(raw):
		query.Object(raw).Members(func(_, member string) bool { return a.addScalars(member) })
		query.Array(raw).Items(a.addScalars)
	case len(a.values) == maxArguments:
		a.truncated = true
	case text != "":
		if strings.HasPrefix(text, digest.Prefix) {
			a.keyIDHash = hashText(text[:strings.LastIndexByte(text, ':')])
		}
		a.values = append(a.values, hashText(text))
	}
	return !a.truncated
}

func (a *argumentHashes) contains(value uint64) bool { return slices.Contains(a.values, value) }

// isSubsetOf reports whether body contains all of a, and whether the two are comparable. body may
// contain more, such as the JSON-RPC envelope.
func (a *argumentHashes) isSubsetOf(body *argumentHashes) (all, known bool) {
	if a.keyIDHash != body.keyIDHash || len(a.values) == 0 || len(body.values) == 0 || body.truncated {
		return false, false
	}
	return !slices.ContainsFunc(a.values, func(v uint64) bool { return !body.contains(v) }), true
}
