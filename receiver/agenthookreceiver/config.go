package agenthookreceiver

import (
	"errors"

	"go.opentelemetry.io/collector/config/confighttp"
	"go.opentelemetry.io/collector/config/configoptional"

	"github.com/agentaudit/agentaudit/internal/collector/clientauth"
)

// Config is the receiver's configuration.
type Config struct {
	// Socket is where local hooks and imports connect.
	Socket SocketConfig `mapstructure:"socket"`
	// HTTP is for hooks on other machines. It must authenticate them.
	HTTP configoptional.Optional[confighttp.ServerConfig] `mapstructure:"http"`
}

// SocketConfig describes the Unix socket.
type SocketConfig struct {
	Enabled bool `mapstructure:"enabled"`
	// Path defaults to hook.sock in AGENTAUDIT_HOME.
	Path string `mapstructure:"path"`
	// Shared lets every local user connect, and not only the collector's own.
	Shared bool `mapstructure:"shared"`
}

// Validate rejects an HTTP listener without authentication.
func (c *Config) Validate() error {
	if c.HTTP.HasValue() {
		return clientauth.CheckHTTP(c.HTTP.Get())
	}
	if !c.Socket.Enabled {
		return errors.New("no listener is configured: set socket::enabled to true, or set http")
	}
	return nil
}
