// Package redact leaves in plaintext only what the draft's table lists as metadata,
// and what the operator opts in. All else becomes a keyed digest or is left out.
package redact

import (
	"fmt"
	"slices"
	"strings"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/agentaudit/agentaudit/internal/record"
	"github.com/agentaudit/agentaudit/internal/record/digest"
	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
	"github.com/agentaudit/agentaudit/internal/schema"
)

// AllContent opts all content in.
const AllContent = "*"

// A Redactor redacts records. Each goroutine needs a copy of its own.
type Redactor struct {
	key               *digest.Key
	maxContent        int
	attributes        map[string]schema.Class
	metadata          Scrubber
	prose             Scrubber
	programs          map[string]bool
	id, entryID, long resultCache
	recordState
}

// recordState is reset for each record.
type recordState struct {
	// cwd is the agent's working directory.
	cwd string
	// pathsExist is set where a host reports real files, whatever their names.
	pathsExist bool
	// digestedClaims were replaced before the claims were redacted by class.
	digestedClaims []string
	nested         nestedIndex
}

// New returns a Redactor that keeps at most maxContent bytes of each opted-in claim.
// The operator's own attributes and the names of the operator's programs stay in plaintext.
func New(key *digest.Key, maxContent int, attributes, programs []string) *Redactor {
	rd := &Redactor{
		key: key, maxContent: maxContent, attributes: map[string]schema.Class{}, programs: newProgramSet(programs),
		metadata: Scrubber{Replace: key.Sum}, prose: Scrubber{Replace: key.Sum, Prose: true},
	}
	for _, name := range attributes {
		rd.attributes[name] = schema.Metadata
	}
	for _, a := range schema.Attributes() {
		rd.attributes[a.Name] = a.Class
	}
	return rd
}

// ListContentNames returns the names of the claims and attributes that can be opted in.
func ListContentNames() (names []string) {
	for _, event := range schema.Events() {
		for _, claim := range event.Claims {
			if (claim.Class.IsContent() || claim.Class == schema.List) && claim.Name != "digest" {
				names = append(names, claim.Name)
			}
			for _, member := range claim.Members {
				if member.Class.IsContent() {
					names = append(names, member.Name)
				}
			}
		}
	}
	for _, a := range schema.Attributes() {
		if a.Class.IsContent() {
			names = append(names, a.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func isOpted(opted []string, name string) bool {
	// The digest of unreadable input is a plain hash until it is keyed here.
	return name != "digest" && (slices.Contains(opted, name) || slices.Contains(opted, AllContent))
}

// RedactRecord redacts r in place. The content named in opted stays, scrubbed of secrets.
func (rd *Redactor) RedactRecord(r record.Record, opted []string) error {
	event := schema.Lookup(r.EventName())
	if event == nil || event.Kind() == schema.Collector && event.Name != schema.Gap {
		return fmt.Errorf("%.64q is not an event that can be recorded: a processor must not rename events", r.EventName())
	}
	rd.recordState = recordState{cwd: r.Get(record.Where, "cwd").Str(), pathsExist: event.Kind() == schema.Host && !isMissingFile(r)}
	// A message is text, like a prompt. Each request repeats the whole conversation,
	// so the digests of its scalars would outgrow the rest of the store.
	rd.nested.disabled = event.Name == schema.BeforeModelRequest && r.Claim("messages").Len() <= maxDigests
	var programs []string
	if command := r.Claim("command"); command.IsString() {
		programs = rd.listPrograms(command.Str(), detectDialect(r))
	}
	programDigest := rd.digestExecutable(r)
	rd.digestCopies(r)
	redacted := append(rd.redactClaims(r.What(), event.Claims, opted, nil), rd.digestedClaims...)

	r.Attributes().RemoveIf(func(name string, v pcommon.Value) bool {
		return !rd.redactAttribute(name, v, opted)
	})
	r.AttributeMap().SetStrings(schema.Programs, programs)
	r.AttributeMap().SetStr(schema.ProgramDigest, programDigest)
	rd.writeNestedIndex(r)
	slices.Sort(redacted)
	r.AttributeMap().SetStrings(record.Redacted, redacted)
	return nil
}

// sizeBudget is the remaining size of one claim. It keeps every record well under a
// megabyte, so that none can be too large for a hop on the way to the store.
type sizeBudget struct{ digests, content, metadata int }

func (rd *Redactor) newSizeBudget() sizeBudget {
	return sizeBudget{maxDigests, rd.maxContent, maxListBytes}
}

// redactClaims returns the names of the claims that now hold digests. The members of a
// list share its budget; otherwise shared is nil.
func (rd *Redactor) redactClaims(what jsonvalue.Map, redactClaims []schema.Claim, opted []string, shared *sizeBudget) (redacted []string) {
	what.RemoveIf(func(name string, v pcommon.Value) bool {
		claim, claimBudget := schema.FindClaim(redactClaims, name), rd.newSizeBudget()
		remaining := shared
		if remaining == nil {
			remaining = &claimBudget
		}
		if claim != nil && rd.redactClaim(v, claim, opted, remaining) {
			redacted = append(redacted, name)
			rd.nested.hasContainer = rd.nested.hasContainer || claim.Type&(schema.Object|schema.Array) != 0
		}
		return claim == nil
	})
	return redacted
}

func (rd *Redactor) redactClaim(v pcommon.Value, redactClaim *schema.Claim, opted []string, remaining *sizeBudget) (digested bool) {
	if redactClaim.Class != schema.List || v.Type() != pcommon.ValueTypeSlice || v.Slice().Len() > maxDigests/2 {
		return rd.redactValue(v, redactClaim.Class, isOpted(opted, redactClaim.Name), remaining)
	}
	if isOpted(opted, redactClaim.Name) {
		opted = []string{AllContent}
	}
	for _, item := range v.Slice().All() {
		if item.Type() != pcommon.ValueTypeMap {
			digested = rd.replaceWithDigest(item) || digested
		} else if len(rd.redactClaims(jsonvalue.Map{Map: item.Map()}, redactClaim.Members, opted, remaining)) > 0 {
			digested = true
		}
	}
	return digested
}

// redactAttribute reports whether the attribute stays.
func (rd *Redactor) redactAttribute(name string, v pcommon.Value, opted []string) bool {
	remaining := rd.newSizeBudget()
	switch name {
	case record.Hint, record.Token, record.Redacted, record.Seq, record.Prev, record.Hash,
		schema.ProgramDigest, schema.NestedDigests, schema.Searchable:
		return false
	case record.ID, record.EntryID:
		if id := v.Str(); strings.HasPrefix(id, record.Unkeyed) {
			cache := &rd.id
			if name == record.EntryID {
				cache = &rd.entryID
			}
			v.SetStr(cache.get(id, rd.key.RecordID))
			return true
		}
		rd.redactMetadata(v, schema.Metadata, &remaining.metadata)
	case record.Decision, record.Via, record.Where, record.Who:
		if v.Type() != pcommon.ValueTypeMap {
			return false
		}
		v.Map().RemoveIf(func(key string, member pcommon.Value) bool {
			rd.redactMetadata(member, schema.Metadata, &remaining.metadata)
			return shadowsChain(key)
		})
	case record.CorrelationID, record.Derived, record.Missing, record.Source:
		rd.redactMetadata(v, schema.Metadata, &remaining.metadata)
	default:
		class, listed := rd.attributes[name]
		if !listed && (shadowsChain(name) || !rd.isPlain(name, programBytes)) {
			return false
		}
		if !isFlat(v) {
			rd.replaceWithDigest(v)
		} else {
			rd.redactValue(v, class, listed && isOpted(opted, name), &remaining)
		}
	}
	return true
}

// shadowsChain reports whether a verifier that does not parse could take a member
// of this name for the record's own.
func shadowsChain(key string) bool { return key == "prev" || key == "seq" }

func isFlat(v pcommon.Value) bool {
	if t := v.Type(); t != pcommon.ValueTypeSlice {
		return t != pcommon.ValueTypeMap
	}
	for item := range jsonvalue.Of(v).Items() {
		if item.IsObject() || item.IsArray() {
			return false
		}
	}
	return true
}

// redactValue applies a class, and reports whether v now holds a digest.
func (rd *Redactor) redactValue(v pcommon.Value, class schema.Class, opted bool, remaining *sizeBudget) (digested bool) {
	switch {
	case class == schema.Counts:
		return rd.keepNumbers(v, 3, &remaining.digests)
	case class == schema.List:
		return rd.replaceWithDigest(v)
	case !class.IsContent():
		return rd.redactMetadata(v, class, &remaining.metadata)
	case opted:
		return rd.keepContent(v, &remaining.content)
	}
	return rd.digestMembers(v, class == schema.Arguments, &remaining.digests)
}
