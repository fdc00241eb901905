package auditd_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/format/host/auditd"
	"github.com/agentaudit/agentaudit/internal/format/host/hosttest"
)

func TestOmittedArgumentsAreEmptyOnlyWithinLine(t *testing.T) {
	for expected, lines := range map[string][]string{
		`["", "", "c"]`:  {`EXECVE argc=3 a2="c"`},
		`["a", "", "c"]`: {`EXECVE argc=3 a0="a" a2_len=1 a2[0]="c"`},
		`["a"]`:          {`EXECVE argc=4 a0="a"`, `EXECVE  a2="c" a3="d"`},
		`["b"]`:          {`EXECVE argc=2000000000 a0="b" a1999999999="c"`},
	} {
		log := formatEvent(1, append([]string{syscallPrefix + "59 exit=0", `PATH item=0 name="/x"`}, lines...)...)
		require.Equal(t, []string{"7 before_program_execution /x " + expected}, hosttest.SummarizeLines(t, &auditd.Format, log))
	}
}

func TestProcLinkResolution(t *testing.T) {
	open := formatEvent(1, syscallPrefix+"2 exit=16 a1=0", `PATH item=0 name="/srv/app" inode=9 dev=00:01 mode=040755 nametype=NORMAL`, proctitleLine)
	for _, tc := range []struct{ name, parentInode, expected string }{
		{"/proc/self/fd/16/main.c", "9", "/srv/app/main.c"},
		{"/dev/fd/16/main.c", "9", "/srv/app/main.c"},
		{"/proc/7/fd/16/src/main.c", "10", "/srv/app/src/main.c (inferred)"},
		{"/proc/thread-self/cwd/main.c", "2", "/home/main.c"},
		{"/proc/self/root/etc/passwd", "3", "/etc/passwd"},
		{"/proc/8/fd/4/main.c", "9", "/srv/app/main.c (inferred)"},
		{"/proc/8/fd/16/src/main.c", "10", "/proc/8/fd/16/src/main.c (unresolved)"},
		// The descriptor was reused for another directory.
		{"/proc/self/fd/16/main.c", "11", "/proc/self/fd/16/main.c (unresolved)"},
		{"/proc/self/fd/16", "4", "/proc/self/fd/16 (unresolved)"},
	} {
		unlink := formatEvent(2, syscallPrefix+"87 exit=0", `CWD cwd="/home"`, `PATH item=0 name="x" inode=`+tc.parentInode+` dev=00:01 nametype=PARENT`,
			`PATH item=1 name="`+tc.name+`" inode=20 dev=00:01 nametype=DELETE`, proctitleLine)
		require.Equal(t, "7 before_file_modification unlink "+tc.expected, hosttest.SummarizeLines(t, &auditd.Format, open, unlink)[1])
	}
}

func TestSyslogHeadersSeparateHosts(t *testing.T) {
	var log []string
	for line := range strings.Lines(formatExitEvent(1)) {
		log = append(log, "Sep 21 14:13:20 a audispd: "+strings.TrimSpace(line), "Sep 21 14:13:20 b audispd: "+strings.TrimSpace(line))
	}
	require.Equal(t, []string{"7 process_exit 0", "7 process_exit 0"}, hosttest.SummarizeLines(t, &auditd.Format, append(log, "-- Boot 0123 --")...))
	require.Regexp(t, `(?s)"host": "a".*"host": "b"`, hosttest.EncodeLines(t, &auditd.Format, log...))
}

func TestRsyslogEscapedSeparatorTerminatesFields(t *testing.T) {
	log := formatEvent(1, syscallPrefix+`2 exit=3 a1=0#035ARCH=x86_64`, `PATH item=0 name="/a#035B" nametype=NORMAL#035OUID="root"`, proctitleLine)
	log = "Sep 21 14:13:20 a audit: " + strings.ReplaceAll(log, "\n", "\nSep 21 14:13:20 a audit: ")
	require.Equal(t, []string{"7 before_file_access open /a#035B"}, hosttest.SummarizeLines(t, &auditd.Format, log))
}
