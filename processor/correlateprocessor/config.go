package correlateprocessor

import (
	"fmt"
	"path"

	"github.com/agentaudit/agentaudit/internal/pipeline/correlate"
)

// Config is the "correlate" processor's configuration.
type Config struct {
	correlate.Config `mapstructure:",squash"`
}

// Validate implements xconfmap.Validator.
func (c *Config) Validate() error {
	if c.Lookback < 0 {
		return fmt.Errorf("lookback is %v: use 0 or more", c.Lookback)
	}
	for _, pattern := range c.Executables {
		if _, err := path.Match(correlate.NormalizePath(pattern), ""); err != nil {
			return fmt.Errorf("executables: %q: %w: use a name or a path, with * for any part of a name", pattern, err)
		}
	}
	return nil
}
