//go:build unix

package main

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"

	"github.com/agentaudit/agentaudit/internal/hook/client"
)

// selectRemoteTransport executes `agentaudit hook`, which is this program with TLS. Linking TLS here would
// add half an empty program's start-up time to every local call. It returns only if exec fails, and the
// hook then behaves as during an outage.
func selectRemoteTransport() client.RemoteTransportFactory {
	self, err := os.Executable()
	if err == nil {
		self, err = filepath.EvalSymlinks(self)
	}
	if err == nil {
		program := filepath.Join(filepath.Dir(self), "agentaudit")
		err = syscall.Exec(program, append([]string{program, "hook"}, os.Args[1:]...), os.Environ())
	}
	return func(*client.Options) (client.Transport, string, error) {
		return nil, "", errors.New("a remote collector requires agentaudit in the same directory as agentaudit-hook: " + err.Error())
	}
}
