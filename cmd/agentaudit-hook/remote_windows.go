package main

import (
	"github.com/agentaudit/agentaudit/internal/hook/client"
	"github.com/agentaudit/agentaudit/internal/hook/client/remote"
)

// selectRemoteTransport links TLS, since Windows has no exec.
func selectRemoteTransport() client.RemoteTransportFactory { return remote.NewTransport }
