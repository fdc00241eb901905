package storage

import (
	"errors"
	"fmt"
	"strings"
)

// A Target is a store's location and retention settings, as the user configures them.
type Target struct {
	// Store is a directory or s3://BUCKET/PREFIX.
	Store string `mapstructure:"store"`

	// Retention, Mode and LegalHold are for a bucket. Retention has no default,
	// because a lock cannot be undone. Mode defaults to compliance.
	Retention string `mapstructure:"retention"`
	Mode      string `mapstructure:"mode"`
	LegalHold bool   `mapstructure:"legal_hold"`
}

// ResolveRetention validates the retention settings against the backend's capabilities and returns the
// parsed retention.
func (t Target) ResolveRetention(capabilities Capabilities) (r Retention, err error) {
	if !capabilities.Retention {
		if t.Retention != "" || t.Mode != "" || t.LegalHold {
			err = errors.New("a directory cannot lock its files: remove retention, mode and legal_hold, or set store to s3://BUCKET/PREFIX")
		}
		return r, err
	}
	if t.Retention == "" {
		return r, errors.New("retention is required for a bucket, such as 90d or 7y (AGENTAUDIT_RETENTION in the shipped files): nobody can delete a record before it ends")
	}
	switch r.Mode = Mode(strings.ToLower(t.Mode)); r.Mode {
	case "":
		r.Mode = Compliance
	case Compliance, Governance:
	default:
		return r, fmt.Errorf("mode %q: use compliance or governance", t.Mode)
	}
	r.LegalHold = t.LegalHold
	r.Period, err = ParsePeriod(t.Retention)
	return r, err
}
