package chain

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/agentaudit/agentaudit/internal/auditlog/signing"
)

const originPrefix = "agentaudit/"

// A Checkpoint commits to a chain's first Size records. Signed, it is a note in
// the form of c2sp.org/tlog-checkpoint.
type Checkpoint struct {
	ID
	Size int64
	Root tlog.Hash
}

// Checkpoint returns the checkpoint of chain id in state s.
func (s State) Checkpoint(id ID) Checkpoint { return Checkpoint{id, s.Size, s.Root()} }

func (c Checkpoint) encodeText() string {
	return fmt.Sprintf("%s%s\n%d\n%s\n", originPrefix, c.ID, c.Size, c.Root)
}

// Sign returns c as a signed note.
func (c Checkpoint) Sign(s *signing.Signer) (string, error) { return s.SignNote(c.encodeText()) }

// OpenCheckpoint parses a checkpoint and verifies that key signed it.
func OpenCheckpoint(signed string, key signing.PublicKey) (Checkpoint, error) {
	c, err := ParseCheckpoint(signed)
	if err != nil {
		return Checkpoint{}, err
	}
	if _, err := key.OpenNote(signed); err != nil {
		return Checkpoint{}, fmt.Errorf("checkpoint of %s: %w", c.ID, err)
	}
	if c.Collector != key.Collector() {
		return Checkpoint{}, fmt.Errorf("checkpoint of %s: signed by another collector, %s", c.ID, key.Collector())
	}
	return c, nil
}

// ParseCheckpoint parses a signed checkpoint without checking its signature.
func ParseCheckpoint(signed string) (c Checkpoint, err error) {
	errMalformed := errors.New("malformed checkpoint")
	lines := strings.SplitN(signed, "\n", 4)
	if len(lines) < 4 {
		return c, errMalformed
	}
	c.Collector, c.Chain, _ = strings.Cut(strings.TrimPrefix(lines[0], originPrefix), "/")
	c.Size, _ = strconv.ParseInt(lines[1], 10, 64)
	c.Root, _ = tlog.ParseHash(lines[2])
	// Re-encoding detects any field that failed to parse.
	if c.Size < 1 || c.Size > MaxSize || c.Validate() != nil || !strings.HasPrefix(signed, c.encodeText()) {
		return Checkpoint{}, errMalformed
	}
	return c, nil
}
