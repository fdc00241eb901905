package signing

import (
	"crypto/ed25519"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/agentaudit/agentaudit/internal/platform/atomicfile"
	"github.com/agentaudit/agentaudit/internal/platform/textfile"
)

// Files in the keys directory. Each has a private key on its first line, followed by one
// base64-encoded rotation per line.
const (
	FileName = "signing.key"
	// pendingFileName is the file of the key that a requested rotation will activate.
	pendingFileName = "signing.next"

	privatePrefix = "PRIVATE+KEY+"
)

// Load returns the signing key in dir. If there is none, the error is fs.ErrNotExist.
func Load(dir string) (*Signer, error) { return readKeyFile(filepath.Join(dir, FileName)) }

// Open returns the signing key in dir, creating it if necessary. If collector is
// empty, a new key is named after the host and any existing name is accepted.
func Open(dir, collector string) (*Signer, error) {
	s, err := Load(dir)
	if errors.Is(err, fs.ErrNotExist) {
		s, err = createKeyFile(dir, collector)
	}
	if err != nil {
		return nil, err
	}
	if collector != "" && collector != s.public.collector {
		return nil, fmt.Errorf("the signing key in %s belongs to collector %s, not %s: keep that name, or move the key away to start as a new collector",
			dir, s.public.collector, collector)
	}
	return s, nil
}

func createKeyFile(dir, collector string) (*Signer, error) {
	if collector == "" {
		collector = generateCollectorName()
	}
	s, err := Generate(collector)
	if err != nil {
		return nil, err
	}
	// If another process created the file concurrently, its key is used.
	if err := atomicfile.Create(filepath.Join(dir, FileName), s.encodeKeyFile()); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, fmt.Errorf("cannot create the signing key: %w", err)
	}
	return Load(dir)
}

// generateCollectorName appends a random suffix to the host name, which may not be unique.
func generateCollectorName() string {
	host, _ := os.Hostname()
	host, _, _ = strings.Cut(strings.ToLower(host), ".")
	host = regexp.MustCompile(`[^a-z0-9]+`).ReplaceAllString(host, "-")
	return strings.TrimLeft(fmt.Sprintf("%.63s-%s", host, strings.ToLower(rand.Text()[:6])), "-")
}

// RequestRotation writes a pending key to dir, unless one exists, and returns the pending key.
func RequestRotation(dir string, now time.Time) (*Signer, error) {
	s, err := Load(dir)
	if err != nil {
		return nil, err
	}
	if err := checkOwner(filepath.Join(dir, FileName)); err != nil {
		return nil, err
	}
	next, err := s.Rotate(now)
	if err != nil {
		return nil, err
	}
	path := filepath.Join(dir, pendingFileName)
	switch err := atomicfile.Create(path, next.encodeKeyFile()); {
	case errors.Is(err, fs.ErrExist):
		if next, err = s.LoadPending(dir); next == nil && err == nil {
			return Load(dir) // The collector has just activated it.
		}
		return next, err
	case err != nil:
		return nil, fmt.Errorf("cannot write the new key: %w", err)
	}
	return next, nil
}

// LoadPending returns the pending successor of s in dir, or nil.
func (s *Signer) LoadPending(dir string) (*Signer, error) {
	path := filepath.Join(dir, pendingFileName)
	next, err := readKeyFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	if n := len(next.Rotations); n > 0 {
		if r, err := OpenRotation(next.Rotations[n-1]); err == nil && r.Old == s.public && r.New == next.public {
			return next, nil
		}
	}
	return nil, fmt.Errorf("%s does not succeed the key in use: delete it, and run `agentaudit keys rotate` again", path)
}

// PromotePending durably replaces the signing key in dir with the pending key.
func PromotePending(dir string) error {
	if err := os.Rename(filepath.Join(dir, pendingFileName), filepath.Join(dir, FileName)); err != nil {
		return err
	}
	return atomicfile.SyncDir(dir)
}

// encodePrivateKey encodes the private key as note.NewSigner reads it.
func (s *Signer) encodePrivateKey() string {
	const algorithmEd25519 = 1
	parts := strings.SplitN(s.public.text, "+", 3)
	secret := base64.StdEncoding.EncodeToString(append([]byte{algorithmEd25519}, s.private.Seed()...))
	return privatePrefix + parts[0] + "+" + parts[1] + "+" + secret
}

func (s *Signer) encodeKeyFile() []byte {
	text := []byte(s.encodePrivateKey() + "\n")
	for _, signed := range s.Rotations {
		text = append(base64.StdEncoding.AppendEncode(text, []byte(signed)), '\n')
	}
	return text
}

func readKeyFile(path string) (*Signer, error) {
	data, err := textfile.Read(path)
	if err != nil {
		return nil, fmt.Errorf("signing key: %w", err)
	}
	errCorrupt := fmt.Errorf("%s is not a signing key, or is damaged: restore it, or move it away to start with a new key", path)
	lines := strings.Fields(string(data))
	if len(lines) == 0 || len(decodeKeyBytes(lines[0])) != ed25519.SeedSize {
		return nil, errCorrupt
	}
	collector, _, _ := strings.Cut(strings.TrimPrefix(lines[0], privatePrefix), "+")
	s, err := newSignerFromSeed(collector, decodeKeyBytes(lines[0]))
	if err != nil || s.encodePrivateKey() != lines[0] {
		return nil, errCorrupt
	}
	for _, line := range lines[1:] {
		signed, err := base64.StdEncoding.DecodeString(line)
		if err == nil {
			_, err = OpenRotation(string(signed))
		}
		if err != nil {
			return nil, errCorrupt
		}
		s.Rotations = append(s.Rotations, string(signed))
	}
	return s, nil
}
