package redactprocessor

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agentaudit/agentaudit/internal/pipeline/condition"
	"github.com/agentaudit/agentaudit/internal/pipeline/redact"
)

// Config is the processor's configuration.
type Config struct {
	// DigestKey is the path of the key file. The default is in the keys directory,
	// and is generated on the first start.
	DigestKey string `mapstructure:"digest_key"`
	// Content opts content in. Without it none is stored.
	Content []OptIn `mapstructure:"content"`
	// MaxContent is how many bytes of each opted-in claim are kept.
	MaxContent int `mapstructure:"max_content"`
	// Attributes are the operator's own attributes that stay in plaintext.
	Attributes []string `mapstructure:"attributes"`
	// Programs are the operator's own programs whose names stay in plaintext.
	Programs []string `mapstructure:"programs"`
}

// OptIn names content to keep.
type OptIn struct {
	// Claims are names of claims, or "*".
	Claims []string `mapstructure:"claims"`
	// When is an OTTL condition on the record. Without it, all records match.
	When string `mapstructure:"when"`
}

// Validate checks names and conditions, since a typo would otherwise disable an opt-in without an error.
func (c *Config) Validate() error {
	if c.MaxContent < 1 {
		return errors.New("max_content must be at least 1")
	}
	for i, name := range c.Programs {
		if name == "" || strings.ContainsAny(name, `/\*?,`) || strings.TrimSpace(name) != name {
			return fmt.Errorf("programs[%d]: %q is not a program's name: list each one without a directory or a wildcard", i, name)
		}
	}
	known := redact.ListContentNames()
	for i, opt := range c.Content {
		if len(opt.Claims) == 0 {
			return fmt.Errorf(`content[%d] names no claims: list some, or "*"`, i)
		}
		for _, name := range opt.Claims {
			if name != redact.AllContent && !slices.Contains(known, name) {
				return fmt.Errorf("content[%d]: %q is not content: use one of %s", i, name, strings.Join(known, ", "))
			}
		}
		if _, err := condition.Parse(opt.When); err != nil {
			return fmt.Errorf("content[%d]: when: %w", i, err)
		}
	}
	return nil
}
