// Package signing manages a collector's signing key and reads trusted-keys files.
//
// Keys are Ed25519 keys in the form of c2sp.org/signed-note. A key's name is its
// collector's name, so a public key identifies the collector that it may sign for.
package signing

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"golang.org/x/mod/sumdb/note"
)

// Lower case only, because names that differ in case collide on some file systems.
var namePattern = regexp.MustCompile(`^[a-z0-9]([a-z0-9._-]{0,98}[a-z0-9])?$`)

// CheckName returns an error unless name is a valid collector name.
func CheckName(name string) error {
	if !namePattern.MatchString(name) {
		return fmt.Errorf("%.120q is not a collector's name: use up to 100 of a-z and 0-9, with . _ - between them", name)
	}
	return nil
}

// A PublicKey is a public key with its collector's name. It is comparable.
type PublicKey struct{ text, collector string }

// ParsePublicKey parses COLLECTOR+ID+KEY.
func ParsePublicKey(text string) (PublicKey, error) {
	if strings.HasPrefix(text, privatePrefix) {
		return PublicKey{}, errors.New("this is a private key, which must stay with its collector: `agentaudit keys` prints the public one")
	}
	v, err := note.NewVerifier(text)
	if err != nil {
		return PublicKey{}, errors.New("not a public key: expected COLLECTOR+ID+KEY, as `agentaudit keys` prints it")
	}
	if err := CheckName(v.Name()); err != nil {
		return PublicKey{}, err
	}
	// Require the canonical encoding, so that equal keys compare equal.
	if canonical := encodePublicKey(v.Name(), decodeKeyBytes(text)); canonical != text {
		return PublicKey{}, fmt.Errorf("the public key must have the canonical encoding %s", canonical)
	}
	return PublicKey{text, v.Name()}, nil
}

func encodePublicKey(collector string, key ed25519.PublicKey) string {
	text, _ := note.NewEd25519VerifierKey(collector, key) // It fails only on a key of another size.
	return text
}

// String returns the key as a line of a trusted-keys file.
func (p PublicKey) String() string { return p.text }

// Collector returns the name of the collector that the key signs for.
func (p PublicKey) Collector() string { return p.collector }

// MarshalText implements encoding.TextMarshaler.
func (p PublicKey) MarshalText() ([]byte, error) { return []byte(p.text), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *PublicKey) UnmarshalText(text []byte) (err error) {
	*p, err = ParsePublicKey(string(text))
	return err
}

// Verify reports whether sig is the key's signature of message.
func (p PublicKey) Verify(message, sig []byte) bool {
	v, err := note.NewVerifier(p.text)
	return err == nil && v.Verify(message, sig)
}

// OpenNote returns the text of a note that the key has signed.
func (p PublicKey) OpenNote(signed string) (string, error) {
	v, err := note.NewVerifier(p.text)
	if err != nil {
		return "", errors.New("no key to check the signature with")
	}
	n, err := note.Open([]byte(signed), note.VerifierList(v))
	if err != nil {
		return "", fmt.Errorf("no valid signature by %s", p)
	}
	return n.Text, nil
}
