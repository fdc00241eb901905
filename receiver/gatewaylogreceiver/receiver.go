package gatewaylogreceiver

import (
	"go.opentelemetry.io/collector/receiver"

	"github.com/agentaudit/agentaudit/internal/collector/filetail"
	"github.com/agentaudit/agentaudit/internal/collector/server"
)

type gatewayReceiver struct {
	*Config
	settings receiver.Settings
	pipeline *server.Pipeline
	feed     *filetail.Feed
	als      *accessLogService
}
