package journal

import (
	"bytes"
	"encoding/binary"
	"encoding/json/v2"
	"hash/crc32"
	"time"

	"github.com/agentaudit/agentaudit/internal/auditlog/chain"
	"github.com/agentaudit/agentaudit/internal/auditlog/signing"
)

// A commit is one frame: magic, CRC-32C of the rest, batch number, length, lines. The lines of a
// batch's first frame start with its preamble. Slots are overwritten in place, because syncing
// allocated blocks avoids file system journaling. The batch number distinguishes a frame from an
// earlier batch's data.
const (
	frameMagic      = "\xffaaj" // No UTF-8 text has the first byte.
	crcOffset       = len(frameMagic)
	numberOffset    = crcOffset + 4
	lengthOffset    = numberOffset + 8
	frameHeaderSize = lengthOffset + 8

	// preallocSize is how far ahead a slot is filled with zeros.
	preallocSize = 256 << 10
)

var (
	slotNames  = [...]string{"slot-a", "slot-b"}
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

// A preamble holds the chain state at the start of a batch.
type preamble struct {
	chain.ID
	Start  chain.State `json:"start"`
	Opened time.Time   `json:"opened"`
	// Previous is the committed length of the preceding batch. A failed commit can have left a valid frame
	// after it.
	Previous int64 `json:"previous"`
}

// A slot is a file that holds one batch at a time.
type slot struct {
	file file
	// allocated is the number of bytes of the file that were ever written.
	allocated int64

	number uint64
	preamble
	signer *signing.Signer
	// length is how much of the batch is committed.
	length int64
	// lines are those of its frames, kept so that sealing need not read them back.
	lines []byte
	// end is the chain's state after lines.
	end chain.State
}

// reserveLines returns the slot's lines with capacity for size more bytes. A batch that gets
// large is likely to reach limit.
func (s *slot) reserveLines(size int, limit int64) []byte {
	if size += len(s.lines); size > cap(s.lines) && size > preallocSize {
		s.lines = append(make([]byte, 0, max(size, int(limit+limit/4))), s.lines...)
	}
	return s.lines
}

// append writes and syncs lines as one frame. After an error the next frame overwrites it, which also
// marks the pages of a failed sync dirty again.
func (s *slot) append(lines []byte) error {
	header := append([]byte(frameMagic), make([]byte, frameHeaderSize-crcOffset)...)
	if s.length == 0 {
		text, err := json.Marshal(s.preamble)
		if err != nil {
			return err
		}
		header = append(append(header, text...), '\n')
	}
	size := len(header) + len(lines)
	binary.BigEndian.PutUint64(header[numberOffset:], s.number)
	binary.BigEndian.PutUint64(header[lengthOffset:], uint64(size-frameHeaderSize))
	binary.BigEndian.PutUint32(header[crcOffset:], crc32.Update(crc32.Checksum(header[numberOffset:], castagnoli), castagnoli, lines))
	parts, isSmall := [][]byte{header, lines}, size < preallocSize/4
	if isSmall {
		parts = [][]byte{append(header, lines...)} // A copy is then cheaper than a second call.
	}
	end := s.length
	for _, part := range parts {
		if _, err := s.file.WriteAt(part, end); err != nil {
			return err
		}
		end += int64(len(part))
	}
	if !isSmall {
		s.allocated = max(s.allocated, end) // Preallocation does not benefit large frames.
	} else if end > s.allocated {
		// Preallocation is an optimization, so its errors are ignored.
		n, _ := s.file.WriteAt(make([]byte, preallocSize), end)
		s.allocated = end + int64(n)
	}
	if err := s.file.Sync(); err != nil {
		return err
	}
	s.length = end
	return nil
}

// readFrame returns the frame at the start of data, if it is complete and valid.
func readFrame(data []byte) (number uint64, lines []byte, ok bool) {
	if len(data) < frameHeaderSize || string(data[:crcOffset]) != frameMagic {
		return 0, nil, false
	}
	length := binary.BigEndian.Uint64(data[lengthOffset:])
	if length > uint64(len(data)-frameHeaderSize) {
		return 0, nil, false
	}
	data = data[:frameHeaderSize+int(length)]
	ok = crc32.Checksum(data[numberOffset:], castagnoli) == binary.BigEndian.Uint32(data[crcOffset:])
	return binary.BigEndian.Uint64(data[numberOffset:]), data[frameHeaderSize:], ok
}

// A batch is the content of a slot's valid frames.
type batch struct {
	number uint64
	preamble
	lines []byte
	// length is where the frames end in the slot. It is 0 if there is no batch.
	length int64
}

// readBatch returns the batch at the start of a slot's data.
func readBatch(data []byte) (b batch) {
	for {
		number, frameLines, ok := readFrame(data[b.length:])
		if !ok || (b.length > 0 && number != b.number) {
			return b
		}
		size := int64(frameHeaderSize + len(frameLines))
		if b.length == 0 {
			var text []byte
			text, frameLines, _ = bytes.Cut(frameLines, []byte("\n"))
			if len(frameLines) == 0 || json.Unmarshal(text, &b.preamble) != nil || b.Validate() != nil || b.Start.Validate() != nil {
				return batch{}
			}
		}
		b.number, b.lines, b.length = number, append(b.lines, frameLines...), b.length+size
	}
}

// findMaxBatchNumber returns the highest batch number of a valid frame anywhere in data.
func findMaxBatchNumber(data []byte) (highest uint64) {
	for {
		offset := bytes.Index(data, []byte(frameMagic))
		if offset < 0 {
			return highest
		}
		if number, _, ok := readFrame(data[offset:]); ok {
			highest = max(highest, number)
		}
		data = data[offset+1:]
	}
}
