package wormexporter

import (
	"cmp"
	"errors"
	"fmt"
	"path"

	"github.com/agentaudit/agentaudit/internal/platform/statedir"
	"github.com/agentaudit/agentaudit/internal/storage"
	"github.com/agentaudit/agentaudit/internal/storage/backend"
)

// Config is the worm exporter's configuration.
type Config struct {
	// The default store is store/ in AGENTAUDIT_HOME.
	storage.Target `mapstructure:",squash"`

	// TrustedKeys is a file of the public keys whose segments are accepted.
	TrustedKeys string `mapstructure:"trusted_keys"`
	// Senders lists, as patterns, the collectors for which an authenticated sender
	// may write. One that is not listed may write only under its own name.
	Senders []Sender `mapstructure:"senders"`
}

// A Sender is a token's subject or a certificate's name, and what it may write.
type Sender struct {
	Name       string   `mapstructure:"name"`
	Collectors []string `mapstructure:"collectors"`
}

// ResolveRetention validates the store and its retention settings, and returns the retention.
func (c *Config) ResolveRetention() (storage.Retention, error) {
	capabilities, err := backend.GetCapabilities(cmp.Or(c.Store, statedir.Store))
	if err != nil {
		return storage.Retention{}, err
	}
	return c.Target.ResolveRetention(capabilities)
}

// Validate implements confmap.Validator.
func (c *Config) Validate() error {
	for _, sender := range c.Senders {
		if sender.Name == "" || len(sender.Collectors) == 0 {
			return errors.New("senders: each needs a name and its collectors")
		}
		for _, pattern := range sender.Collectors {
			if _, err := path.Match(pattern, ""); err != nil {
				return fmt.Errorf("senders: %q: %w", pattern, err)
			}
		}
	}
	_, err := c.ResolveRetention()
	return err
}
