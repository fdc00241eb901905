package query

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/analysis/query/querytest"
	"github.com/agentaudit/agentaudit/internal/auditlog/segment/segmenttest"
	"github.com/agentaudit/agentaudit/internal/record/digest"
)

var noon = time.Date(2027, 1, 2, 12, 0, 0, 0, time.UTC)

// addRecord appends a record with members. The default event is a tool call.
func addRecord(c *segmenttest.Chain, id, members string) {
	if !strings.Contains(members, `"event"`) {
		members += `, "event": "agent.before_tool_use"`
	}
	c.AddJSON(fmt.Sprintf(`{"id": %q, %s}`, id, strings.TrimPrefix(members, ", ")))
}

func scanIDs(t *testing.T, rd *Reader, q Query) (found []string, result Result) {
	t.Helper()
	result, err := rd.Scan(t.Context(), q, func(r *Record) error {
		if r.ID != "" && r.Kind() != "collector" {
			found = append(found, r.ID)
		}
		return nil
	})
	require.NoError(t, err)
	return found, result
}

func TestFilters(t *testing.T) {
	s := querytest.New(t, t.TempDir())
	c := s.NewChain("a", noon)
	addRecord(c, "hook", `"source": "claude-code", "correlation_id": "c1", "decision": {"action": "deny"}, "what": {"tool_name": "mcp__desk__close"},
		"where": {"session_id": "s1", "host": "h1"}, "who": {"on_behalf_of": "CORP\\zoë \"z\"", "actor": "sub", "actor_chain": ["sub", "boss"]}`)
	c.Now = noon.Add(time.Hour)
	addRecord(c, "gateway", `"event": "gateway.before_request_forwarding", "source": "kong", "attributes": {"gen_ai.tool.name": "close"},
		"what": {"action": "deny"}, "occurred": "2027-01-02T11:00:00Z", "where": {"session_id": "s10"}`)
	addRecord(c, "decoy", `"what": {"tool_name": "disclose", "tool_input": {"session_id": "s1", "action": "deny", "actor": "boss"}}`)
	s.Seal(c)
	for _, test := range []struct {
		query    Query
		expected string
	}{
		{Query{}, "gateway hook decoy"},
		{Query{Recorded: true}, "hook gateway decoy"},
		{Query{Since: noon, Until: noon}, "hook"},
		{Query{Until: noon.Add(-1)}, "gateway"},
		{Query{Since: noon.Add(1), Recorded: true}, "gateway decoy"},
		{Query{Sessions: []string{"s1"}}, "hook"},
		{Query{Sessions: []string{"s1", "s10"}}, "gateway hook"},
		{Query{Sessions: []string{"s2"}}, ""},
		{Query{Users: []string{`CORP\zoë "z"`}}, "hook"},
		{Query{Users: []string{`*zo*"`}}, "hook"},
		{Query{Users: []string{"CORP"}}, ""},
		{Query{Actors: []string{"boss"}}, "hook"},
		{Query{Tools: []string{"close"}}, "gateway hook"},
		{Query{Tools: []string{"mcp__desk__*"}}, "hook"},
		{Query{Events: []string{"gateway"}}, "gateway"},
		{Query{Events: []string{"before_tool_use"}}, "hook decoy"},
		{Query{Decisions: []string{"deny"}}, "gateway hook"},
		{Query{Decisions: []string{"deny"}, Sources: []string{"kong"}}, "gateway"},
		{Query{Correlations: []string{"c1"}}, "hook"},
		{Query{Hosts: []string{"*"}}, "hook"},
	} {
		found, _ := scanIDs(t, NewReader(s.Open()), test.query)
		assert.Equal(t, test.expected, strings.Join(found, " "), "%+v", test.query)
	}
	for expected, q := range map[string]Query{"no event is named": {Events: []string{"tool"}}, "2 sessions start with": {Sessions: []string{"s"}}} {
		_, err := NewReader(s.Open()).Scan(t.Context(), q, nil)
		assert.ErrorContains(t, err, expected)
	}
}

func TestScanSkipsSegmentsByIndex(t *testing.T) {
	s := querytest.New(t, t.TempDir())
	c := s.NewChain("a", noon)
	for i := range 20 {
		c.Now = noon.Add(time.Duration(i) * time.Hour)
		addRecord(c, fmt.Sprint(i), fmt.Sprintf(`"where": {"session_id": "session-%02d-x"}`, i))
		s.Seal(c)
	}
	rd := NewReader(s.Open())
	for _, q := range []Query{{Sessions: []string{"session-07"}}, {Since: noon.Add(7 * time.Hour), Until: noon.Add(7*time.Hour + time.Minute)}} {
		found, result := scanIDs(t, rd, q)
		assert.Equal(t, []string{"7"}, found)
		assert.Equal(t, 1, result.Read)
	}
	_, result := scanIDs(t, rd, Query{Since: noon.AddDate(0, 0, 9)})
	assert.Zero(t, result.Segments, "a chain that ended before Since is skipped")
}

func TestScanFindsUnindexedSessions(t *testing.T) {
	s := querytest.New(t, t.TempDir())
	c := s.NewChain("a", noon)
	for i := range 1000 {
		addRecord(c, fmt.Sprint(i), fmt.Sprintf(`"where": {"session_id": "%04d%s"}`, i, strings.Repeat("x", 80)))
	}
	s.Seal(c)
	found, _ := scanIDs(t, NewReader(s.Open()), Query{Sessions: []string{"0777"}})
	assert.Equal(t, []string{"777"}, found)
}

// The small limits force both sorting and deduplication to spill to files.
func TestScanMergesAndDeduplicatesChains(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	s := querytest.New(t, t.TempDir())
	const inputs = 3000
	var expected []string
	sends := random.Perm(inputs)
	for i := range inputs {
		expected = append(expected, fmt.Sprint(i))
	}
	sends = append(sends, random.Perm(inputs)[:500]...)
	chains := []*segmenttest.Chain{s.NewChain("a", noon), s.NewChain("b", noon), s.NewChain("c", noon)}
	for n, i := range sends {
		c := chains[random.IntN(len(chains))]
		// A duplicate without an occurred time sorts far from the original.
		occurred := fmt.Sprintf(`"occurred": %q, "via": {"delayed": true}`, noon.Add(time.Duration(i-inputs)*time.Second).Format(time.RFC3339))
		if n >= inputs && n%2 == 0 {
			occurred = ""
		}
		if addRecord(c, fmt.Sprint(i), occurred); random.IntN(60) == 0 {
			s.Seal(c)
		}
	}
	for _, c := range chains {
		addRecord(c, "", "")
		s.Seal(c)
	}
	for _, limit := range []int{100, 1 << 30} {
		rd := NewReader(s.Open())
		rd.mergeMemoryLimit, rd.fingerprintLimit = limit*300, limit
		found, result := scanIDs(t, rd, Query{})
		assert.Equal(t, expected, found)
		assert.EqualValues(t, 500, result.Deduplicated)
		found, _ = scanIDs(t, rd, Query{IncludeDuplicates: true})
		assert.Len(t, found, len(sends))
	}
}

func TestScanDeduplicatesOnlyEqualRecords(t *testing.T) {
	s := querytest.New(t, t.TempDir())
	c := s.NewChain("a", noon)
	for _, members := range []string{
		`"via": {"sender": "x"}, "what": {"n": 1}`,
		`"via": {"sender": "x", "delayed": true}, "what": {"n": 1}`,
		`"via": {"sender": "y"}, "what": {"n": 1}`,
		`"via": {"sender": "x"}, "what": {"n": 2}`,
		`"via": {"sender": "x"}, "what": {"n": 1}, "event": "agent.after_tool_use"`,
		`"via": {"sender": "x"}, "what": {"n": 1}, "decision": {"action": "deny"}`,
	} {
		addRecord(c, "same", members)
	}
	addRecord(c, "other", `"via": {"sender": "x"}, "what": {"n": 1}`)
	s.Seal(c)
	found, result := scanIDs(t, NewReader(s.Open()), Query{})
	assert.Len(t, found, 6)
	assert.EqualValues(t, 1, result.Deduplicated)
}

func TestScanReportsInvalidSegments(t *testing.T) {
	for problem, tamper := range map[string]func(s *querytest.Store, path string){
		"00000000000000000002.jsonl.zst":  func(s *querytest.Store, path string) { s.Corrupt(path) },
		"seq 2 to 2 are not in the store": func(_ *querytest.Store, path string) { require.NoError(t, os.Remove(path)) },
	} {
		s := querytest.New(t, t.TempDir())
		c := s.NewChain("a", noon)
		var paths []string
		for _, id := range []string{"1", "2", "3"} {
			addRecord(c, id, "")
			paths = append(paths, s.Seal(c))
		}
		tamper(s, paths[1])
		forged := segmenttest.New("a", noon.Add(time.Hour))
		addRecord(forged, "forged", "")
		s.Seal(forged)

		synctest.Test(t, func(t *testing.T) {
			found, result := scanIDs(t, NewReader(s.Open()), Query{})
			assert.Equal(t, []string{"1", "3"}, found)
			assert.Equal(t, 2, result.InvalidCount)
			assert.Contains(t, strings.Join(result.Problems, "\n"), problem)
		})
	}
}

func TestValueSearchMatchesDigestAndPlaintext(t *testing.T) {
	root := digest.Generate(true)
	s := querytest.New(t, t.TempDir())
	for _, name := range []string{"a", "b"} {
		c := s.NewChain(name, noon)
		addRecord(c, name, fmt.Sprintf(`"redacted": ["tool_input"], "what": {"tool_input": {"id": %q}}`, root.Key(name).Sum("T-1042")))
		if name == "b" {
			addRecord(c, "prose", `"what": {"prompt": "close T-1042, please"}`)
			addRecord(c, "longer", `"what": {"prompt": "close T-10420 and XT-1042"}`)
			addRecord(c, "path", `"attributes": {"file.path": "/srv/T-1042.json"}`)
			addRecord(c, "number", `"what": {"tool_input": {"deep": [{"n": 77}]}}`)
		}
		s.Seal(c)
	}
	rd := NewReader(s.Open())
	found, _ := scanIDs(t, rd, Query{Values: []string{"T-1042"}, Keys: []digest.KeyFile{root}})
	assert.Equal(t, []string{"a", "b", "prose", "path"}, found)
	found, _ = scanIDs(t, rd, Query{Values: []string{"77"}, Keys: []digest.KeyFile{root.Derive("a"), root.Derive("b")}})
	assert.Equal(t, []string{"number"}, found)

	for _, key := range []digest.KeyFile{digest.Generate(false), root.Derive("a")} {
		_, err := rd.Scan(t.Context(), Query{Values: []string{"T-1042"}, Keys: []digest.KeyFile{key}}, func(*Record) error { return nil })
		assert.ErrorContains(t, err, "not among those given")
	}
}

func TestFollowHandlesOutOfOrderSegments(t *testing.T) {
	s := querytest.New(t, t.TempDir())
	c := s.NewChain("a", noon)
	addRecord(c, "1", "")
	s.Seal(c)
	var late string
	rounds := []func(){
		func() {
			addRecord(c, "2", "")
			late = s.Seal(c)
			require.NoError(t, os.Rename(late, late+".later"))
			addRecord(c, "3", "")
			s.Seal(c)
		},
		func() {},
		func() { require.NoError(t, os.Rename(late+".later", late)) },
		func() {
			c = c.Next(noon.Add(time.Hour))
			addRecord(c, "4", "")
			s.Seal(c)
		},
		func() {},
	}
	var found []string
	result, err := NewReader(s.Open()).Follow(t.Context(), Query{Events: []string{"agent"}, IncludeDuplicates: true}, func(r *Record) error {
		found = append(found, r.ID)
		return nil
	}, func(Result) error {
		if len(rounds) == 0 {
			return ErrStop
		}
		rounds[0]()
		rounds = slices.Delete(rounds, 0, 1)
		return nil
	})
	require.NoError(t, err)
	assert.Equal(t, []string{"1", "3", "2", "4"}, found)
	assert.Empty(t, result.Problems)
}
