package digest

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/agentaudit/agentaudit/internal/platform/textfile"
	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
)

// FileName is the key's name in the keys directory.
const FileName = "digest.key"

const (
	keyLabel   = "AGENTAUDIT-DIGEST-KEY-"
	rootLabel  = "AGENTAUDIT-DIGEST-ROOT-"
	secretSize = 32
)

// A KeyFile is the content of a key file: one collector's key, or a root from which
// every collector's key is derived.
type KeyFile struct {
	Root   bool
	secret []byte
}

// Generate returns a new random key or root.
func Generate(root bool) KeyFile {
	secret := make([]byte, secretSize)
	rand.Read(secret)
	return KeyFile{root, secret}
}

// Read loads a key file.
func Read(path string) (KeyFile, error) {
	data, err := textfile.Read(path)
	if err != nil {
		return KeyFile{}, fmt.Errorf("digest key: %w", err)
	}
	text, root := strings.CutPrefix(jsonvalue.Trim(string(data)), rootLabel)
	text, key := strings.CutPrefix(text, keyLabel)
	secret, err := hex.DecodeString(text)
	if err != nil || root == key || len(secret) != secretSize {
		return KeyFile{}, fmt.Errorf("%s is not a digest key: expected one line that starts with %s or %s", path, keyLabel, rootLabel)
	}
	return KeyFile{root, secret}, nil
}

// Text returns the file's contents.
func (f KeyFile) Text() []byte {
	label := keyLabel
	if f.Root {
		label = rootLabel
	}
	return []byte(label + hex.EncodeToString(f.secret) + "\n")
}

// Derive returns the named collector's key file. That of a key is the key itself.
func (f KeyFile) Derive(collector string) KeyFile {
	if !f.Root {
		return f
	}
	m := hmac.New(sha256.New, f.secret)
	m.Write([]byte("agentaudit collector\n" + collector))
	return KeyFile{secret: m.Sum(nil)}
}

// Key returns the key that the named collector uses.
func (f KeyFile) Key(collector string) *Key { return newKey(f.Derive(collector).secret) }
