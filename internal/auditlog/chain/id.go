package chain

import (
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"regexp"
	"time"

	"github.com/agentaudit/agentaudit/internal/auditlog/signing"
)

const nameLayout = "20060102T150405.000Z"

var namePattern = regexp.MustCompile(`^\d{8}T\d{6}\.\d{3}Z-[0-9a-f]{16}$`)

// An ID identifies a chain. Both parts are safe as file names.
type ID struct {
	Collector string `json:"collector"`
	Chain     string `json:"chain"`
}

// NewID returns the id of a chain that starts at now. The random suffix distinguishes cloned
// collectors.
func NewID(collector string, now time.Time) ID {
	var random [8]byte
	rand.Read(random[:])
	return ID{collector, now.UTC().Format(nameLayout) + "-" + hex.EncodeToString(random[:])}
}

// String returns COLLECTOR/CHAIN, the chain's directory in a store.
func (id ID) String() string { return id.Collector + "/" + id.Chain }

// StartTime returns when the chain was opened, or the zero time if id is not valid.
func (id ID) StartTime() time.Time {
	t, _ := time.Parse(nameLayout, id.Chain[:min(len(id.Chain), len(nameLayout))])
	return t
}

// Validate checks the syntax of both parts of id.
func (id ID) Validate() error {
	if !namePattern.MatchString(id.Chain) || id.StartTime().IsZero() {
		return fmt.Errorf("%.80q is not the name of a chain", id.Chain)
	}
	return signing.CheckName(id.Collector)
}
