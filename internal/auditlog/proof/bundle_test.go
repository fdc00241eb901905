package proof

import (
	"bytes"
	"context"
	"encoding/json/v2"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/agentaudit/agentaudit/internal/analysis/query/querytest"
	"github.com/agentaudit/agentaudit/internal/auditlog/chain"
	"github.com/agentaudit/agentaudit/internal/auditlog/segment/segmenttest"
	"github.com/agentaudit/agentaudit/internal/auditlog/signing"
)

var testTime = time.Date(2026, 3, 2, 9, 0, 0, 0, time.UTC)

func addToolCalls(c *segmenttest.Chain, sessions ...string) *segmenttest.Chain {
	for _, session := range sessions {
		c.Now = c.Now.Add(time.Second)
		c.AddJSON(fmt.Sprintf(`{"event": "agent.before_tool_use", "source": "draft", "what": {"tool_name": %q}, "where": {"session_id": %q}}`, "tool-of-"+session, session))
	}
	return c
}

// A fixture has four records of the session "mine" among others, across a key rotation.
type fixture struct {
	testing.TB
	store       *querytest.Store
	first, last *segmenttest.Chain
	segments    []string
}

func newFixture(t testing.TB) *fixture {
	f := &fixture{TB: t, store: querytest.New(t, t.TempDir())}
	f.first = f.store.NewChain("desk", testTime)
	seal := func(c *segmenttest.Chain) { f.segments = append(f.segments, f.store.Seal(c)) }
	seal(addToolCalls(f.first, "OTHER-a", "mine", "mine-OTHER"))
	seal(addToolCalls(f.first, "OTHER-b"))
	addToolCalls(f.first, "mine", "OTHER-a", "mine")
	f.last = f.first.Rotate(testTime.Add(time.Minute))
	seal(f.first)
	seal(addToolCalls(f.last, "mine", `OTHER"\`))
	return f
}

func (f *fixture) writeBundle(session string) (string, Summary, error) {
	var out strings.Builder
	written, err := WriteBundle(context.Background(), &out, f.store.Open(), session, func(_, _ string) bool { return true })
	return out.String(), written, err
}

func (f *fixture) mustWriteBundle(session string) string {
	text, _, err := f.writeBundle(session)
	require.NoError(f, err)
	return text
}

func (f *fixture) checkBundle(text string, trusted *segmenttest.Chain) *Verdict {
	v, err := Check(strings.NewReader(text), []signing.PublicKey{trusted.Signer.Public()})
	require.NoError(f, err)
	return v
}

func TestBundleContainsOnlyItsSession(t *testing.T) {
	f := newFixture(t)
	text := f.mustWriteBundle("mine")
	assert.Equal(t, 4, strings.Count(text, "tool-of-mine"))
	assert.NotContains(t, text, "OTHER")
	for _, trusted := range []*segmenttest.Chain{f.first, f.last} {
		v := f.checkBundle(text, trusted)
		assert.True(t, v.OK, v.Failure)
		assert.EqualValues(t, 4, v.Records)
		assert.Contains(t, v.Scope, "not that the selection is complete")
	}
	assert.True(t, f.checkBundle(f.mustWriteBundle(`OTHER"\`), f.last).OK)
}

func TestWriteRejectsUnknownSession(t *testing.T) {
	_, _, err := newFixture(t).writeBundle("absent")
	assert.ErrorContains(t, err, `no verified record of session "absent"`)
}

func TestWriteSkipsCorruptSegment(t *testing.T) {
	f := newFixture(t)
	f.store.Corrupt(f.segments[2])
	text, written, err := f.writeBundle("mine")
	require.NoError(t, err)
	assert.Equal(t, 1, written.Skipped)
	assert.EqualValues(t, 2, f.checkBundle(text, f.first).Records)
}

func TestAlteredBundleFails(t *testing.T) {
	f := newFixture(t)
	decode := func(text string) (entries []entry) {
		for line := range strings.Lines(text) {
			var e entry
			require.NoError(t, json.Unmarshal([]byte(line), &e))
			entries = append(entries, e)
		}
		return entries
	}
	original, other := f.mustWriteBundle("mine"), decode(f.mustWriteBundle("OTHER-a"))
	forger := segmenttest.New("desk", testTime)
	// The entries are: header, checkpoint, record, checkpoint, record, record, checkpoint, record, count.
	for name, test := range map[string]struct {
		alter    func(e []entry) []entry
		expected string
	}{
		"record": {func(e []entry) []entry {
			e[2].Record = strings.Replace(e[2].Record, "tool-of", "tool-by", 1)
			return e
		}, "line 3: the record does not match its hash"},
		"record and its hash": {func(e []entry) []entry {
			lines := slices.Collect(bytes.Lines(addToolCalls(segmenttest.Open(f.first.Signer, testTime, ""), "x", "mine").Lines))
			e[2].Record = string(bytes.TrimSpace(lines[2]))
			return e
		}, "line 3: the proof does not lead from seq 2"},
		"proof":          {func(e []entry) []entry { e[4].Proof[0][0] ^= 1; return e }, "line 5: the proof does not lead"},
		"proof, omitted": {func(e []entry) []entry { e[4].Proof = nil; return e }, "line 5: the proof does not lead"},
		"checkpoint": {func(e []entry) []entry {
			e[1].Checkpoint = strings.Replace(e[1].Checkpoint, "\n4\n", "\n5\n", 1)
			return e
		}, "no valid signature"},
		"checkpoint, replaced by another valid one": {func(e []entry) []entry { e[3] = e[1]; return e }, "line 5: the proof does not lead"},
		"checkpoint, under a new key": {func(e []entry) []entry {
			c, _ := chain.ParseCheckpoint(e[1].Checkpoint)
			e[1].Checkpoint, _ = c.Sign(forger.Signer)
			e[1].Key = forger.Signer.Public()
			return e
		}, "neither trusted nor reached"},
		"header":                   {func(e []entry) []entry { e[0].Session = "OTHER-a"; return e }, "belongs to another session"},
		"another session's record": {func(e []entry) []entry { e[2] = other[2]; return e }, "belongs to another session"},
		"a record twice":           {func(e []entry) []entry { e[5] = e[4]; return e }, "twice"},
		"a record dropped":         {func(e []entry) []entry { return slices.Delete(e, 4, 5) }, "written with 4 records, and has 3"},
		"truncated":                {func(e []entry) []entry { return e[:6] }, "truncated"},
		"trailing entry":           {func(e []entry) []entry { return append(e, e[1]) }, "after the bundle's end"},
	} {
		t.Run(name, func(t *testing.T) {
			var text []byte
			for _, e := range test.alter(decode(original)) {
				line, err := json.Marshal(e)
				require.NoError(t, err)
				text = append(append(text, line...), '\n')
			}
			v := f.checkBundle(string(text), f.first)
			assert.False(t, v.OK)
			assert.Contains(t, v.Failure, test.expected)
		})
	}
}

func TestChangingAnyByteFails(t *testing.T) {
	f := newFixture(t)
	text := f.mustWriteBundle("OTHER-b")
	// The digit before base64's padding has spare bits, which change no value.
	unusedBits := regexp.MustCompile(`^[A-Za-z0-9+/]=`)
	for i := range len(text) {
		changed := []byte(text)
		changed[i] ^= 1 << (i % 8)
		if v, err := Check(bytes.NewReader(changed), []signing.PublicKey{f.first.Signer.Public()}); err == nil && !unusedBits.MatchString(text[i:]) {
			require.False(t, v.OK, "byte %d: %q", i, changed[i:])
		}
	}
}

func TestRetiredKeyIsRejected(t *testing.T) {
	f := newFixture(t)
	attacker := segmenttest.Open(f.first.Signer, testTime, "")
	attacker.Now = testTime.AddDate(0, 1, 0)
	lines := slices.Collect(bytes.Lines(addToolCalls(attacker, "mine").Lines))
	var hashes []chain.Hash
	for _, line := range lines {
		l, err := chain.CheckLine(bytes.TrimSpace(line))
		require.NoError(t, err)
		hashes = append(hashes, l.Hash)
	}
	proof, err := chain.NewTree(chain.State{}, hashes).Prove(1)
	require.NoError(t, err)
	var text bytes.Buffer
	for _, e := range []entry{
		{Version: version, Session: "mine"},
		{Checkpoint: attacker.Checkpoint(), Key: attacker.Signer.Public(), Rotations: f.last.Signer.Rotations},
		{Record: string(bytes.TrimSpace(lines[1])), Proof: proof},
		{Records: 1},
	} {
		require.NoError(t, json.MarshalWrite(&text, e))
		text.WriteByte('\n')
	}
	assert.Contains(t, f.checkBundle(text.String(), f.last).Failure, "retired")
}

func TestCheckInputEncodings(t *testing.T) {
	f := newFixture(t)
	crlf := strings.ReplaceAll(f.mustWriteBundle("mine"), "\n", " \r\n") + "\r\n"
	utf16Text, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	require.NoError(t, err)
	for _, text := range []string{"\ufeff" + crlf, utf16Text} {
		assert.True(t, f.checkBundle(text, f.first).OK)
	}
	for _, text := range []string{"", "text", `{"event": "x"}`, `{"agentaudit_proof": 2, "session": "mine"}`} {
		_, err := Check(strings.NewReader(text), nil)
		assert.ErrorIs(t, err, ErrNotBundle)
	}
}

// FuzzCheck checks that a valid bundle has only records that the collector wrote.
func FuzzCheck(f *testing.F) {
	// The seed includes its key, because each fuzzer process generates a different one.
	fx := newFixture(f)
	f.Add(fx.mustWriteBundle("mine"), fx.first.Signer.Public().String())
	f.Add(fx.mustWriteBundle(`OTHER"\`), fx.last.Signer.Public().String())
	f.Fuzz(func(t *testing.T, text, keyText string) {
		key, _ := signing.ParsePublicKey(keyText)
		v, err := Check(strings.NewReader(text), []signing.PublicKey{key})
		if err != nil {
			return
		}
		require.Equal(t, v.Failure == "", v.OK)
		if v.OK {
			require.Contains(t, []string{"mine", `OTHER"\`}, v.Session)
			require.Positive(t, v.Records)
			require.LessOrEqual(t, v.Records, int64(4))
		}
	})
}
