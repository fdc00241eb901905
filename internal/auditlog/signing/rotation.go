package signing

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

const (
	rotationTitle = "agentaudit key rotation"
	// maxRotations bounds the history that a key adds to each start record.
	maxRotations = 256
)

// A Rotation is the statement, signed by both keys, that New succeeds Old.
type Rotation struct {
	Old, New PublicKey
	// Time is when the rotation was requested. The collector applies it later.
	Time time.Time
}

// Rotate returns the key that succeeds s. Its last rotation is the new one.
func (s *Signer) Rotate(now time.Time) (*Signer, error) {
	next, err := Generate(s.public.collector)
	if err != nil {
		return nil, err
	}
	text := fmt.Sprintf("%s\n%s\n%s\n%s\n", rotationTitle, s.public, next.public, now.UTC().Format(time.RFC3339))
	signed, err := signNote(text, s, next)
	if err != nil {
		return nil, err
	}
	next.Rotations = append(slices.Clone(s.Rotations[max(0, len(s.Rotations)+1-maxRotations):]), signed)
	return next, nil
}

// OpenRotation parses a signed rotation and verifies both signatures. The caller decides whether the
// old key is trusted.
func OpenRotation(signed string) (r Rotation, err error) {
	lines := strings.SplitN(signed, "\n", 5)
	if len(lines) < 5 || lines[0] != rotationTitle {
		return r, errors.New("malformed key rotation")
	}
	if err := errors.Join(r.Old.UnmarshalText([]byte(lines[1])), r.New.UnmarshalText([]byte(lines[2])), r.Time.UnmarshalText([]byte(lines[3]))); err != nil {
		return Rotation{}, fmt.Errorf("malformed key rotation: %w", err)
	}
	if r.Old.collector != r.New.collector || r.Old == r.New {
		return Rotation{}, errors.New("a key rotation must be between two keys of one collector")
	}
	for _, key := range []PublicKey{r.Old, r.New} {
		if _, err := key.OpenNote(signed); err != nil {
			return Rotation{}, fmt.Errorf("key rotation: %w", err)
		}
	}
	return r, nil
}
