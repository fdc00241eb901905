package signing

import (
	"crypto/ed25519"
	"crypto/rand"
	"encoding/base64"
	"strings"

	"golang.org/x/mod/sumdb/note"
)

// A Signer is a collector's private key.
type Signer struct {
	public  PublicKey
	private ed25519.PrivateKey
	// Rotations are the signed notes that lead to this key, oldest first.
	Rotations []string
}

// Generate returns a new key for the named collector.
func Generate(collector string) (*Signer, error) {
	seed := make([]byte, ed25519.SeedSize)
	rand.Read(seed)
	return newSignerFromSeed(collector, seed)
}

func newSignerFromSeed(collector string, seed []byte) (*Signer, error) {
	if err := CheckName(collector); err != nil {
		return nil, err
	}
	private := ed25519.NewKeyFromSeed(seed)
	public := PublicKey{encodePublicKey(collector, private.Public().(ed25519.PublicKey)), collector}
	return &Signer{public: public, private: private}, nil
}

// decodeKeyBytes returns the key in a public or private key's text, without its algorithm byte.
func decodeKeyBytes(text string) []byte {
	parts := strings.SplitN(strings.TrimPrefix(text, privatePrefix), "+", 3)
	key, _ := base64.StdEncoding.DecodeString(parts[len(parts)-1])
	return key[min(1, len(key)):]
}

// Public returns the public key.
func (s *Signer) Public() PublicKey { return s.public }

// WithName returns the same secret as a key of the named collector.
func (s *Signer) WithName(collector string) (*Signer, error) {
	if collector == s.public.collector {
		return s, nil
	}
	return newSignerFromSeed(collector, s.private.Seed())
}

// Sign returns the signature of message, which must start with a line that no
// other kind of message starts with.
func (s *Signer) Sign(message []byte) []byte { return ed25519.Sign(s.private, message) }

// SignNote returns text as a signed note.
func (s *Signer) SignNote(text string) (string, error) { return signNote(text, s) }

func signNote(text string, keys ...*Signer) (string, error) {
	signers := make([]note.Signer, len(keys))
	for i, s := range keys {
		v, err := note.NewVerifier(s.public.text)
		if err != nil {
			return "", err
		}
		signers[i] = noteSigner{v, s}
	}
	signed, err := note.Sign(&note.Note{Text: text}, signers...)
	return string(signed), err
}

// A noteSigner takes its name and id from the verifier.
type noteSigner struct {
	note.Verifier
	signer *Signer
}

func (n noteSigner) Sign(message []byte) ([]byte, error) { return n.signer.Sign(message), nil }
