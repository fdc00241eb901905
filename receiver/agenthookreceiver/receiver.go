package agenthookreceiver

import (
	"go.opentelemetry.io/collector/receiver"

	"github.com/agentaudit/agentaudit/internal/collector/server"
)

type hookReceiver struct {
	*Config
	settings        receiver.Settings
	pipeline        *server.Pipeline
	socket, network *server.Server
	streams         server.Streams
	stopDrain       func()
}
