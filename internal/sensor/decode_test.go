//go:build linux && (amd64 || arm64)

package sensor

import (
	"encoding/binary"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/plog"
	"golang.org/x/sys/unix"

	"github.com/agentaudit/agentaudit/internal/format"
	"github.com/agentaudit/agentaudit/internal/format/host/hosttest"
	"github.com/agentaudit/agentaudit/internal/record"
)

// entry spells a call as the kernel does. A pid this large is no process's.
func entry(call uint16, parts ...string) []byte {
	return entryOf(probesHeader{Call: call}, parts...)
}

func entryOf(h probesHeader, parts ...string) []byte {
	h.Kind, h.Pid = probesKindKIND_CALL, 9999999
	for i := range parts {
		h.PartEnd[i] = uint16(len(strings.Join(parts[:i+1], "")))
	}
	raw, _ := binary.Append(nil, binary.LittleEndian, h)
	return append(raw, strings.Join(parts, "")...)
}

func records(d *decoder, raw []byte) plog.LogRecordSlice {
	out := format.Output{List: plog.NewLogRecordSlice()}
	if add := d.decode(raw); add != nil {
		add(&out)
	}
	return out.List
}

func TestDefaultFiltersLeaveOutOnlyWhatTheyName(t *testing.T) {
	for name, kept := range map[string]bool{
		"/usr/lib/libc.so.6": false, "/etc/ld.so.cache": false, "/proc/9999999/maps": false,
		"/proc/9999999/environ": true, "/proc/9999999/task/9999999/mem": true,
		"/usr/library/x": true, "/etc/ld.so.cache~": true, "/proc/1/environ": true, "/proc/self/root/etc/shadow": true, "/home/dev/usr/lib/x": true,
	} {
		names := strings.Split(name[1:], "/")
		slices.Reverse(names)
		list := records(newDecoder(DefaultConfig().Ignore, nil), entry(unix.SYS_OPENAT, "", strings.Join(names, "\x00")+"\x00"))
		require.Equal(t, kept, list.Len() == 1, name)
		if kept {
			require.Equal(t, name, record.Record{LogRecord: list.At(0)}.Claim("file_path").Str())
		}
	}
	climbing := entry(unix.SYS_OPENAT, "/usr/lib/../../etc/shadow\x00", "")
	require.Equal(t, 1, records(newDecoder(DefaultConfig().Ignore, nil), climbing).Len())
}

func TestWhatAnInvestigatorAsksForGetsPastTheFilters(t *testing.T) {
	failed := func(errno unix.Errno) probesHeader { return probesHeader{Call: unix.SYS_OPENAT, Result: -int64(errno)} }
	folder := probesHeader{Call: unix.SYS_OPENAT, Flags: probesFlagFLAG_DIRECTORY}
	connect := probesHeader{Call: unix.SYS_CONNECT, Result: -int64(unix.ENOENT)}
	for i, c := range []struct {
		raw  []byte
		want string
	}{
		{entryOf(failed(unix.ENOENT), "/home/dev/.aws/credentials\x00", ""), "before_file_access open /home/dev/.aws/credentials ENOENT"},
		{entryOf(failed(unix.ENOENT), "/home/dev/.awsome\x00", ""), ""},
		{entryOf(failed(unix.EACCES), "/usr/lib/private\x00", ""), "before_file_access open /usr/lib/private EACCES"},
		{entryOf(failed(unix.ENAMETOOLONG), "/dear diary\x00", ""), "before_file_access open ENAMETOOLONG (unresolved)"},
		{entryOf(folder, "", ".ssh\x00root\x00"), "before_file_access open /root/.ssh"},
		{entryOf(folder, "", "src\x00"), ""},
		{entryOf(connect, "\x01\x00/run/docker.sock"), "before_network_operation /run/docker.sock connect ENOENT"},
		{entryOf(connect, "\x01\x00/run/nscd/socket"), ""},
		{entryOf(probesHeader{Call: unix.SYS_PIDFD_SEND_SIGNAL, Args: [6]uint64{3, 9}}), "before_process_access kill SIGKILL"},
		{entry(unix.SYS_PIDFD_SEND_SIGNAL), ""},
	} {
		got := ""
		for _, lr := range records(newDecoder(DefaultConfig().Ignore, nil), c.raw).All() {
			got += hosttest.Summarize(slices.Values([]record.Record{{LogRecord: lr}}))[0]
		}
		require.Equal(t, c.want, strings.TrimPrefix(got, "9999999 "), i)
	}
}

func TestOnlyTheFirstReadOfABuildCacheIsRecorded(t *testing.T) {
	d, digest := newDecoder(DefaultConfig().Ignore, nil), strings.Repeat("1f", 32)
	open := func(flags uint64, name string) int {
		return records(d, entryOf(probesHeader{Call: unix.SYS_OPENAT, Args: [6]uint64{2: flags}}, name+"\x00", "")).Len()
	}
	require.Equal(t, 1, open(unix.O_RDONLY, "/cache/1f/"+digest+"-a"))
	require.Equal(t, 0, open(unix.O_RDONLY, "/cache/1f/"+digest+"-d"))
	require.Equal(t, 2, open(unix.O_WRONLY, "/cache/1f/"+digest+"-d"))
	for _, name := range []string{"/cache/1f/" + digest, "/cache/2e/" + digest + "-d", "/cache/1f/" + digest[:63] + "x-d", "/other/1f/" + digest + "-d"} {
		require.Equal(t, 1, open(unix.O_RDONLY, name), name)
	}
}

func TestCallsHaveThisProcessorsNumbers(t *testing.T) {
	for number, name := range map[int]string{
		unix.SYS_OPENAT: "openat", unix.SYS_RENAMEAT2: "renameat2", unix.SYS_CONNECT: "connect", unix.SYS_MPROTECT: "mprotect",
		unix.SYS_RT_SIGQUEUEINFO: "rt_sigqueueinfo",
	} {
		require.Equal(t, name, calls()[number].name)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(entry(unix.SYS_OPENAT, "", "passwd\x00etc\x00"))
	f.Add(entry(unix.SYS_RENAMEAT2, "a\x00", "tmp\x00", "/b\x00", ""))
	f.Add(entry(unix.SYS_CONNECT, "\x01\x00\x00name"))
	d := newDecoder(DefaultConfig().Ignore, nil)
	f.Fuzz(func(t *testing.T, raw []byte) { require.LessOrEqual(t, records(d, raw).Len(), 3) })
}
