//go:build real && linux

package packages

import (
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/test/rig"
)

func TestInstalledUserServiceRestartsAfterAKill(t *testing.T) {
	rig.Program(t, "agentaudit")
	programs := mustRun(t, exec.Command("tar", "-c", "-C", rig.Root("bin"), "agentaudit", "agentaudit-hook", "otelcol-agentaudit"), "")
	as := bootContainer(t)
	mustRun(t, as("root", `mkdir '/opt/my tools'; tar -x -C '/opt/my tools'; chmod -R a+rX '/opt/my tools'
		useradd -m dev; install -d -o dev -m 700 /run/dev; chmod 755 /sys/fs/cgroup
		systemd-run --uid dev -p Delegate=yes -p Type=notify -E XDG_RUNTIME_DIR=/run/dev /lib/systemd/systemd --user`), programs)
	dev := func(script string) *exec.Cmd {
		return as("dev", `export XDG_RUNTIME_DIR=/run/dev PATH="/opt/my tools:$PATH" AGENTAUDIT_HOME=~/'50% "of" $it'; `+script)
	}
	require.Contains(t, mustRun(t, dev("agentaudit install claude-code --timeout 10s"), ""), "collector: started as a user service")
	require.Equal(t, "enabled\n", mustRun(t, dev("systemctl --user is-enabled agentaudit"), ""))
	require.Contains(t, mustRun(t, dev("agentaudit doctor claude-code --timeout 1m"), ""), "ok    store")

	mustRun(t, dev("systemctl --user reload agentaudit"), "")
	rig.WaitUntil(t, "the reload", func() bool {
		return len(rig.ParseRecords(t, mustRun(t, dev("agentaudit log --json"), "")).WithEvent("collector.start")) == 2
	})
	require.Equal(t, "0\n", mustRun(t, dev("systemctl --user show -P NRestarts agentaudit"), ""))

	mustRun(t, dev("kill -9 $(systemctl --user show -P MainPID agentaudit)"), "")
	rig.WaitUntil(t, "the service to restart", func() bool { return mustRun(t, dev("agentaudit-hook claude-code"), call) == "{}" })

	require.Contains(t, mustRun(t, dev("agentaudit uninstall"), ""), "the user service is removed")
	require.NotZero(t, rig.Run(t, dev("systemctl --user is-active agentaudit"), "").Exit)
	require.Empty(t, mustRun(t, dev("find ~/.claude ~/.config ! -type d"), ""))
	mustRun(t, dev("agentaudit verify"), "")
}
