package segment_test

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/auditlog/chain"
	"github.com/agentaudit/agentaudit/internal/auditlog/segment"
	"github.com/agentaudit/agentaudit/internal/auditlog/segment/segmenttest"
)

var testTime = time.Date(2027, 1, 2, 12, 0, 0, 0, time.UTC)

func addCall(c *segmenttest.Chain, session string) {
	c.AddJSON(fmt.Sprintf(`{"event": "agent.before_tool_use", "occurred": "2027-01-02T11:00:00Z",
		"what": {"tool_name": "Bash", "tool_use_id": %q}, "where": {"session_id": %q}}`, rand.Text(), session))
	c.Now = c.Now.Add(time.Second)
}

// newTwoSegmentChain returns a chain with three records sealed and three unsealed.
func newTwoSegmentChain() (c *segmenttest.Chain, first []byte) {
	c = segmenttest.New("desk", testTime)
	addCall(c, "a")
	addCall(c, "a")
	_, first = c.Seal()
	for _, session := range []string{"c", `b"é`, "c"} {
		addCall(c, session)
	}
	return c, first
}

func verifyObject(object []byte) error {
	h, lines, err := segment.Open(object, nil)
	if err != nil {
		return err
	}
	return h.Check(lines, nil)
}

func TestSealRoundTrip(t *testing.T) {
	c, first := newTwoSegmentChain()
	expected := slices.Clone(c.Lines)
	key, object := c.Seal()

	h, lines, err := segment.Open(object, nil)
	require.NoError(t, err)
	require.NoError(t, h.Check(lines, nil))
	require.Equal(t, expected, lines)
	require.Equal(t, key, h.Name().String())
	require.Equal(t, c.Signer.Public(), h.Key)
	require.Equal(t, segment.Index{
		When:     segment.TimeRange{Min: testTime.Add(2 * time.Second), Max: testTime.Add(4 * time.Second)},
		Occurred: segment.TimeRange{Min: testTime.Add(-time.Hour), Max: testTime.Add(-time.Hour)},
		Sessions: []string{`b"é`, "c"},
		Events:   map[string]int64{"agent.before_tool_use": 3},
	}, h.Index)

	previous, err := segment.Parse(first)
	require.NoError(t, err)
	require.True(t, h.Follows(previous))
	require.False(t, previous.Follows(h))

	fromPrefix, err := segment.ParseHeader(object[:h.Length])
	require.NoError(t, err)
	require.Equal(t, h, fromPrefix)
}

func TestChangingAnyByteFails(t *testing.T) {
	c, _ := newTwoSegmentChain()
	_, object := c.Seal()
	for i := range object {
		for _, mask := range []byte{0x01, 0x20, 0xff} {
			object[i] ^= mask
			require.Error(t, verifyObject(object), "byte %d xor %#x", i, mask)
			object[i] ^= mask
		}
		require.Error(t, verifyObject(object[:i]), "truncated at %d", i)
	}
	require.Error(t, verifyObject(append(slices.Clone(object), 0)))
	require.NoError(t, verifyObject(object))
}

func TestRecordErrorHasFirstInvalidSeq(t *testing.T) {
	for name, forge := range map[string]func(l [][]byte) [][]byte{
		"edited": func(l [][]byte) [][]byte {
			return [][]byte{l[0], bytes.Replace(l[1], []byte("Bash"), []byte("Read it"), 1), l[2]}
		},
		"removed":   func(l [][]byte) [][]byte { return [][]byte{l[0], l[2]} },
		"reordered": func(l [][]byte) [][]byte { return [][]byte{l[0], l[2], l[1]} },
		"repeated":  func(l [][]byte) [][]byte { return [][]byte{l[0], l[0], l[1], l[2]} },
	} {
		t.Run(name, func(t *testing.T) {
			c, _ := newTwoSegmentChain()
			forged := bytes.Join(forge(slices.Collect(bytes.Lines(c.Lines))), nil)
			start := c.Sealed.Clone()
			_, object := c.Seal()
			h, err := segment.Parse(object)
			require.NoError(t, err)

			withoutKey := zstd.EncodeTo(object[:h.Length], forged)
			end, err := start.AfterLines(forged)
			require.NoError(t, err)
			withKey, err := segment.Batch{ID: c.ID, Start: start, End: end, Lines: forged}.Seal(c.Signer)
			require.NoError(t, err)
			for _, object := range [][]byte{withoutKey, withKey} {
				var recordErr *segment.RecordError
				require.ErrorAs(t, verifyObject(object), &recordErr)
				require.EqualValues(t, 4, recordErr.Seq)
			}
		})
	}
}

func TestIndexOmitsOversizedSessionList(t *testing.T) {
	c := segmenttest.New("desk", testTime)
	_, withoutSessions := c.Seal()
	for i := range 700 {
		addCall(c, fmt.Sprintf("%0100d", i))
	}
	_, withManySessions := c.Seal()
	for object, expected := range map[string]bool{string(withoutSessions): false, string(withManySessions): true} {
		require.NoError(t, verifyObject([]byte(object)))
		h, err := segment.Parse([]byte(object))
		require.NoError(t, err)
		require.Equal(t, expected, h.Index.MayContainSession("other"))
	}
}

func TestSealAllKeepsSegmentsWithinTheLimit(t *testing.T) {
	const limit = 4000
	c := segmenttest.New("desk", testTime)
	for i := range 200 {
		if addCall(c, "a"); i%100 == 99 {
			var incompressible strings.Builder
			for range 400 {
				incompressible.WriteString(rand.Text())
			}
			c.AddJSON(`{"event": "agent.other", "what": {"payload": "` + incompressible.String() + `"}}`)
		}
	}
	objects, err := segment.Batch{ID: c.ID, Start: c.Sealed, End: c.State, Lines: c.Lines}.SealAll(c.Signer, limit)
	require.NoError(t, err)
	var all []byte
	var previous *segment.Header
	for _, object := range objects {
		h, lines, err := segment.Open(object, nil)
		require.NoError(t, err)
		require.NoError(t, h.Check(lines, nil))
		require.True(t, len(object) <= limit || h.Count() == 1)
		require.True(t, previous == nil || h.Follows(previous))
		all, previous = append(all, lines...), h
	}
	require.Equal(t, c.Lines, all)
	require.Equal(t, c.State.Checkpoint(c.ID), previous.Checkpoint)
}

func TestParseName(t *testing.T) {
	name := segment.Name{ID: chain.NewID("desk", testTime), First: 41}
	for _, expected := range []segment.Name{name, name.ConflictName([]byte("other bytes"))} {
		actual, err := segment.ParseName(expected.String())
		require.NoError(t, err)
		require.Equal(t, expected, actual)
	}
	for _, key := range []string{
		"", "x/" + name.String(), name.String() + "\n", strings.Replace(name.String(), "desk", "..", 1),
		strings.Replace(name.String(), "202701", "202713", 1), name.ID.String() + "/99999999999999999999.jsonl.zst",
	} {
		_, err := segment.ParseName(key)
		require.Error(t, err, key)
	}
}
