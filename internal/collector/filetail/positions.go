package filetail

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/agentaudit/agentaudit/internal/platform/atomicfile"
)

// sampleSize is how much of a text's start, and of what precedes an offset, is compared.
const sampleSize = 4 << 10

// A position is how much of one text is committed. Rotation can move a text to
// another file. Logs hold cookies and prompts, so only hashes of it are saved.
type position struct {
	// FileID is that of the file which last held the text.
	FileID string `json:"file_id"`
	// TextID is part of each input's id.
	TextID string `json:"text_id"`
	// Offset counts decompressed bytes.
	Offset   int64  `json:"offset"`
	HeadSize int    `json:"head_size"`
	HeadSum  []byte `json:"head_sha256"`
	// TailSum is the hash of up to sampleSize bytes before Offset.
	TailSum []byte `json:"tail_sha256,omitempty"`
	// InLongLine is set if Offset is inside a line that exceeds maxChunk.
	InLongLine bool `json:"in_long_line,omitzero"`
	// GzipSize is the size at which a gzip file was read to its end.
	GzipSize int64 `json:"gzip_size,omitzero"`
	// State is the older encoding of the other fields. It is only read.
	State []byte `json:"state,omitempty"`

	// statePath is the path in State, which has no FileID.
	statePath string
	// head is the text's start, if it was read since the collector started.
	head []byte
	// orphaned is when the text left its file. It was then overwritten if truncated
	// is set, and otherwise lastPath stopped leading to it.
	orphaned  time.Time
	truncated bool
	lastPath  string
	// unlinked is set if that file was deleted, and expired once orphanTTL has passed.
	unlinked, expired bool
}

func hashBytes(data []byte) []byte {
	sum := sha256.Sum256(data)
	return sum[:]
}

func (p *position) setHead(head []byte) {
	p.head, p.HeadSize, p.HeadSum = head, len(head), hashBytes(head)
}

func (p *position) matchesHead(head []byte) bool {
	return len(head) >= p.HeadSize && (p.HeadSize == 0 || bytes.Equal(hashBytes(head[:p.HeadSize]), p.HeadSum))
}

// overlapsHead is matchesHead that also accepts a shorter copy of the text.
func (p *position) overlapsHead(head []byte) bool {
	return p.HeadSize > 0 && (p.matchesHead(head) || bytes.HasPrefix(p.head, head))
}

// A positionFile saves one tail's positions.
type positionFile struct {
	path  string
	saved []byte
}

// load also reports whether this is the first start.
func (f *positionFile) load() (positions []*position, first bool, err error) {
	if f.saved, err = os.ReadFile(f.path); errors.Is(err, fs.ErrNotExist) {
		return nil, true, nil
	} else if err != nil {
		return nil, false, err
	}
	err = json.Unmarshal(f.saved, &positions)
	for _, p := range positions {
		if p == nil || p.Offset < 0 || p.HeadSize < 0 {
			err = errors.New("a position is null or negative")
		} else if p.State != nil {
			err = cmp.Or(err, p.decodeState())
		}
	}
	if err != nil {
		return nil, false, fmt.Errorf("%s is damaged (%w): delete it to read the files again from their start", f.path, err)
	}
	return positions, false, nil
}

func (f *positionFile) save(positions []*position) error {
	slices.SortFunc(positions, func(a, b *position) int {
		return cmp.Or(cmp.Compare(a.FileID, b.FileID), cmp.Compare(a.TextID, b.TextID))
	})
	text, err := json.Marshal(positions)
	if err != nil || bytes.Equal(text, f.saved) {
		return err
	}
	if err = atomicfile.Replace(f.path, text); err == nil {
		f.saved = text
	}
	return err
}

// decodeState reads State, which is a checkpoint of the Collector's stock file reader.
func (p *position) decodeState() error {
	const fieldOffset, fieldAttributes, fieldCompression = 2, 4, 8
	var attributes struct {
		TextID string `json:"agentaudit.file"`
		Path   string `json:"log.file.path"`
		Cursor string `json:"agentaudit.cursor"`
	}
	var offset uint64
	compressed := false
	for rest := p.State; len(rest) > 0; {
		number, _, size := protowire.ConsumeField(rest)
		if size < 0 {
			return protowire.ParseError(size)
		}
		encoded := rest[protowire.SizeTag(number):size]
		content, _ := protowire.ConsumeBytes(encoded)
		switch rest = rest[size:]; number {
		case fieldOffset:
			offset, _ = protowire.ConsumeVarint(encoded)
		case fieldAttributes:
			if err := json.Unmarshal(content, &attributes); err != nil {
				return err
			}
		case fieldCompression:
			compressed = len(content) > 0
		}
	}
	var start, end, shift, longLineOffset int64
	_, _ = fmt.Sscan(attributes.Cursor, &start, &end, &shift, &longLineOffset) // A file that was never read has none.
	p.State, p.TextID, p.Offset = nil, cmp.Or(attributes.TextID, hex.EncodeToString(p.HeadSum)), int64(offset)
	p.statePath = attributes.Path
	if compressed {
		p.Offset, p.GzipSize = end+shift, int64(offset)
	}
	if p.Offset < 0 {
		return fmt.Errorf("the offset is %d", p.Offset)
	}
	p.InLongLine = longLineOffset > 0 && longLineOffset == p.Offset
	return nil
}
