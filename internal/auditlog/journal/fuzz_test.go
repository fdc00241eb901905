package journal

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/auditlog/segment"
)

// repairChecksums recomputes each frame's checksum, so that fuzzed frames are parsed.
func repairChecksums(slot []byte) {
	for len(slot) >= frameHeaderSize {
		length := binary.BigEndian.Uint64(slot[lengthOffset:])
		if length > uint64(len(slot)-frameHeaderSize) {
			return
		}
		end := frameHeaderSize + int(length)
		binary.BigEndian.PutUint32(slot[crcOffset:], crc32.Checksum(slot[numberOffset:end], castagnoli))
		slot = slot[end:]
	}
}

// For any file content, a journal opens, commits a record and stores only valid segments. With
// repaired checksums, which no disk fault produces, it must only not panic or hang.
func FuzzRecovery(f *testing.F) {
	dir := newKeys(f)
	fx := newFixture(f, dir, 0)
	p := fx.start(nil)
	require.NoError(f, p.send(3))
	p.stop()
	p = fx.start(newStoreOutage())
	require.NoError(f, p.send(5))
	waitForCondition(f, func() bool { return fx.memDisk.clone().names[formatFileName(4, sealedSuffix)] != nil })
	p.crash()
	names := []string{slotNames[0], slotNames[1], lastName, formatFileName(4, sealedSuffix)}
	seed := func(i int) []byte { return fx.memDisk.names[names[i]].cached }
	a, b := bytes.TrimRight(seed(0), "\x00"), bytes.TrimRight(seed(1), "\x00")
	for _, repaired := range []bool{false, true} {
		f.Add(a, b, seed(2), seed(3), repaired)
		f.Add(a, a, seed(3), seed(2), repaired)
		f.Add(a[:len(a)/2], b[100:], []byte{}, seed(3)[:200], repaired)
		f.Add([]byte{}, []byte{}, append([]byte{0x7f}, seed(2)[1:]...), seed(3), repaired)
		f.Add([]byte{}, []byte{}, append(bytes.Repeat([]byte{0xff}, 8), seed(2)[8:]...), []byte{}, repaired)
	}

	f.Fuzz(func(t *testing.T, a, b, last, sealed []byte, repaired bool) {
		fx := newFixture(t, dir, 0)
		for i, data := range [][]byte{a, b, last, sealed} {
			if data = bytes.Clone(data); repaired && i < len(slotNames) {
				repairChecksums(data)
			}
			fx.memDisk.put(names[i], data)
		}
		fx.memDisk.put(fx.getWatermarkName(), a[:min(len(a), watermarkSize)])
		p := fx.start(func(int, string) error { return nil })
		err := p.send(1)
		if p.Journal != nil {
			p.Flush(t.Context())
		}
		if p.stop(); repaired {
			return
		}
		require.NotNil(t, p.Journal)
		require.NoError(t, err)
		var newest []byte
		for _, object := range fx.stored {
			h, lines, err := segment.Open(object, nil)
			require.NoError(t, err)
			require.NoError(t, h.Check(lines, nil))
			newest = lines
		}
		require.Contains(t, string(newest), `"collector.stop"`)
	})
}
