//go:build real && linux

package sensor

import (
	"context"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/format/host/auditd"
	"github.com/agentaudit/agentaudit/internal/format/host/hosttest"
	"github.com/agentaudit/agentaudit/test/rig"
)

const guestInit = `#!/busybox sh
/busybox mkdir -p /proc /sys /dev /tmp /bin /var/run
/busybox --install -s /bin
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
ln -s /proc/self/fd /dev/fd
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mount -t tmpfs tmpfs /tmp
ip link set lo up
echo "kernel $(uname -r)"
sh -e /script
echo "status $?"
poweroff -f
`

func findGuestTool(path string) string { return filepath.Join(rig.Tools(), "guest", path) }

func readContents(path string) string { return string(must(os.ReadFile(path))) }

// bootGuest runs a script on Debian's kernel, beside the files and this program, which
// is /test. It returns the console, and what the script wrote to /dev/ttyS1.
func bootGuest(t *testing.T, script string, files map[string]string) (console, written string) {
	files["init"], files["script"] = guestInit, script
	files["busybox"], files["test"] = readContents(rig.Tool(t, "guest", "busybox")), readContents(executablePath())
	kernels := must(filepath.Glob(findGuestTool("boot/vmlinuz-*")))
	require.Len(t, kernels, 1)

	root, out := rig.TempDir(t), rig.TempDir(t)
	for name, data := range files {
		path := filepath.Join(root, name)
		check(os.MkdirAll(filepath.Dir(path), 0o755))
		check(os.WriteFile(path, []byte(data), 0o755))
	}
	var names string
	check(fs.WalkDir(os.DirFS(root), ".", func(name string, _ fs.DirEntry, err error) error {
		names += name + "\n"
		return err
	}))
	check(os.Chmod(root, 0o755))
	pack := exec.Command("cpio", "--quiet", "-o", "-H", "newc", "-O", out+"/initrd")
	pack.Dir = root
	require.Equal(t, rig.Result{}, rig.Run(t, pack, names))

	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
	defer cancel()
	result := rig.Run(t, exec.CommandContext(ctx, "qemu-system-x86_64", "-accel", "tcg", "-m", "768", "-display", "none", "-no-reboot", "-nic", "none",
		"-serial", "stdio", "-serial", "file:"+out+"/written", "-kernel", kernels[0], "-initrd", out+"/initrd",
		"-append", "console=ttyS0 quiet panic=-1 no_timer_check"), "")
	t.Log(result.Stdout, result.Stderr)
	require.Contains(t, result.Stdout, "kernel 6.1.")
	require.Contains(t, result.Stdout, "status 0\r")
	return result.Stdout, readContents(out + "/written")
}

func TestTheSameTestsPassOnDebiansKernel(t *testing.T) {
	console, _ := bootGuest(t, "/test -test.v -test.run '^TestKernel'", map[string]string{})
	require.Contains(t, console, "--- PASS: TestKernelRecordsEveryHostEvent")
}

const auditScript = `
mkdir -p /tmp/w/sub /tmp/log
cd /tmp/w
touch secret sub/sock
ln -s secret link
/sbin/auditd -n &
until /sbin/auditctl -s | grep -q '^pid [1-9]'; do sleep 0.1; done
/sbin/auditctl -R /rules
sh -c 'printf 1500 >/proc/self/loginuid; echo $$; exec /test act nine' </dev/null >/tmp/said || true
sh -c 'printf 1500 >/proc/self/loginuid; exec /test act links' </dev/null
/sbin/auditctl -m done
until grep -q "text=done" /tmp/log/audit.log; do sleep 0.1; done
echo said $(cat /tmp/said)
cat /tmp/log/audit.log >/dev/ttyS1
`

func TestShippedAuditdRulesReportEveryHostEvent(t *testing.T) {
	files := map[string]string{
		"rules": readContents(rig.Root("config", "hosts", "auditd.rules")), "etc/passwd": "root:x:0:0::/:/bin/sh\n", "etc/group": "root:x:0:\n",
		"etc/audit/auditd.conf": "log_file = /tmp/log/audit.log\nlog_format = ENRICHED\nname_format = USER\nname = guest\nspace_left = 2\nadmin_space_left = 1\n",
	}
	for _, program := range []string{"sbin/auditd", "sbin/auditctl"} {
		ldd := exec.Command("ldd", findGuestTool(program))
		ldd.Env = []string{"LD_LIBRARY_PATH=" + findGuestTool("lib/x86_64-linux-gnu") + ":" + findGuestTool("usr/lib/x86_64-linux-gnu")}
		libraries := rig.Run(t, ldd, "")
		require.Zero(t, libraries.Exit, "%s: run scripts/tools.sh guest", libraries.Stderr)
		files[program] = readContents(findGuestTool(program))
		for _, library := range regexp.MustCompile(`/\S+`).FindAllString(libraries.Stdout, -1) {
			files[strings.TrimPrefix(library, findGuestTool(""))] = readContents(library)
		}
	}
	console, log := bootGuest(t, auditScript, files)
	said := regexp.MustCompile(`said (\d+) ready (\d+) (\S+) \S+ (\d+)`).FindStringSubmatch(console)
	require.NotNil(t, said)

	summaries := hosttest.SummarizeLines(t, &auditd.Format, log)
	require.NotRegexp(t, "collector.gap|unreadable", strings.Join(summaries, "\n"))
	require.Subset(t, summaries, strings.Split(strings.NewReplacer("PID", said[1], "CHILD", said[2], "SERVER", said[3], "PAGE", said[4]).Replace(
		`PID before_file_access open /tmp/w/link
PID before_file_modification write /tmp/w/sub/caf%E9 (escaped)
PID after_file_operation rename /tmp/w/sub/caf%E9 /tmp/w/moved (escaped)
PID after_file_operation unlink /tmp/w/moved
PID after_file_operation mkdir /tmp/w/sub/inner
PID before_file_modification rmdir /tmp/w/sub ENOTEMPTY
PID before_network_operation 127.0.0.1:0 bind
PID before_network_operation SERVER connect in_progress
PID before_network_operation /tmp/w/sub/sock connect ECONNREFUSED
PID before_memory_protection_change PAGE 8192 5
CHILD process_creation PID
CHILD before_program_execution /test ["/test", "act", "wait", "", "two words"]
PID before_process_access CHILD ptrace
PID before_process_access CHILD kill SIGKILL
PID process_exit 7`), "\n"))

	// The audit log has a descriptor's path only from the open that returned it.
	operations := strings.Join(filterRecords(summaries, "after_file_operation"), "\n")
	for _, expected := range []string{
		"mkdir /tmp/w/links/d0", "mkdir /tmp/w/links/d1", "mkdir /tmp/w/links/d2", "mkdir /tmp/w/links/d3", "mkdir /tmp/w/links/d4", "mkdir /tmp/w/links/d5",
		"write /tmp/w/links/new", "rename /tmp/w/links/new /tmp/w/links/main.c", "unlink /tmp/w/links/hard", "rmdir /tmp/w/links/d0",
		"chmod /tmp/w/links/main.c", "mkdir /proc/PID/cwd/links/by-child (unresolved)",
	} {
		require.Regexp(t, "(?m) after_file_operation "+strings.ReplaceAll(regexp.QuoteMeta(expected), "PID", `\d+`)+"$", operations)
	}
}
