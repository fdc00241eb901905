package auditd_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/format/host/auditd"
	"github.com/agentaudit/agentaudit/internal/format/host/hosttest"
)

// formatEvent formats lines, each a record type and its fields, as one audit event with the given serial.
func formatEvent(serial uint32, lines ...string) string {
	for i, line := range lines {
		kind, fields, _ := strings.Cut(line, " ")
		lines[i] = fmt.Sprintf("type=%s msg=audit(1798911038.000:%d): %s", kind, serial, fields)
	}
	return strings.Join(lines, "\n")
}

const (
	syscallPrefix = "SYSCALL arch=c000003e ppid=1 pid=7 uid=0 success=yes syscall="
	proctitleLine = `PROCTITLE proctitle="x"`
)

func formatExitEvent(serial uint32) string {
	return formatEvent(serial, "SYSCALL arch=c000003e ppid=1 pid=7 syscall=231 a0=0", proctitleLine)
}

func TestEvents(t *testing.T) {
	const exitSummary = "7 process_exit 0"
	for name, c := range map[string]struct{ log, expected []string }{
		"an address above 2^63": {
			[]string{formatEvent(1, syscallPrefix+"10 exit=0 a0=ffffffffff600001 a1=20000000000001 a2=4", proctitleLine)},
			[]string{"7 before_memory_protection_change 18446744073699065857 9007199254740993 4"},
		},
		"a directory that was opened before the log began": {
			[]string{formatEvent(1, syscallPrefix+"263 exit=0 a0=5 a2=0", `CWD cwd="/home"`,
				`PATH item=0 name="/home" inode=9 dev=00:01 nametype=PARENT`, `PATH item=1 name="x" inode=10 dev=00:01 nametype=DELETE`, proctitleLine)},
			[]string{"7 before_file_modification unlink x (unresolved)", "7 after_file_operation unlink x (unresolved)"},
		},
		"a descriptor that was closed": {
			[]string{
				formatEvent(1, syscallPrefix+"2 exit=3 a1=0", `PATH item=0 name="/a" nametype=NORMAL`, proctitleLine),
				formatEvent(2, syscallPrefix+"3 exit=0 a0=3", proctitleLine), formatEvent(3, syscallPrefix+"0 exit=1 a0=3", proctitleLine),
			},
			[]string{"7 before_file_access open /a", "7 other close", "7 before_file_access read (unresolved)"},
		},
		"arm64 system call numbers": {
			[]string{formatEvent(1, "SYSCALL arch=c00000b7 pid=7 success=yes syscall=56 exit=3 a0=ffffffffffffff9c a2=0",
				`CWD cwd="/srv"`, `PATH item=0 name="a" nametype=NORMAL`, proctitleLine)},
			[]string{"7 before_file_access open /srv/a"},
		},
		"an argument that is not UTF-8": {
			[]string{formatEvent(1, syscallPrefix+"59 exit=0", `EXECVE argc=2 a0="50%" a1=FF`, `PATH item=0 name="/x" nametype=NORMAL`, proctitleLine)},
			[]string{`7 before_program_execution /x ["50%25", "%FF"] (escaped)`},
		},
		"a split argument in quotes": {
			[]string{formatEvent(1, syscallPrefix+"59 exit=0", `EXECVE argc=2 a0_len=4 a0[0]="ab"`, `EXECVE  a0[1]="cd" a1=""`, `PATH item=0 name="/x" nametype=NORMAL`, proctitleLine)},
			[]string{`7 before_program_execution /x ["abcd", ""]`},
		},
		"a user-space message cannot set the pid": {
			[]string{formatEvent(1, `USER uid=0 msg='x pid=1 res=success'`)}, []string{"other USER"},
		},
		"lost serials":               {[]string{formatExitEvent(1), formatExitEvent(5)}, []string{exitSummary, exitSummary, "collector.gap serial_gap 3"}},
		"out-of-order serials":       {[]string{formatExitEvent(1), formatExitEvent(3), formatExitEvent(2)}, []string{exitSummary, exitSummary, exitSummary}},
		"serial wraparound":          {[]string{formatExitEvent(1<<32 - 1), formatExitEvent(0), formatExitEvent(1)}, []string{exitSummary, exitSummary, exitSummary}},
		"serials lost at wraparound": {[]string{formatExitEvent(1<<32 - 2), formatExitEvent(1)}, []string{exitSummary, exitSummary, "collector.gap serial_gap 2"}},
		"a reboot": {
			[]string{formatExitEvent(900), formatEvent(4711, "DAEMON_START pid=3"), formatExitEvent(5), formatExitEvent(6)}, []string{exitSummary, "3 other DAEMON_START", exitSummary, exitSummary},
		},
		"daemon abort": {[]string{formatEvent(1, "DAEMON_ABORT pid=3")}, []string{"3 other DAEMON_ABORT", "collector.gap source_failed"}},
		"an invalid line does not affect adjacent events": {
			[]string{formatExitEvent(1), "garbage", formatExitEvent(2)},
			[]string{exitSummary, "unreadable 7 not an audit line, which starts with type=TYPE msg=audit(TIME:SERIAL)", exitSummary},
		},
	} {
		t.Run(name, func(t *testing.T) { require.Equal(t, c.expected, hosttest.SummarizeLines(t, &auditd.Format, c.log...)) })
	}
}

func TestMissingExecveLineMarksCommandTruncated(t *testing.T) {
	log := formatEvent(1, syscallPrefix+"59 exit=0", `EXECVE argc=3 a0="x"`, `EXECVE  a2="z"`, proctitleLine)
	encoded := hosttest.EncodeLines(t, &auditd.Format, log)
	require.Contains(t, encoded, `"agentaudit.command.truncated": true`)
	require.Contains(t, encoded, `"process.command_args": ["x"]`)
}

func TestReformattedLogIsRejectedWithHint(t *testing.T) {
	for log, expectedHint := range map[string]string{
		"type=SYSCALL msg=audit(01/02/2027 17:30:38.373:16) : arch=x86_64 syscall=execve": "ausearch --raw",
		strings.ReplaceAll(formatExitEvent(1), "\n", "\r"):                                "LF or CRLF",
	} {
		summaries := hosttest.SummarizeLines(t, &auditd.Format, log)
		require.Len(t, summaries, 1)
		require.Contains(t, summaries[0], expectedHint)
	}
}
