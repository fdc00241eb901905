// Package segment seals a range of a chain's records into one object, and verifies it.
//
// An object is two zstd frames. The first is skippable and holds the header: JSON,
// then an Ed25519 signature. The second holds the lines. The header has the second
// frame's digest, so the signature covers every byte. docs/format.md is the
// specification.
package segment

import (
	"crypto/ed25519"
	"encoding/binary"
	"encoding/json/v2"
	"errors"
	"fmt"
	"slices"

	"github.com/agentaudit/agentaudit/internal/auditlog/chain"
	"github.com/agentaudit/agentaudit/internal/auditlog/signing"
)

const (
	// Version is the format's version. Members are added without incrementing it.
	Version = 1
	// EventName marks a log record whose body is a sealed segment's bytes.
	EventName = "agentaudit.segment"

	// MaxHeader bounds a header, in bytes.
	MaxHeader = 1 << 20
	// MaxLines bounds the decompressed lines.
	MaxLines = 64 << 20
	// MaxObject bounds a complete object.
	MaxObject = MaxLines + 2*MaxHeader
	// Prefix is the size of an initial read that contains most headers.
	Prefix = 8 << 10

	magic      = "\x5a\x2a\x4d\x18"
	frameStart = len(magic) + 4
	// signaturePrefix separates header signatures from other signed messages.
	signaturePrefix = "agentaudit segment header\n"
)

// ErrVersion means that a segment has a format version that this release cannot verify.
var ErrVersion = errors.New("written in a later format: upgrade agentaudit")

// A Header describes a segment, and allows it to be verified independently.
type Header struct {
	Version int `json:"version"`
	chain.ID
	// Key signed the segment. The caller must check that it is trusted.
	Key signing.PublicKey `json:"key"`
	// Start is the chain's state before the first record.
	Start chain.State `json:"start"`
	// Last is the hash of the last record.
	Last chain.Hash `json:"last"`
	// Note is the signed checkpoint of the chain after the last record.
	Note  string `json:"checkpoint"`
	Index Index  `json:"index"`
	Body  Body   `json:"body"`

	// Checkpoint is parsed from Note.
	Checkpoint chain.Checkpoint `json:"-"`
	// Length is the number of bytes before the body.
	Length int `json:"-"`
}

// Body describes the compressed frame.
type Body struct {
	Length int        `json:"length"`
	SHA256 chain.Hash `json:"sha256"`
	// Size is the number of bytes that it decompresses to.
	Size int `json:"size"`
}

// Name returns the segment's canonical name.
func (h *Header) Name() Name { return Name{ID: h.ID, First: h.Start.Size} }

// Count returns the number of records in the segment.
func (h *Header) Count() int64 { return h.Checkpoint.Size - h.Start.Size }

// Follows reports whether h continues the chain exactly where previous ends.
func (h *Header) Follows(previous *Header) bool {
	return h.Start.Last == previous.Last && h.Start.Checkpoint(h.ID) == previous.Checkpoint
}

// HeaderLength returns how many of an object's bytes ParseHeader needs, given
// at least the first eight.
func HeaderLength(prefix []byte) (int, error) {
	if len(prefix) < frameStart || string(prefix[:len(magic)]) != magic {
		return 0, errors.New("it does not start with a segment header")
	}
	size := binary.LittleEndian.Uint32(prefix[len(magic):])
	if size <= ed25519.SignatureSize || size > MaxHeader {
		return 0, fmt.Errorf("its header has the impossible length %d", size)
	}
	return frameStart + int(size), nil
}

// ParseHeader reads the header from an object or the start of one, and checks that
// the key named in it has signed it.
func ParseHeader(prefix []byte) (*Header, error) {
	length, err := HeaderLength(prefix)
	if err != nil {
		return nil, err
	}
	if len(prefix) < length {
		return nil, errors.New("it is cut short inside its header")
	}
	text, sig := prefix[frameStart:length-ed25519.SignatureSize], prefix[length-ed25519.SignatureSize:length]

	// Only these two members keep their meaning in every version.
	var signed struct {
		Version int               `json:"version"`
		Key     signing.PublicKey `json:"key"`
	}
	if json.Unmarshal(text, &signed) != nil {
		return nil, errors.New("its header is malformed")
	}
	if !signed.Key.Verify(slices.Concat([]byte(signaturePrefix), text), sig) {
		return nil, errors.New("its header does not match its signature")
	}
	if signed.Version > Version {
		return nil, fmt.Errorf("version %d: %w", signed.Version, ErrVersion)
	}
	h := &Header{Length: length}
	if err = json.Unmarshal(text, h); err == nil {
		err = h.validate()
	}
	if err != nil {
		return nil, fmt.Errorf("its header is malformed: %w", err)
	}
	return h, nil
}

func (h *Header) validate() (err error) {
	// The header's signature covers the note. Check verifies the note's signature.
	if h.Checkpoint, err = chain.ParseCheckpoint(h.Note); err != nil {
		return err
	}
	switch {
	case h.Version != Version:
		return fmt.Errorf("there is no version %d", h.Version)
	case h.Checkpoint.ID != h.ID || h.Key.Collector() != h.Collector:
		return errors.New("its chain, checkpoint and key do not belong together")
	case h.Body.Size < 1 || h.Body.Size > MaxLines || h.Body.Length < 1 || h.Body.Length > MaxObject-h.Length:
		return fmt.Errorf("its body is empty or over the limit of %d bytes", MaxLines)
	case h.Count() < 1 || h.Count() > int64(h.Body.Size):
		return errors.New("its checkpoint does not fit its records")
	case !slices.IsSorted(h.Index.Sessions):
		return errors.New("its sessions are out of order")
	}
	return h.Start.Validate()
}

// marshal returns the skippable frame.
func (h *Header) marshal(s *signing.Signer) ([]byte, error) {
	text, err := json.Marshal(h, json.Deterministic(true))
	if err != nil {
		return nil, err
	}
	frame := binary.LittleEndian.AppendUint32([]byte(magic), uint32(len(text)+ed25519.SignatureSize))
	return slices.Concat(frame, text, s.Sign(slices.Concat([]byte(signaturePrefix), text))), nil
}
