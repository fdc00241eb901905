//go:build !linux && !darwin

package clientauth

import "github.com/agentaudit/agentaudit/internal/pipeline"

// Windows does not name the user at the other end of a Unix socket.
func readCredentials(int) *pipeline.Peer { return nil }
