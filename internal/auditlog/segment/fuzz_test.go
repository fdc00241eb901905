package segment_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/auditlog/segment"
	"github.com/agentaudit/agentaudit/internal/auditlog/signing"
)

// signSegment returns a validly signed segment with an arbitrary header.
func signSegment(s *signing.Signer, header, body []byte) []byte {
	signature := s.Sign(slices.Concat([]byte("agentaudit segment header\n"), header))
	return slices.Concat(binary.LittleEndian.AppendUint32([]byte("\x5a\x2a\x4d\x18"), uint32(len(header)+len(signature))), header, signature, body)
}

// splitSegment returns the parts of a segment.
func splitSegment(t testing.TB, object []byte) (h *segment.Header, header, body, lines []byte) {
	h, lines, err := segment.Open(object, nil)
	require.NoError(t, err)
	return h, object[8 : h.Length-64], object[h.Length:], lines
}

func TestForwardCompatibility(t *testing.T) {
	c, object := newTwoSegmentChain()
	_, header, body, _ := splitSegment(t, object)
	extended := bytes.Replace(header, []byte(`"index":{`), []byte(`"witness":[1],"index":{"users":["a"],`), 1)
	require.NotEqual(t, header, extended)
	require.NoError(t, verifyObject(signSegment(c.Signer, extended, body)), "unknown members are ignored")
	laterVersion := bytes.Replace(header, []byte(`"version":1`), []byte(`"version":2`), 1)
	require.ErrorIs(t, verifyObject(signSegment(c.Signer, laterVersion, body)), segment.ErrVersion)
}

func FuzzSegment(f *testing.F) {
	c, first := newTwoSegmentChain()
	_, next := c.Seal()
	f.Add(first)
	f.Add(next)
	f.Fuzz(func(t *testing.T, object []byte) {
		if verifyObject(object) == nil {
			h, _, body, _ := splitSegment(t, object)
			require.EqualValues(t, sha256.Sum256(body), h.Body.SHA256)
		}
	})
}

// An attacker can generate a key, so validly signed input must also be handled safely.
func FuzzSignedSegment(f *testing.F) {
	c, _ := newTwoSegmentChain()
	_, object := c.Seal()
	h, header, _, lines := splitSegment(f, object)
	// BODY and KEY are placeholders for values that the fuzzer cannot guess.
	encodeBody := func(body []byte, size int) []byte {
		return fmt.Appendf(nil, `{"length":%d,"sha256":"%x","size":%d}`, len(body), sha256.Sum256(body), size)
	}
	require.Contains(f, string(header), string(encodeBody(object[h.Length:], len(lines))))
	header = bytes.Replace(header, encodeBody(object[h.Length:], len(lines)), []byte("BODY"), 1)
	f.Add(bytes.Replace(header, []byte(h.Key.String()), []byte("KEY"), 1), lines)
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest))
	require.NoError(f, err)

	f.Fuzz(func(t *testing.T, header, lines []byte) {
		body := encoder.EncodeAll(lines, nil)
		header = bytes.Replace(header, []byte("BODY"), encodeBody(body, len(lines)), 1)
		header = bytes.Replace(header, []byte(`"KEY"`), fmt.Appendf(nil, "%q", h.Key), 1)
		h, opened, err := segment.Open(signSegment(c.Signer, header, body), nil)
		if err != nil {
			return
		}
		if tree, err := h.BuildTree(opened); err == nil {
			last := opened[bytes.LastIndexByte(opened[:len(opened)-1], '\n')+1 : len(opened)-1]
			proof, err := tree.Prove(h.Checkpoint.Size - 1)
			require.NoError(t, err)
			_, err = h.Checkpoint.CheckInclusion(last, proof)
			require.NoError(t, err)
		}
	})
}

func FuzzParseName(f *testing.F) {
	f.Add("desk/20270102T120000.000Z-0123456789abcdef/00000000000000000003.jsonl.zst")
	f.Add("desk/20270102T120000.000Z-0123456789abcdef/00000000000000000003.0123456789abcdef0123456789abcdef.conflict")
	f.Fuzz(func(t *testing.T, key string) {
		if name, err := segment.ParseName(key); err == nil {
			require.Equal(t, key, name.String())
		}
	})
}
