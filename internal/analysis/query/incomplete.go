package query

import (
	"bytes"
	"fmt"
	"strings"
	"sync"

	"github.com/agentaudit/agentaudit/internal/record/digest"
	"github.com/agentaudit/agentaudit/internal/schema"
)

// opaqueRecords tracks the records in which a search by value cannot see every
// scalar, because an object or list is stored as one digest.
type opaqueRecords struct {
	mu sync.Mutex
	// certain describes such a record. possible describes a record without schema.Searchable, in which a
	// member's digest may be that of an object or list.
	certain, possible string
}

var (
	searchableKey = []byte(`"` + schema.Searchable + `": `)
	unsearchable  = []byte(`"` + schema.Searchable + `": false`)
)

// inspect searches lines for an opaque record that matches f but not l.
func (o *opaqueRecords) inspect(f filter, l *valueSearch, chainID string, lines []byte) {
	o.mu.Lock()
	certain, possible := o.certain, o.possible
	o.mu.Unlock()
	// One program writes a whole segment, so one marked record shows that it marks all.
	marked := bytes.Contains(lines, searchableKey)
	if certain != "" || marked && !bytes.Contains(lines, unsearchable) {
		return
	}
	for line := range bytes.Lines(lines) {
		if marked && !bytes.Contains(line, unsearchable) || !marked && !mayHaveOpaqueClaim(line, possible == "") || !f.mayMatchLine(line) {
			continue
		}
		r := Parse(chainID, string(line[:len(line)-1]))
		isCertain, isPossible := classifyOpacity(r)
		if !isCertain && !isPossible {
			continue
		}
		// An error of the condition is reported if the record matches.
		if ok, _ := f.matchRecord(r); !ok || l.matchRecord(r) {
			continue
		}
		if possible = fmt.Sprintf("the %s record at %s seq %d", r.Event, chainID, r.Seq); isCertain {
			certain = possible
			break
		}
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.certain, o.possible = max(o.certain, certain), max(o.possible, possible)
}

// containerNames are the claims and attributes that are always an object or a list.
var containerNames = sync.OnceValue(func() map[string]bool {
	names := map[string]bool{"process.command_args": true}
	for _, event := range schema.Events() {
		for _, claim := range event.Claims {
			if claim.Type&^(schema.Object|schema.Array) == 0 {
				names[claim.Name] = true
			}
		}
	}
	return names
})

// mayHaveOpaqueClaim is the prefilter for a line without schema.Searchable.
func mayHaveOpaqueClaim(line []byte, includePossible bool) bool {
	sampler := []byte(`": "` + digest.Prefix)
	if includePossible {
		return bytes.Contains(line, sampler[3:])
	}
	for offset := 0; ; {
		index := bytes.Index(line[offset:], sampler)
		if index < 0 {
			return false
		}
		key := line[:offset+index]
		if containerNames()[string(key[bytes.LastIndexByte(key, '"')+1:])] {
			return true
		}
		offset += index + len(sampler)
	}
}

// classifyOpacity reports whether r certainly or possibly has an object or list that
// is one digest, with no digests of its scalars.
func classifyOpacity(r *Record) (certain, possible bool) {
	if searchable := r.Attributes.Raw(schema.Searchable); searchable != "" {
		return searchable == "false", false
	}
	for _, object := range [...]Object{r.What, r.Attributes} {
		for name, raw := range object.Members {
			certain = certain || containerNames()[name] && digest.Is(DecodeText(raw))
		}
	}
	if event := schema.Lookup(r.Event); event != nil {
		for _, claim := range event.Claims {
			if claim.Name != "messages" && claim.Type&(schema.Object|schema.Array) != 0 && strings.Contains(r.What.Raw(claim.Name), `"`+digest.Prefix) {
				possible = true
			}
		}
	}
	return certain, possible
}

// explainIncomplete returns why the scan may have missed matching records, or "".
func (s *scan) explainIncomplete() string {
	const advice = "; exclude such records with --session, --tool, --event or --since"
	var reasons []string
	if s.opaque.certain != "" {
		reasons = append(reasons, s.opaque.certain+" has an object or list with too many values to digest each, so --value cannot search inside it"+advice)
	} else if s.opaque.possible != "" && s.result.Records == 0 {
		reasons = append(reasons, "no record matches, but "+s.opaque.possible+" is from an earlier release, which stored a nested "+
			"or long object or list as one unmarked digest, and --value cannot search inside those"+advice)
	}
	if s.query.ExplainUndecided != nil {
		if reason := s.query.ExplainUndecided(); reason != "" {
			reasons = append(reasons, reason)
		}
	}
	if len(reasons) == 0 {
		return ""
	}
	return "the search is incomplete: " + strings.Join(reasons, "; also, ")
}
