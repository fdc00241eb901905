//go:build real && linux

// Package packages tests the product as it is installed outside the checkout.
package packages

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/test/rig"
)

const call = `{"session_id":"s1","hook_event_name":"PreToolUse","tool_name":"Bash","tool_input":{"command":"ls"},"who":{"on_behalf_of":"root"}}`

func mustRun(t *testing.T, cmd *exec.Cmd, stdin string) string {
	t.Helper()
	out := rig.Run(t, cmd, stdin)
	require.Zero(t, out.Exit, "%v\n%s%s", cmd.Args, out.Stdout, out.Stderr)
	return out.Stdout
}

// bootContainer starts container.sh and returns a way to run shell commands in it as a user.
func bootContainer(t *testing.T) func(user, script string) *exec.Cmd {
	// systemd requires its own control group.
	mounts := strings.Fields(mustRun(t, exec.Command("findmnt", "-n", "-t", "cgroup2", "-o", "TARGET"), ""))
	own, err := os.ReadFile("/proc/self/cgroup")
	require.NoError(t, err)
	_, parent, _ := strings.Cut(string(own), "0::")
	group, err := os.MkdirTemp(filepath.Join(mounts[0], strings.TrimSpace(parent)), "agentaudit")
	require.NoError(t, err)

	pid1 := exec.Command("sh", "-ec", `echo 0 >"$0/cgroup.procs"; mount --make-rprivate /; exec unshare --cgroup ./container.sh "$1"`, group, rig.TempDir(t))
	pid1.Stderr = os.Stderr
	pid1.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWNS | syscall.CLONE_NEWPID | syscall.CLONE_NEWNET | syscall.CLONE_NEWUTS | syscall.CLONE_NEWIPC,
		Setsid:     true,
	}
	require.NoError(t, pid1.Start())
	t.Cleanup(func() {
		require.NoError(t, pid1.Process.Kill())
		_ = pid1.Wait()
		var groups []string
		require.NoError(t, filepath.WalkDir(group, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				groups = append(groups, path)
			}
			return err
		}))
		for _, path := range slices.Backward(groups) {
			rig.WaitUntil(t, "the control group to empty", func() bool { return os.Remove(path) == nil })
		}
	})
	// Nothing enters before the root has been swapped.
	rig.WaitUntil(t, "systemd", func() bool {
		name, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", pid1.Process.Pid))
		_, err := os.Stat(fmt.Sprintf("/proc/%d/root/run/systemd/private", pid1.Process.Pid))
		return string(name) == "systemd\n" && err == nil
	})
	return func(user, script string) *exec.Cmd {
		cmd := exec.Command("nsenter", "-t", strconv.Itoa(pid1.Process.Pid), "-m", "-p", "-n", "-u", "-i", "-C",
			"setpriv", "--reuid", user, "--regid", user, "--clear-groups", "sh", "-ec", script)
		cmd.Env = []string{"PATH=/usr/sbin:/usr/bin:/sbin:/bin", "HOME=/home/" + user}
		return cmd
	}
}

func TestDebRunsUnderSystemdAndIsolatesUsers(t *testing.T) {
	dist := rig.TempDir(t)
	mustRun(t, exec.Command(rig.Root("scripts", "dist.sh"), dist, "linux/"+runtime.GOARCH), "")
	sums := exec.Command("sha256sum", "-c", "SHA256SUMS")
	sums.Dir = dist
	require.Regexp(t, `(?s)\.rpm: OK.*\.deb: OK.*\.tar\.gz: OK|\.deb: OK.*\.tar\.gz: OK.*\.rpm: OK`, mustRun(t, sums, ""))
	debs, err := filepath.Glob(filepath.Join(dist, "*.deb"))
	require.NoError(t, err)
	deb, err := os.ReadFile(debs[0])
	require.NoError(t, err)

	as := bootContainer(t)
	mustRun(t, as("root", `cat >/run/a.deb; dpkg -i /run/a.deb; useradd -m dev1; useradd -m dev2`), string(deb))
	ready := func() {
		mustRun(t, as("root", `for _ in $(seq 300); do test -S /run/agentaudit/hook.sock && exit; sleep 0.1; done; systemctl status agentaudit; exit 1`), "")
	}
	ready()
	require.Equal(t, "agentaudit\n", mustRun(t, as("root", `stat -c %U /proc/$(systemctl show -P MainPID agentaudit)/fd/0 /var/lib/agentaudit | tail -n 1`), ""))
	for _, user := range []string{"dev1", "dev2"} {
		require.Equal(t, "{}", strings.TrimSpace(mustRun(t, as(user, "USER=root LOGNAME=root agentaudit-hook claude-code"), call)))
	}
	mustRun(t, as("root", `agentaudit import draft -`), `{"event":"host.process_exit","what":{"process_id":1}}`)

	for _, attempt := range []string{
		"ls /var/lib/agentaudit/keys", "cat /var/lib/agentaudit/keys/digest.key", "touch /var/lib/agentaudit/journal/x", "rm -r /var/lib/agentaudit/store",
		"rm /run/agentaudit/hook.sock", "echo >>/etc/agentaudit/config.yaml", "kill $(pgrep -u agentaudit)", "agentaudit import claude-code -",
	} {
		require.NotZero(t, rig.Run(t, as("dev1", attempt), call).Exit, attempt)
	}

	mustRun(t, as("root", "cp /etc/agentaudit/config.yaml /run/config.yaml; echo 'typo: [' >>/etc/agentaudit/config.yaml"), "")
	require.NotZero(t, rig.Run(t, as("root", "systemctl reload agentaudit"), "").Exit)
	mustRun(t, as("root", "systemctl is-active agentaudit; cat /run/config.yaml >/etc/agentaudit/config.yaml; systemctl reload agentaudit"), "")
	rig.WaitUntil(t, "the reload", func() bool {
		return len(rig.ParseRecords(t, rig.Run(t, as("root", "agentaudit log --json --store /var/lib/agentaudit/store"), "").Stdout).WithEvent("collector.start")) == 2
	})
	require.Equal(t, "0\n", mustRun(t, as("root", "systemctl show -P NRestarts agentaudit"), ""))

	// A stopped collector blocks the agent, and the denial arrives later under its user.
	mustRun(t, as("root", "systemctl stop agentaudit"), "")
	require.Contains(t, mustRun(t, as("dev1", "agentaudit-hook claude-code"), call), "deny")
	mustRun(t, as("root", "cat >/etc/agentaudit/env; systemctl start agentaudit"), "AGENTAUDIT_OPTIONS=--config /usr/share/agentaudit/config/metrics.yaml\n")
	ready()
	require.Contains(t, mustRun(t, as("root", `tr '\0' ' ' </proc/$(systemctl show -P MainPID agentaudit)/cmdline`), ""), " --config /usr/share/agentaudit/config/metrics.yaml ")
	mustRun(t, as("dev1", "agentaudit-hook claude-code"), call)
	read := func() rig.Records {
		return rig.ParseRecords(t, mustRun(t, as("root", "agentaudit log --json --store /var/lib/agentaudit/store"), "")).WithEvent("agent.before_tool_use")
	}
	rig.WaitUntil(t, "the delayed record", func() bool { return len(read()) == 4 })
	require.ElementsMatch(t, []string{"dev1", "dev2", "dev1", "dev1"}, read().Texts("who", "on_behalf_of"))
	require.ElementsMatch(t, []string{"", "", "", "true"}, read().Texts("via", "delayed"))

	mustRun(t, as("root", `cp /usr/bin/agentaudit /tmp; dpkg --purge agentaudit; ! pgrep -u agentaudit
		/tmp/agentaudit verify --store /var/lib/agentaudit/store`), "")
}

func TestMakeInstallFromAClone(t *testing.T) {
	dir := rig.TempDir(t)
	clone, prefix := filepath.Join(dir, "clone"), filepath.Join(dir, "prefix")
	mustRun(t, exec.Command("git", "clone", "-q", "file://"+rig.Root(), clone), "")
	mustRun(t, exec.Command("make", "-C", clone, "install", "PREFIX="+prefix), "")
	require.NoError(t, os.RemoveAll(clone))

	installed := func(program string, args ...string) *exec.Cmd {
		cmd := exec.Command(filepath.Join(prefix, "bin", program), args...)
		cmd.Dir, cmd.Env = dir, []string{"HOME=" + dir}
		return cmd
	}
	collector := installed("otelcol-agentaudit", "--config", filepath.Join(prefix, "share", "agentaudit", "config", "local.yaml"))
	require.NoError(t, collector.Start())
	t.Cleanup(func() { _ = collector.Process.Kill() })
	rig.WaitUntil(t, "the collector", func() bool {
		_, err := os.Stat(filepath.Join(dir, ".local", "state", "agentaudit", "hook.sock"))
		return err == nil
	})
	mustRun(t, installed("agentaudit-hook", "claude-code"), call)
	require.NoError(t, collector.Process.Signal(syscall.SIGTERM))
	require.NoError(t, collector.Wait())
	require.Len(t, rig.ParseRecords(t, mustRun(t, installed("agentaudit", "log", "--json"), "")).WithEvent("agent."), 2)
	mustRun(t, installed("agentaudit", "verify"), "")
}
