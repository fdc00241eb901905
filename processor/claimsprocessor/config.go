package claimsprocessor

import (
	"errors"
	"fmt"

	"github.com/agentaudit/agentaudit/internal/format/gateway/exchange"
	"github.com/agentaudit/agentaudit/internal/format/registry"
	"github.com/agentaudit/agentaudit/internal/schema"
)

// Config is the processor's configuration. It applies to the log records of stock
// receivers such as otlp; our receivers specify the format of their input.
type Config struct {
	// Format is the fallback for records whose format is not detected.
	Format string `mapstructure:"format"`
	// Kinds are the kinds of event that their senders may report.
	Kinds []schema.Kind `mapstructure:"kinds"`
	// Fields maps our field names to the names in the operator's logs.
	// Unlike the other settings, it applies to every receiver and to imports.
	Fields map[string]string `mapstructure:"fields"`

	// Senders is set in Start: for each transport, the authenticator name that
	// identifies a sender without a token subject or a certificate.
	Senders map[string]string `mapstructure:"-"`
}

// Validate checks the names of kinds, fields and the format.
func (c *Config) Validate() error {
	if len(c.Kinds) == 0 {
		return errors.New("kinds is empty: list agent, gateway or host")
	}
	for _, kind := range c.Kinds {
		if kind != schema.Agent && kind != schema.Gateway && kind != schema.Host {
			return fmt.Errorf("kinds: %q is not agent, gateway or host", kind)
		}
	}
	if err := exchange.ValidateFieldNames(c.Fields); err != nil {
		return fmt.Errorf("fields: %w", err)
	}
	if c.Format == "" {
		return nil
	}
	_, err := registry.Lookup(c.Format, c.Kinds...)
	return err
}
