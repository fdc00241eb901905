package hashchainprocessor

import (
	"context"
	"errors"
	"io/fs"
	"time"

	"github.com/agentaudit/agentaudit/internal/auditlog/signing"
	"github.com/agentaudit/agentaudit/internal/platform/statedir"
)

// Config is the processor's configuration.
type Config struct {
	// Directory contains the journal, and Keys the signing key. Both default to
	// directories in AGENTAUDIT_HOME.
	Directory string `mapstructure:"directory"`
	Keys      string `mapstructure:"keys"`
	// Collector names this collector in the store. By default the first start
	// derives it from the host name.
	Collector string `mapstructure:"collector"`
	// MaxSizeMiB is the backlog at which input is rejected.
	MaxSizeMiB int64 `mapstructure:"max_size_mib"`
	// A segment is sealed at SegmentSizeKiB of uncompressed records, or after SealAfter.
	SegmentSizeKiB int64         `mapstructure:"segment_size_kib"`
	SealAfter      time.Duration `mapstructure:"seal_after"`
	// DrainTimeout is how long a shutdown or a reload waits for the store.
	DrainTimeout time.Duration `mapstructure:"drain_timeout"`
}

// Validate implements xconfmap.Validator.
func (c *Config) Validate() error {
	switch {
	case c.MaxSizeMiB < 1 || c.MaxSizeMiB > 1<<30:
		return errors.New("max_size_mib must be from 1 to 1073741824")
	case c.SegmentSizeKiB < 1 || c.SegmentSizeKiB > 8192:
		return errors.New("segment_size_kib must be from 1 to 8192")
	case c.SealAfter < time.Millisecond || c.SealAfter > 10*time.Minute:
		return errors.New("seal_after must be from 1ms to 10m, with its unit")
	case c.DrainTimeout < time.Millisecond:
		return errors.New("drain_timeout must be at least 1ms, with its unit")
	case c.Collector != "":
		return signing.CheckName(c.Collector)
	}
	return nil
}

// Preflight lets a reload reject a corrupt signing key before it stops the running configuration.
func (c *Config) Preflight(context.Context) error {
	dir, err := statedir.ResolvePath(c.Keys, statedir.Keys)
	if err != nil {
		return err
	}
	if _, err := signing.Load(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
