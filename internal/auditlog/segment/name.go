package segment

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/agentaudit/agentaudit/internal/auditlog/chain"
)

// Suffix ends the name of every segment that belongs to its chain.
const Suffix = ".jsonl.zst"

const seqDigits = 20

var conflictPattern = regexp.MustCompile(`^\.[0-9a-f]{32}\.conflict$`)

// A Name identifies a segment's object in a store.
type Name struct {
	chain.ID
	// First is the seq of the segment's first record.
	First int64
	// Conflict is set if an object with different content already had the canonical name.
	Conflict string
}

// String returns the object's key, below the store's prefix. A conflicting segment
// has another suffix, so that *.jsonl.zst matches no record twice.
func (n Name) String() string {
	if n.Conflict != "" {
		return fmt.Sprintf("%s/%020d.%s.conflict", n.ID, n.First, n.Conflict)
	}
	return fmt.Sprintf("%s/%020d%s", n.ID, n.First, Suffix)
}

// ConflictName returns the name for object if n already exists with different content. It depends only
// on the content, so retries are idempotent.
func (n Name) ConflictName(object []byte) Name {
	sum := sha256.Sum256(object)
	n.Conflict = hex.EncodeToString(sum[:16])
	return n
}

// ParseName parses an object's key, below the store's prefix.
func ParseName(key string) (Name, error) {
	collector, rest, _ := strings.Cut(key, "/")
	name, rest, _ := strings.Cut(rest, "/")
	digits, suffix := rest[:min(len(rest), seqDigits)], rest[min(len(rest), seqDigits):]
	n := Name{ID: chain.ID{Collector: collector, Chain: name}}
	if suffix != Suffix && conflictPattern.MatchString(suffix) {
		n.Conflict, _, _ = strings.Cut(suffix[1:], ".")
	}
	if first, err := strconv.ParseUint(digits, 10, 63); err == nil && (suffix == Suffix || n.Conflict != "") && n.Validate() == nil {
		n.First = int64(first)
		return n, nil
	}
	return Name{}, fmt.Errorf("%.200q is not the name of a segment", key)
}
