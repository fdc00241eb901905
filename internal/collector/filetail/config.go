package filetail

import (
	"errors"
	"fmt"
	"time"

	"go.opentelemetry.io/collector/config/confighttp"
	"go.opentelemetry.io/collector/config/configoptional"

	"github.com/agentaudit/agentaudit/internal/collector/clientauth"
	"github.com/agentaudit/agentaudit/internal/collector/server"
	"github.com/agentaudit/agentaudit/internal/format/registry"
	"github.com/agentaudit/agentaudit/internal/schema"
)

// Config is the part of a receiver's settings that a Feed serves.
type Config struct {
	// HTTP takes logs that are pushed to /v1/logs/FORMAT.
	HTTP  configoptional.Optional[confighttp.ServerConfig] `mapstructure:"http"`
	Files []Files                                          `mapstructure:"files"`
	// Positions is the directory for the file positions, by default in AGENTAUDIT_HOME.
	Positions string `mapstructure:"positions"`
}

// Files are log files of one format.
type Files struct {
	Format string `mapstructure:"format"`
	// Include should match the rotated names too, which may be all that is left
	// of a file after the collector was down.
	Include []string `mapstructure:"include"`
	Exclude []string `mapstructure:"exclude"`
	// StartAt is "beginning", the default, or "end". It applies to the first start.
	StartAt      string        `mapstructure:"start_at"`
	PollInterval time.Duration `mapstructure:"poll_interval"`
	// Sender names the files' writer in "via". The default is "file".
	Sender string `mapstructure:"sender"`
}

// DefaultConfig enables nothing. endpoint is the default address of the HTTP listener.
func DefaultConfig(endpoint string) Config {
	return Config{HTTP: configoptional.Default(server.DefaultHTTP(endpoint))}
}

// IsEmpty reports whether no source is enabled.
func (c *Config) IsEmpty() bool { return !c.HTTP.HasValue() && len(c.Files) == 0 }

// Check validates the configuration for a receiver of this event kind.
func (c *Config) Check(kind schema.Kind) error {
	if c.HTTP.HasValue() {
		if err := clientauth.CheckHTTP(c.HTTP.Get()); err != nil {
			return fmt.Errorf("http: %w", err)
		}
	}
	for i, files := range c.Files {
		if err := files.check(kind); err != nil {
			return fmt.Errorf("files::%d: %w", i, err)
		}
	}
	return nil
}

func (f *Files) check(kind schema.Kind) error {
	switch {
	case len(f.Include) == 0:
		return errors.New("include is empty: give a pattern such as /var/log/kong/access.log*")
	case f.StartAt != "" && f.StartAt != "beginning" && f.StartAt != "end":
		return fmt.Errorf("start_at is %q: use beginning or end", f.StartAt)
	case f.PollInterval < 0:
		return errors.New("poll_interval is negative")
	}
	_, err := registry.Lookup(f.Format, kind)
	return err
}
