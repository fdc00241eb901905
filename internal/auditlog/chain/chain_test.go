package chain

import (
	"crypto/sha256"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/agentaudit/agentaudit/internal/auditlog/signing"
)

var testTime = time.Date(2027, 1, 2, 12, 0, 0, 0, time.UTC)

// newEntry builds an entry from text, in which | marks the offsets of prev, seq and when.
func newEntry(text string) Entry {
	p := strings.Split(text, "|")
	return Entry{[]byte(strings.Join(p, "")), len(p[0]), len(p[0] + p[1]), len(p[0] + p[1] + p[2])}
}

const entryTemplate = `{"attributes": {}, "event": "e", "occurred": "2027-01-02T11:00:00.000000000Z", ||"what": {}, |"where": {"session_id": "s"}, "who": {}}`

func TestCheckLineSkipsUnknownAndNestedMembers(t *testing.T) {
	for _, text := range []string{
		entryTemplate,
		strings.Replace(entryTemplate, "||", `"origin": "later", |"quality": 1, |`, 1),
		strings.Replace(entryTemplate, `"what": {}`, `"what": {"a": 1, "event": "x", "prev": "x", "seq": 9, "session_id": "x", "when": "x", "who": {}}`, 1),
		strings.Replace(entryTemplate, `"attributes": {}`, `"attributes": {"a": ", \"prev\": \"", "event": "x", "occurred": "x"}`, 1),
	} {
		require.NoError(t, newEntry(text).Validate())
		var s State
		line := s.Link(nil, newEntry(text), AppendTime(nil, testTime))
		l, err := CheckLine(line[:len(line)-1])
		require.NoError(t, err)
		require.Equal(t, Line{
			Hash: s.Last, Event: []byte("e"), Session: []byte("s"),
			When: []byte("2027-01-02T12:00:00.000000000Z"), Occurred: []byte("2027-01-02T11:00:00.000000000Z"),
		}, l)
	}
}

func TestValidateRejectsAmbiguousEntry(t *testing.T) {
	for _, replacement := range [][2]string{
		{`"event": "e"`, `"event": ""`},
		{`"attributes": {}`, `"attributes": {"a": 1, "prev": "x"}`},
		{`"event": "e"`, `"event": "e", "id": {"a": 1, "occurred": "x"}`},
		{"||", `|"redacted": {"a": 1, "seq": 1}, |`},
		{`"who": {}`, `"who": {"a": 1, "when": "x"}`},
		{`"what": {}`, "\"what\": {\n}"},
	} {
		require.Error(t, newEntry(strings.Replace(entryTemplate, replacement[0], replacement[1], 1)).Validate(), replacement[1])
	}
}

func TestRootMatchesTlog(t *testing.T) {
	var s State
	reference := nodes{}
	for n := range int64(70) {
		record := sha256.Sum256([]byte{byte(n)})
		hashes, err := tlog.StoredHashes(n, record[:], reference)
		require.NoError(t, err)
		for _, hash := range hashes {
			reference[int64(len(reference))] = hash
		}
		expected, err := tlog.TreeHash(n+1, reference)
		require.NoError(t, err)
		s.AddHash(record)
		require.Equal(t, expected, s.Root())
		require.NoError(t, s.Validate())
	}
}

func FuzzScan(f *testing.F) {
	line := new(State).Link(nil, newEntry(entryTemplate), AppendTime(nil, testTime))
	f.Add(line[:len(line)-1])
	f.Fuzz(func(t *testing.T, text []byte) {
		if l, err := ScanLine(text); err == nil {
			require.True(t, strings.HasSuffix(string(text), l.Hash.String()+`"}`))
			require.Contains(t, string(text), prevKey+l.Prev.String())
		}
	})
}

func FuzzParseCheckpoint(f *testing.F) {
	signer, err := signing.Generate("desk")
	require.NoError(f, err)
	var s State
	s.AddHash(Hash{})
	signed, err := s.Checkpoint(NewID("desk", testTime)).Sign(signer)
	require.NoError(f, err)
	f.Add(signed)
	f.Fuzz(func(t *testing.T, signed string) {
		if c, err := ParseCheckpoint(signed); err == nil {
			resigned, err := c.Sign(signer)
			require.NoError(t, err)
			require.Equal(t, strings.SplitN(signed, "\n", 4)[:3], strings.SplitN(resigned, "\n", 4)[:3])
		}
	})
}
