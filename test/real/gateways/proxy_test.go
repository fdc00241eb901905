//go:build real && linux

// Package gateways runs the real LiteLLM proxy, and tails files through faults.
package gateways

import (
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/test/rig"
	"github.com/agentaudit/agentaudit/test/rig/agentcli"
)

const (
	request  = "gateway.before_request_forwarding"
	response = "gateway.before_response_forwarding"
)

func TestMain(m *testing.M) { os.Exit(agentcli.Main(m)) }

// readDocumentedYAML returns the first YAML block under a heading of docs/gateways.md.
func readDocumentedYAML(t *testing.T, heading string) string {
	page, err := os.ReadFile(rig.Root("docs", "gateways.md"))
	require.NoError(t, err)
	_, section, _ := strings.Cut(string(page), "\n## "+heading+"\n")
	_, block, found := strings.Cut(section, "```yaml\n")
	require.True(t, found)
	block, _, _ = strings.Cut(block, "```")
	return block
}

// startProxy runs LiteLLM with the documented settings, and returns its URL.
func startProxy(t *testing.T, modelURL, sinkURL string) string {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS("testdata")))
	own, err := os.ReadFile(filepath.Join(dir, "proxy.yaml"))
	require.NoError(t, err)
	config := strings.NewReplacer("{model}", modelURL, "http://collector:4381/v1/logs/litellm", sinkURL, "TOKEN", rig.GatewayToken).
		Replace(string(own) + readDocumentedYAML(t, "LiteLLM"))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "proxy.yaml"), []byte(config), 0o600))
	log, err := os.Create(filepath.Join(dir, "log"))
	require.NoError(t, err)
	defer log.Close()

	address := rig.FreeAddress(t)
	host, port, _ := net.SplitHostPort(address)
	cmd := exec.Command(rig.Tool(t, "litellm", "litellm"), "--config", "proxy.yaml", "--host", host, "--port", port, "--telemetry", "False")
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, log, log
	cmd.Env = []string{
		"DEFAULT_BATCH_SIZE=1", "HOME=" + dir, "PYTHONPATH=" + dir, "PATH=/usr/bin:/bin", "AWS_EC2_METADATA_DISABLED=true",
		"LITELLM_LOCAL_MODEL_COST_MAP=True", "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS=True", "LITELLM_LOCAL_BLOG_POSTS=True",
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	require.NoError(t, cmd.Start())
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait() // It is killed.
		close(exited)
	}()
	t.Cleanup(func() {
		_ = cmd.Process.Kill() // It may have exited.
		<-exited
		if text, _ := os.ReadFile(log.Name()); t.Failed() {
			t.Logf("LiteLLM's last words:\n%s", text[max(0, len(text)-3000):])
		}
	})
	// Python takes long to load it all, so the test's own timeout is the only deadline.
	for {
		if responseBody, err := http.Get("http://" + address + "/health/liveliness"); err == nil {
			responseBody.Body.Close()
			return "http://" + address
		}
		select {
		case <-exited:
			t.Fatal("LiteLLM did not start")
		case <-time.After(100 * time.Millisecond):
		}
	}
}
