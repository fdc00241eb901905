//go:build linux

package main

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/hook/protocol"
	"github.com/agentaudit/agentaudit/test/rig"
)

const denial = `"permissionDecision":"deny"`

func newPayload(event, session string) string {
	return fmt.Sprintf(`{"session_id":%q,"hook_event_name":%q,"tool_name":"Task","tool_input":{"prompt":"PLANTED"}}`, session, event)
}

// getTimeout is long for a running collector, so that a busy machine is not mistaken for
// an outage, and short for a stopped one, for which the hook retries until the timeout.
func getTimeout(c *rig.Collector) string {
	if c.Running() {
		return "1m"
	}
	return "1s"
}

func runHook(c *rig.Collector, event, session string, args ...string) rig.Result {
	return c.Hook(newPayload(event, session), append([]string{"claude-code", "--timeout", getTimeout(c)}, args...)...)
}

func listSpooled(c *rig.Collector) []string {
	files, _ := filepath.Glob(filepath.Join(c.Home, "spool", "*", "*"))
	return files
}

func waitForSpoolSize(t *testing.T, c *rig.Collector, entryCount int) {
	rig.WaitUntil(t, "the spool to be delivered", func() bool { return len(listSpooled(c)) == entryCount })
	// A runHook starts no delivery while another holds the directory lock.
	directories, _ := filepath.Glob(filepath.Join(c.Home, "spool", "*"))
	for _, name := range directories {
		directory, err := os.Open(name)
		require.NoError(t, err)
		require.NoError(t, syscall.Flock(int(directory.Fd()), syscall.LOCK_EX))
		require.NoError(t, syscall.Flock(int(directory.Fd()), syscall.LOCK_UN))
		require.NoError(t, directory.Close())
	}
}

func TestHookDependenciesAreAllowlisted(t *testing.T) {
	t.Parallel()
	out, err := exec.Command("go", "list", "-deps", ".").Output()
	require.NoError(t, err)
	for name := range strings.FieldsSeq(string(out)) {
		first, _, _ := strings.Cut(name, "/")
		if strings.Contains(first, ".") && name != "golang.org/x/sys/unix" && !strings.HasPrefix(name, "golang.org/x/text/") {
			require.Regexp(t, `^github.com/agentaudit/agentaudit/(cmd/agentaudit-hook|internal/(schema|platform/(statedir|textfile|version)|hook/(catalog|client|protocol|jsonsummary|spool)))$`, name)
		}
		require.NotRegexp(t, `^(net|crypto/tls|crypto/x509|crypto/rand|encoding/json|flag|log|os/exec|os/user|regexp|text|html)($|/)`, name)
	}
}

func TestCatalogNeedsNoInitialization(t *testing.T) {
	t.Parallel()
	cmd := exec.Command(rig.Program(t, "agentaudit-hook"), "--version")
	cmd.Env = []string{"GODEBUG=inittrace=1"}
	trace := rig.Run(t, cmd, "").Stderr
	require.Contains(t, trace, "init runtime ")
	require.NotContains(t, trace, "hook/catalog")
}

func TestSpooledCallsAreDeliveredAfterOutage(t *testing.T) {
	t.Parallel()
	c := rig.NewCollector(t)
	denied := runHook(c, "PreToolUse", "denied")
	require.Contains(t, denied.Stdout, denial)
	require.Contains(t, denied.Stdout, "agentaudit doctor")
	for _, out := range []rig.Result{runHook(c, "PreToolUse", "let-through", "--fail-open"), runHook(c, "PostToolUse", "observed")} {
		require.Equal(t, "{}", out.Stdout)
		require.Zero(t, out.Exit)
	}
	require.Len(t, listSpooled(c), 3)

	c.Start()
	waitForSpoolSize(t, c, 0)
	require.Equal(t, rig.Result{Stdout: "{}"}, runHook(c, "PreToolUse", "live"))
	records := c.Records().WithEvent("agent.")
	require.Equal(t, []string{"denied", "let-through", "observed", "live"}, records.Texts("what", "session_id"))
	require.Equal(t, []string{"true", "true", "true", ""}, records.Texts("via", "delayed"))
	require.Equal(t, []string{"deny", "", "", ""}, records.Texts("decision", "action"))
	require.Equal(t, records[3].Get("who").Text(), records[0].Get("who").Text())
	require.Less(t, records[0].Get("occurred").Str(), c.Records()[0].Get("when").Str())
	require.NotContains(t, c.ReadAllFiles(), "PLANTED")
}

func TestTimeoutIsRecordedAsDenial(t *testing.T) {
	t.Parallel()
	c := rig.StartCollector(t)
	c.Suspend()
	// The large payload fills the socket, so that hook waits to write and not to read.
	for _, padding := range []int{0, 3 << 20} {
		out := c.Hook(newPayload("PreToolUse", "s")+strings.Repeat(" ", padding), "claude-code", "PreToolUse", "--timeout", "1s")
		require.Contains(t, out.Stdout, denial)
		require.Contains(t, out.Stdout, "timeout")
	}
	c.Resume()
	require.Zero(t, c.Hook("", "--drain").Exit)
	waitForSpoolSize(t, c, 0)
	decisions := c.Records().WithEvent("agent.").Texts("decision", "action")
	require.NotEmpty(t, decisions)
	require.NotContains(t, decisions, "")
}

func TestIncompletePayloadIsDeniedWithGap(t *testing.T) {
	t.Parallel()
	c := rig.NewCollector(t)
	cmd := c.Command("agentaudit-hook", "claude-code", "PreToolUse", "--timeout", "50ms")
	_, err := cmd.StdinPipe()
	require.NoError(t, err)
	out, err := cmd.Output()
	require.NoError(t, err)
	require.Contains(t, string(out), denial)

	c.Start()
	waitForSpoolSize(t, c, 0)
	c.Post(protocol.PathGap, "", protocol.HeaderLost, "3 all_is_well")
	require.Equal(t, []string{`{"cause": "payload_incomplete", "lost": 1}`, `{"cause": "hook_unknown", "lost": 3}`}, c.Records().WithEvent("collector.gap").Texts("what"))
}

func TestBadPayloadsAreRecordedOnceAndDeniedWhereCritical(t *testing.T) {
	t.Parallel()
	c := rig.StartCollector(t)
	oversized := newPayload("PreToolUse", "s") + strings.Repeat(" ", protocol.MaxPayload)
	require.Contains(t, c.Hook(oversized, "claude-code", "--timeout", "1m").Stdout, denial)
	require.Contains(t, c.Hook(newPayload("PreToolUse", "s")[:60], "claude-code", "--timeout", "1m").Stdout, denial)
	require.Equal(t, "{}", c.Hook(newPayload("PostToolUse", "s")[:60], "claude-code", "--timeout", "1m").Stdout)
	require.Empty(t, listSpooled(c))
	require.Equal(t, []string{fmt.Sprint(len(oversized)), "60", "60"}, c.Records().WithEvent("agent.unreadable").Texts("what", "size"))
}

func TestSocketOfOtherUserIsRejected(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can listen as another user")
	}
	t.Parallel()
	c, dir := rig.NewCollector(t), rig.TempDir(t)
	require.NoError(t, os.Chmod(dir, 0o777))
	socket := filepath.Join(dir, "hook.sock")
	listener := listenAs(t, 65534, socket)

	out := runHook(c, "PreToolUse", "s", "--socket", socket)
	require.Contains(t, out.Stdout, denial)
	require.Contains(t, out.Stdout, "belongs to user 65534")
	conn, err := listener.Accept()
	require.NoError(t, err)
	defer conn.Close()
	n, _ := conn.Read(make([]byte, 1))
	require.Zero(t, n)
}

// listenAs changes the user of one thread, which ends with its goroutine.
func listenAs(t *testing.T, uid uintptr, socket string) (listener net.Listener) {
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		var err error
		if _, _, errno := syscall.RawSyscall(syscall.SYS_SETRESUID, 0, uid, 0); errno != 0 {
			err = errno
		} else {
			listener, err = net.Listen("unix", socket)
		}
		done <- err
	}()
	require.NoError(t, <-done)
	t.Cleanup(func() { listener.Close() })
	return listener
}
