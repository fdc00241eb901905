package hosteventreceiver

import (
	"errors"

	"go.opentelemetry.io/collector/config/configoptional"

	"github.com/agentaudit/agentaudit/internal/collector/filetail"
	"github.com/agentaudit/agentaudit/internal/schema"
	"github.com/agentaudit/agentaudit/internal/sensor"
)

// Config is the "host_event" receiver's configuration.
type Config struct {
	filetail.Config `mapstructure:",squash"`
	// Sensor enables the native Linux sensor.
	Sensor configoptional.Optional[sensor.Config] `mapstructure:"sensor"`
}

// Validate implements xconfmap.Validator.
func (c *Config) Validate() error {
	if c.IsEmpty() && !c.Sensor.HasValue() {
		return errors.New("no input is configured: set sensor, files or http")
	}
	return c.Check(schema.Host)
}
