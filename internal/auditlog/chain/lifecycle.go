package chain

import (
	"encoding/json/v2"
	"fmt"
)

// The causes of start and stop records.
const (
	CauseStartup  = "startup"
	CauseShutdown = "shutdown"
	CauseDay      = "day"
	CauseRotation = "key_rotation"
)

// CauseJournalDamaged is the cause of a gap in which acknowledged records were lost.
const CauseJournalDamaged = "journal_damaged"

// LifecycleClaims holds the claims of the records that a chain writes about itself. Each
// event has only some of them; package schema lists which.
type LifecycleClaims struct {
	// Cause is on start and stop records.
	Cause string `json:"cause,omitzero"`

	// The start record, which is seq 0 of every chain.
	Version      string `json:"version,omitzero"`
	ConfigDigest string `json:"config_digest,omitzero"`
	Collector    string `json:"collector,omitzero"`
	Chain        string `json:"chain,omitzero"`
	// Predecessor is the signed last checkpoint of the collector's previous chain,
	// which may be under the previous key. A collector's first chain has none.
	Predecessor string `json:"predecessor,omitzero"`
	// Rotations are the signed notes that lead to the chain's key, oldest first.
	Rotations []string `json:"rotations,omitempty"`
	// HeartbeatInterval is the maximum time between a running collector's records, in seconds.
	HeartbeatInterval float64 `json:"heartbeat_interval,omitzero"`
	// Settings holds what components declare about themselves.
	Settings map[string]map[string][]string `json:"settings,omitempty"`

	// Slept is how long the machine was suspended since the record before a
	// heartbeat, and ClockStep how far its clock was moved, in seconds.
	Slept     float64 `json:"slept,omitzero"`
	ClockStep float64 `json:"clock_step,omitzero"`

	// Rotation is the signed note of a key rotation record.
	Rotation string `json:"rotation,omitzero"`

	// Detail is on the gap record that reports a corrupt journal or rejected input.
	Detail string `json:"detail,omitzero"`
}

// ParseLifecycleClaims returns the claims of a stored collector.* record.
func ParseLifecycleClaims(line []byte) (LifecycleClaims, error) {
	var r struct {
		What LifecycleClaims `json:"what"`
	}
	if err := json.Unmarshal(line, &r); err != nil {
		return LifecycleClaims{}, fmt.Errorf("lifecycle record: %w", err)
	}
	return r.What, nil
}
