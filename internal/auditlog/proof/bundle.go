// Package proof proves one session's records to someone who has no access to the
// store, only a collector's public key.
//
// A bundle is JSON lines: a header; then for each segment its signed checkpoint,
// followed by the session's records in it with their inclusion proofs; then a count.
// Segment headers are omitted, because their index lists other sessions.
package proof

import (
	"bytes"
	"encoding/json/jsontext"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/agentaudit/agentaudit/internal/auditlog/chain"
	"github.com/agentaudit/agentaudit/internal/auditlog/signing"
)

const version = 1

// An entry is one line. It has the members of exactly one of these groups.
type entry struct {
	Version int    `json:"agentaudit_proof,omitzero"`
	Session string `json:"session,omitzero"`

	Checkpoint string            `json:"checkpoint,omitzero"`
	Key        signing.PublicKey `json:"key,omitzero"`
	// Rotations are given once for each collector.
	Rotations []string `json:"rotations,omitempty"`

	// Record is the stored line as a string, so that no JSON tool re-encodes it.
	Record string           `json:"record,omitzero"`
	Proof  tlog.RecordProof `json:"proof,omitempty"`

	// Records is unsigned. It only detects accidental truncation.
	Records int64 `json:"records,omitzero"`
}

func decodeSessionID(l chain.Line) string {
	if !bytes.ContainsRune(l.Session, '\\') {
		return string(l.Session)
	}
	id, _ := jsontext.AppendUnquote(nil, []byte(`"`+string(l.Session)+`"`)) // The collector wrote it as JSON.
	return string(id)
}
