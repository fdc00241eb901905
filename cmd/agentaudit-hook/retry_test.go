//go:build linux

package main

import (
	"bytes"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/test/rig"
)

func TestCriticalCallSurvivesARestart(t *testing.T) {
	t.Parallel()
	ca := rig.NewCA(t)
	c, remote := newTLSCollector(t, ca, "", "client_ca_file: "+filepath.Join(ca.Issue("any"), "ca.crt"))
	certificate := ca.Issue("desk")
	remote = append(remote, "--cert-file", certificate+"/tls.crt", "--key-file", certificate+"/tls.key")
	require.NoError(t, os.MkdirAll(c.Home, 0o700))

	var waits []func()
	for _, route := range []struct {
		network, address string
		args             []string
	}{{"unix", c.Socket(), nil}, {"tcp", strings.TrimPrefix(remote[1], "https://"), remote}} {
		// The listener drops the first connection, as a killed collector does, and is then gone.
		listener, err := net.Listen(route.network, route.address)
		require.NoError(t, err)
		var stdout, stderr bytes.Buffer
		cmd := c.Command("agentaudit-hook", append([]string{"claude-code", "--timeout", "1m"}, route.args...)...)
		cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(newPayload("PreToolUse", route.network)), &stdout, &stderr
		require.NoError(t, cmd.Start())
		connection, err := listener.Accept()
		require.NoError(t, err)
		require.NoError(t, listener.Close())
		require.NoError(t, connection.Close())
		waits = append(waits, func() {
			require.NoError(t, cmd.Wait())
			require.Equal(t, "{}", stdout.String(), stderr.String())
		})
	}
	c.Start()
	for _, wait := range waits {
		wait()
	}
	records := c.Records().WithEvent("agent.")
	require.ElementsMatch(t, []string{"unix", "tcp"}, records.Texts("what", "session_id"))
	require.Equal(t, []string{"", ""}, records.Texts("via", "delayed"))
}
