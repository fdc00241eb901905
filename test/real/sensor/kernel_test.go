//go:build real && linux

package sensor

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/format"
	"github.com/agentaudit/agentaudit/internal/format/formattest"
	"github.com/agentaudit/agentaudit/internal/format/host/hosttest"
	"github.com/agentaudit/agentaudit/internal/platform/procinfo"
	"github.com/agentaudit/agentaudit/internal/record"
	"github.com/agentaudit/agentaudit/internal/schema"
	"github.com/agentaudit/agentaudit/internal/sensor"
	"github.com/agentaudit/agentaudit/test/rig"
)

// A workload is a started program that waits for a line on its standard input.
type workload struct {
	*exec.Cmd
	cue io.WriteCloser
	out *bufio.Reader
}

func newWorkloadCommand(program, dir string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, append([]string{"act"}, args...)...)
	cmd.Dir, cmd.Env = dir, []string{}
	return cmd
}

func start(t *testing.T, cmd *exec.Cmd) workload {
	cmd.Stderr = os.Stderr
	a := workload{cmd, must(cmd.StdinPipe()), bufio.NewReader(must(cmd.StdoutPipe()))}
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Process.Kill() })
	require.Equal(t, "ready\n", must(a.out.ReadString('\n')))
	return a
}

func (a workload) run() string {
	check(a.cue.Close())
	said := must(io.ReadAll(a.out))
	_ = a.Wait() // The records say how it ended.
	return string(said)
}

func executablePath() string { return must(os.Executable()) }

// privateCopy is a program that nothing else on the machine can be running.
func privateCopy(t *testing.T, name string) string {
	path := filepath.Join(newWorkDirectory(t), name)
	require.NoError(t, os.WriteFile(path, must(os.ReadFile(executablePath())), 0o755))
	return path
}

func newWorkDirectory(t *testing.T) string {
	dir := must(filepath.EvalSymlinks(rig.TempDir(t)))
	require.NoError(t, os.Chmod(dir, 0o755))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "secret"), nil, 0o644))
	return dir
}

// recordWithSensor runs do under a sensor that is read only afterwards.
func recordWithSensor(t *testing.T, configure func(*sensor.Config), do func(*sensor.Sensor), own ...string) (records []record.Record) {
	cfg := sensor.DefaultConfig()
	configure(&cfg)
	s, err := sensor.Open(cfg, own)
	require.NoError(t, err)
	defer s.Close()
	do(s)
	s.Stop()
	for {
		events, err := s.Read()
		if errors.Is(err, io.EOF) {
			return records
		}
		require.NoError(t, err)
		logs, _ := formattest.DecodeBatch(format.Batch{Format: events.Format(), Inputs: make([]format.RawInput, events.Len()), Kinds: []schema.Kind{schema.Host}})
		records = slices.AppendSeq(records, record.All(logs))
	}
}

func summarizeRecords(records []record.Record) []string {
	return hosttest.Summarize(slices.Values(records))
}

func listReadPaths(a workload, dir string) string {
	return fmt.Sprintf("%d before_file_access open %s/secret", a.Process.Pid, dir)
}

func TestKernelRecordsEveryHostEvent(t *testing.T) {
	dir, elsewhere := newWorkDirectory(t), newWorkDirectory(t)
	for _, d := range []string{dir, elsewhere} {
		require.NoError(t, errors.Join(os.Mkdir(d+"/sub", 0o700), os.Symlink("secret", d+"/link"), os.WriteFile(d+"/sub/sock", nil, 0o600)))
	}
	inside, outside := start(t, newWorkloadCommand(executablePath(), dir, "nine")), start(t, newWorkloadCommand(executablePath(), elsewhere, "nine"))
	var said []string
	began := time.Now()
	records := recordWithSensor(t, func(c *sensor.Config) { c.PIDs = []int{inside.Process.Pid} }, func(*sensor.Sensor) {
		require.NotEmpty(t, outside.run())
		said = strings.Fields(inside.run())
	})
	require.Len(t, said, 4)

	expected := strings.Split(strings.NewReplacer("PID", strconv.Itoa(inside.Process.Pid), "CHILD", said[0], "SERVER", said[1],
		"CLIENT", said[2], "PAGE", said[3], "DIR", dir, "SELF", executablePath()).Replace(`PID before_file_access open DIR/secret
PID before_file_access open DIR/.ssh/absent ENOENT
PID before_file_modification write DIR/sub/caf%E9 (escaped)
PID after_file_operation write DIR/sub/caf%E9 (escaped)
PID before_file_modification rename DIR/sub/caf%E9 DIR/moved (escaped)
PID after_file_operation rename DIR/sub/caf%E9 DIR/moved (escaped)
PID before_file_modification unlink DIR/moved
PID after_file_operation unlink DIR/moved
PID before_file_modification mkdir DIR/sub/inner
PID after_file_operation mkdir DIR/sub/inner
PID before_file_modification rmdir DIR/sub ENOTEMPTY
PID before_network_operation SERVER bind
PID before_network_operation SERVER listen
PID before_network_operation CLIENT SERVER connect in_progress
PID before_network_operation DIR/sub/sock connect ECONNREFUSED
PID before_memory_protection_change PAGE 8192 5
CHILD process_creation PID
CHILD before_program_execution SELF ["SELF", "act", "wait", "", "two words"]
PID before_process_access CHILD ptrace
PID before_process_access CHILD kill SIGKILL
CHILD process_exit SIGKILL
PID process_exit 7`), "\n")

	// Go's runtime adds three things: it reads the listen backlog, tries out IPv6, and tries out pidfds in a child.
	// The protobuf library reads its own program at the start.
	trial := ""
	actual := slices.DeleteFunc(summarizeRecords(records), func(line string) bool {
		pid, _, _ := strings.Cut(line, " ")
		if trial == "" && pid != said[0] && strings.HasSuffix(line, fmt.Sprint("process_creation ", inside.Process.Pid)) {
			trial = pid
		}
		return pid == trial || line == said[0]+" before_file_access open "+executablePath() ||
			strings.HasSuffix(line, "/somaxconn") || strings.Contains(line, " bind") && !strings.Contains(line, said[1])
	})
	// The child's end and the return of the call that caused it can come in either order.
	require.ElementsMatch(t, expected, actual)
	require.Equal(t, expected[:19], actual[:19])
	for _, r := range records {
		require.WithinRange(t, r.Occurred(), began, time.Now())
		require.Equal(t, executablePath(), r.Get("process.executable.path").Str())
		require.False(t, r.Get(record.Missing).IsSet())
	}
}

func TestKernelFollowsAnExecutableByPathAndNotByName(t *testing.T) {
	dir, program, sameNameProgram := newWorkDirectory(t), privateCopy(t, "agent"), privateCopy(t, "agent")
	early := start(t, newWorkloadCommand(program, dir, "read", "secret", "1"))
	var late workload
	lines := summarizeRecords(recordWithSensor(t, func(c *sensor.Config) { c.Executables = []string{program} }, func(*sensor.Sensor) {
		start(t, newWorkloadCommand(sameNameProgram, dir, "read", "secret", "1")).run()
		early.run()
		late = start(t, newWorkloadCommand(program, dir, "read", "secret", "1"))
		late.run()
	}))
	require.Equal(t, []string{listReadPaths(early, dir), listReadPaths(late, dir)}, filterRecords(lines, "secret", "open"))
}

func filterRecords(lines []string, words ...string) []string {
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(line, word) })
	})
}

func TestKernelFollowsAUser(t *testing.T) {
	// No account has such a number, and no other run of this test has this one.
	uid := 3_000_000_000 + uint32(os.Getpid())
	dir := newWorkDirectory(t)
	cmd := newWorkloadCommand(privateCopy(t, "agent"), dir, "read", "secret", "1")
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uid, Gid: uid}}
	inside, outside := start(t, cmd), start(t, newWorkloadCommand(executablePath(), dir, "read", "secret", "1"))
	lines := summarizeRecords(recordWithSensor(t, func(c *sensor.Config) { c.Users = []string{fmt.Sprint(uid)} }, func(*sensor.Sensor) {
		outside.run()
		inside.run()
	}))
	require.Equal(t, []string{listReadPaths(inside, dir), fmt.Sprint(inside.Process.Pid, " process_exit 0")}, lines)
}

func TestKernelFollowsACgroupAndThoseBelowIt(t *testing.T) {
	mounts := must(procfs.GetMounts())
	i := slices.IndexFunc(mounts, func(m *procfs.MountInfo) bool { return m.FSType == "cgroup2" })
	require.NotEqual(t, -1, i, "no cgroup2 file system is mounted")
	// Below the test's own, so that its processes stay under whatever limits it has.
	_, own, _ := strings.Cut("\n"+string(must(os.ReadFile("/proc/self/cgroup"))), "\n0::")
	group := must(os.MkdirTemp(filepath.Join(mounts[i].MountPoint, strings.TrimSpace(own)), "agentaudit-test"))
	require.NoError(t, os.Mkdir(group+"/inner", 0o700))
	t.Cleanup(func() { require.NoError(t, errors.Join(os.Remove(group+"/inner"), os.Remove(group))) })

	dir := newWorkDirectory(t)
	inside, outside := start(t, newWorkloadCommand(executablePath(), dir, "read", "secret", "1")), start(t, newWorkloadCommand(executablePath(), dir, "read", "secret", "1"))
	require.NoError(t, os.WriteFile(group+"/inner/cgroup.procs", fmt.Append(nil, inside.Process.Pid), 0))
	lines := summarizeRecords(recordWithSensor(t, func(c *sensor.Config) { c.Cgroups = []string{group} }, func(*sensor.Sensor) {
		outside.run()
		inside.run()
	}))
	require.Equal(t, []string{listReadPaths(inside, dir), fmt.Sprint(inside.Process.Pid, " process_exit 0")}, lines)
}

func TestKernelCountsBufferOverflowInAGap(t *testing.T) {
	const opens = 3000
	dir := newWorkDirectory(t)
	a := start(t, newWorkloadCommand(executablePath(), dir, "read", "secret", strconv.Itoa(opens)))
	records := recordWithSensor(t, func(c *sensor.Config) { c.BufferKiB = 64 }, func(s *sensor.Sensor) {
		s.Follow(must(procinfo.Lookup(a.Process.Pid)))
		a.run()
	})
	gaps := slices.DeleteFunc(slices.Clone(records), func(r record.Record) bool { return r.EventName() != schema.Gap })
	require.Len(t, gaps, 1)
	require.Equal(t, "sensor_overflow", gaps[0].Claim("cause").Str())
	lost, _ := gaps[0].Claim("lost").Int()
	require.Equal(t, opens+1, len(records)-1+int(lost), "the opens and the exit are each recorded or counted")
}

func TestKernelIgnoresOurProgramsButNotTheirImitations(t *testing.T) {
	dir, ours, changed := newWorkDirectory(t), privateCopy(t, "agentaudit-hook"), privateCopy(t, "agentaudit")
	sameNameProgram := privateCopy(t, "agentaudit-hook")
	var expected []string
	lines := summarizeRecords(recordWithSensor(t, func(c *sensor.Config) { c.Executables = []string{ours, changed, sameNameProgram} }, func(*sensor.Sensor) {
		require.NoError(t, os.WriteFile(changed, must(os.ReadFile(executablePath())), 0o755))
		start(t, newWorkloadCommand(ours, dir, "read", "secret", "1")).run()
		start(t, newWorkloadCommand(ours, dir, "write", "made")).run()
		for _, program := range []string{changed, sameNameProgram} {
			a := start(t, newWorkloadCommand(program, dir, "read", "secret", "1"))
			a.run()
			expected = append(expected, listReadPaths(a, dir))
		}
	}, ours, changed))
	require.Equal(t, expected, filterRecords(lines, "secret", "open"))
	require.Empty(t, filterRecords(lines, ours))
	require.Len(t, filterRecords(lines, "after_file_operation write "+dir+"/made"), 1, "what our programs change is still evidence")
}

func TestKernelMarksAPathTooDeepToResolve(t *testing.T) {
	dir := filepath.Join(newWorkDirectory(t), strings.Repeat("d/", 100))
	require.NoError(t, errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(dir+"/secret", nil, 0o600)))
	a := start(t, newWorkloadCommand(executablePath(), dir, "read", "secret", "1"))
	lines := summarizeRecords(recordWithSensor(t, func(c *sensor.Config) { c.PIDs = []int{a.Process.Pid} }, func(*sensor.Sensor) { a.run() }))
	require.Regexp(t, `open (d/)+secret \(unresolved\)$`, lines[0])
}
