package wormreceiver

import (
	"errors"
	"time"

	"github.com/agentaudit/agentaudit/internal/storage/backend"
)

// Config is the worm receiver's configuration.
type Config struct {
	// Store is a directory or s3://BUCKET/PREFIX. The default is store/ in AGENTAUDIT_HOME.
	Store string `mapstructure:"store"`
	// TrustedKeys is a file of the public keys whose records are forwarded.
	TrustedKeys string `mapstructure:"trusted_keys"`
	// Cursor is the directory that stores the delivery position. The default is in
	// AGENTAUDIT_HOME, and named after the receiver.
	Cursor string `mapstructure:"cursor"`
	// PollInterval is the delay between polls of the store, and between retries of an exporter.
	PollInterval time.Duration `mapstructure:"poll_interval"`
}

// Validate implements xconfmap.Validator.
func (c *Config) Validate() error {
	switch {
	case c.TrustedKeys == "":
		return errors.New("trusted_keys is required (AGENTAUDIT_KEYS in siem.yaml): a file with the line that `agentaudit keys` prints on each collector")
	case c.PollInterval < time.Millisecond:
		return errors.New("poll_interval must be at least 1ms, with its unit")
	case c.Store != "":
		return backend.CheckLocation(c.Store)
	}
	return nil
}
