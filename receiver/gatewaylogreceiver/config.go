package gatewaylogreceiver

import (
	"errors"
	"fmt"

	"go.opentelemetry.io/collector/config/configgrpc"
	"go.opentelemetry.io/collector/config/configoptional"

	"github.com/agentaudit/agentaudit/internal/collector/clientauth"
	"github.com/agentaudit/agentaudit/internal/collector/filetail"
	"github.com/agentaudit/agentaudit/internal/schema"
)

// Config is the receiver's configuration.
type Config struct {
	filetail.Config `mapstructure:",squash"`
	// EnvoyALS serves Envoy's gRPC access log service.
	EnvoyALS configoptional.Optional[configgrpc.ServerConfig] `mapstructure:"envoy_als"`
}

// Validate rejects a receiver without an input, and a listener without authentication.
func (c *Config) Validate() error {
	if als := c.EnvoyALS.Get(); als != nil {
		if !als.Auth.HasValue() && (!als.TLS.HasValue() || als.TLS.Get().ClientCAFile == "") {
			return fmt.Errorf("envoy_als: %w", clientauth.ErrNoAuth)
		}
	} else if c.IsEmpty() {
		return errors.New("no input is configured: set http, files or envoy_als")
	}
	return c.Check(schema.Gateway)
}
