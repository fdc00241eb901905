//go:build real && linux

package upgrade

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/test/rig"
)

// overlays are given as a second --config, after local.yaml.
var overlays = []string{"gateways.yaml", "metrics.yaml", "policy.example.yaml", "system.yaml"}

// The bucket, the broker, the writer and the SIEM are loopback ports without a listener:
// a collector must start while they are down. Other packages test them running.
func TestReleasedConfigurationsStart(t *testing.T) {
	t.Parallel()
	directory := filepath.Join(extractRelease(t), "config")
	files, err := filepath.Glob(filepath.Join(directory, "*.yaml"))
	require.NoError(t, err)
	// alerts.yaml holds Prometheus rules.
	files = slices.DeleteFunc(files, func(file string) bool { return filepath.Base(file) == "alerts.yaml" })
	require.Len(t, files, 13)

	source := rig.StartCollector(t)
	source.Stop()
	trustedKeys := rig.WriteFile(t, "trusted.keys", source.Agentaudit("keys").Stdout)
	certificates, issuer := rig.NewCA(t).Issue("collector"), rig.NewIssuer(t)
	for _, file := range files {
		name := filepath.Base(file)
		t.Run(name, func(t *testing.T) {
			c := rig.NewCollector(t, file)
			if slices.Contains(overlays, name) {
				c.Configs = []string{filepath.Join(directory, "local.yaml"), file}
			}
			down, listen := rig.FreeAddress(t), rig.FreeAddress(t)
			_, port, err := net.SplitHostPort(listen)
			require.NoError(t, err)
			switch name {
			case "gateways.yaml": // Its ports are fixed.
				listen = fmt.Sprintf("127.%d.%d.1", 1+rand.IntN(250), rand.IntN(250))
			case "system.yaml":
				c.Bin = wrapWithPrivateRunDirectory(t)
			}
			c.Env = append(c.Env, rig.S3Env("http://"+down, rig.S3Admin)...)
			for variable, value := range map[string]string{
				"NAME": "collector", "LISTEN": listen, "HEALTH": rig.FreeAddress(t), "METRICS_PORT": port, "TLS": certificates,
				"ISSUER": rig.IssuerURL, "JWKS": issuer.Keys, "GATEWAY_TOKEN": "a-token-for-this-test-only",
				"BUCKET": "evidence", "RETENTION": "24h", "BROKER": down, "WRITER": down, "SIEM": "http://" + down,
				"STORE": source.Store(), "KEYS": trustedKeys,
			} {
				c.Env = append(c.Env, "AGENTAUDIT_"+variable+"="+value)
			}
			require.True(t, c.TryStart(), c.Log())
		})
	}
}

// wrapWithPrivateRunDirectory returns a directory whose collector has its own /run, since
// every hook on the machine would use a socket in the real one.
func wrapWithPrivateRunDirectory(t *testing.T) string {
	const program = "otelcol-agentaudit"
	if os.Geteuid() != 0 {
		t.Skip("a mount namespace requires root")
	}
	directory := t.TempDir()
	script := fmt.Sprintf("#!/bin/sh\nexec unshare --mount sh -c 'mount -t tmpfs -o mode=755 tmpfs /run && mkdir /run/agentaudit && exec \"$@\"' - %q \"$@\"\n", rig.Program(t, program))
	require.NoError(t, os.WriteFile(filepath.Join(directory, program), []byte(script), 0o700))
	return directory
}
