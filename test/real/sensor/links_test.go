//go:build real && linux

package sensor

import (
	"fmt"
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
	"golang.org/x/sys/unix"

	"github.com/agentaudit/agentaudit/internal/schema"
	"github.com/agentaudit/agentaudit/internal/sensor"
	"github.com/agentaudit/agentaudit/test/rig"
	"github.com/agentaudit/agentaudit/test/rig/model"
)

// actThroughLinks changes files by every form of /proc's links. It gives each
// descriptor's number to another directory as soon as the call has returned.
func actThroughLinks() {
	runtime.LockOSThread()
	check(os.MkdirAll("links", 0o700))
	withDescriptor := func(name string, use func(fd string)) {
		fd := must(unix.Open(name, unix.O_RDONLY, 0))
		use(strconv.Itoa(fd))
		check(unix.Close(fd))
		must(unix.Open("/", unix.O_RDONLY|unix.O_CLOEXEC, 0))
	}
	own := fmt.Sprint("/proc/", os.Getpid())
	for i, prefix := range []string{
		"/proc/self/fd/", "/proc/thread-self/fd/", "/dev/fd/", "//proc/./self//fd/", own + "/fd/", fmt.Sprint("/proc/self/task/", unix.Gettid(), "/fd/"),
	} {
		withDescriptor("links", func(fd string) { check(unix.Mkdir(fmt.Sprint(prefix, fd, "/d", i), 0o700)) })
	}
	withDescriptor("links", func(fd string) {
		directory := "/proc/self/fd/" + fd
		check(os.WriteFile(directory+"/new", []byte("#!/bin/sh\n"), 0o700))
		check(unix.Rename(directory+"/new", directory+"/main.c"))
		check(unix.Link(directory+"/main.c", "/proc/self/cwd/links/hard"))
		check(unix.Unlink(directory + "/hard"))
		check(unix.Bind(must(unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM, 0)), &unix.SockaddrUnix{Name: directory + "/socket"}))
	})
	check(unix.Rmdir("/proc/self/root" + must(os.Getwd()) + "/links/d0"))
	withDescriptor("links/main.c", func(fd string) {
		check(unix.Chmod("/proc/self/fd/"+fd, 0o755))
		check(unix.Dup3(must(strconv.Atoi(fd)), 200, 0))
		_ = unix.Unlink("/proc/self/fd/200")
		check(exec.Command("/dev/fd/200").Run())
	})
	// The child uses its parent's link.
	child := exec.Command("mkdir", own+"/cwd/links/by-child")
	child.Path, child.Err, child.Dir = "/bin/mkdir", nil, "/"
	check(child.Run())
	check(unix.Chdir("/proc/self"))
	check(unix.Chmod("fd/200", 0o700))
}

func TestKernelResolvesProcLinksBeforeTheDescriptorCloses(t *testing.T) {
	for name, cloneFlags := range map[string]uintptr{"host": 0, "nested pid namespace": syscall.CLONE_NEWPID} {
		t.Run(name, func(t *testing.T) {
			dir := newWorkDirectory(t)
			cmd, inferred := newWorkloadCommand(executablePath(), dir, "links"), ""
			if cloneFlags != 0 {
				cmd, inferred = exec.Command("/bin/sh", "-c", `mount -t proc proc /proc && exec "$0" act links`, executablePath()), " (inferred)"
				cmd.Dir, cmd.SysProcAttr = dir, &syscall.SysProcAttr{Cloneflags: cloneFlags, Unshareflags: syscall.CLONE_NEWNS}
			}
			a := start(t, cmd)
			// The sensor is read only after the process has exited.
			lines := summarizeRecords(recordWithSensor(t, func(c *sensor.Config) { c.PIDs = []int{a.Process.Pid} }, func(*sensor.Sensor) { a.run() }))
			require.True(t, a.ProcessState.Success())
			for i := range lines {
				_, lines[i], _ = strings.Cut(strings.ReplaceAll(lines[i], dir, "DIR"), " ")
			}
			require.Subset(t, lines, strings.Split(strings.ReplaceAll(`after_file_operation mkdir DIR/links/d0
after_file_operation mkdir DIR/links/d1
after_file_operation mkdir DIR/links/d2
after_file_operation mkdir DIR/links/d3
after_file_operation mkdir DIR/links/d4 INFERRED
after_file_operation mkdir DIR/links/d5 INFERRED
after_file_operation write DIR/links/new
after_file_operation rename DIR/links/new DIR/links/main.c
after_file_operation link DIR/links/main.c DIR/links/hard
after_file_operation unlink DIR/links/hard
before_network_operation DIR/links/socket bind
after_file_operation rmdir DIR/links/d0
after_file_operation chmod DIR/links/main.c
before_file_modification unlink /proc/self/fd/200 EPERM (unresolved)
before_program_execution DIR/links/main.c ["/bin/sh", "/dev/fd/200"]
after_file_operation mkdir DIR/links/by-child INFERRED`, " INFERRED", inferred), "\n"))
			require.True(t, slices.ContainsFunc(filterRecords(lines, "after_file_operation chmod /proc/"), func(line string) bool {
				return strings.HasSuffix(line, "/fd/200 (unresolved)")
			}), "a link that is reached by a relative name is marked: %q", lines)
		})
	}
}

func TestClaudeCodesEditNamesTheEditedFile(t *testing.T) {
	c := rig.StartCollector(t, "host.yaml")
	claude := installClaudeCode(t, c)
	file := filepath.Join(must(filepath.EvalSymlinks(claude.Work)), "main.c")
	require.NoError(t, os.WriteFile(file, []byte("int old;\n"), 0o600))
	claude.Model.Script(model.Step{Tool: "Read", Input: model.Input{"file_path": file}},
		model.Step{Tool: "Edit", Input: model.Input{"file_path": file, "old_string": "old", "new_string": "new"}}, model.Step{Text: "Done."})
	out, err := claude.Run("Edit.")
	require.NoError(t, err, out)
	require.Equal(t, "int new;\n", readContents(file), out)

	changes := c.Records().WithEvent(schema.HostAfterFileOperation)
	destinations := changes.Texts("what", "destination_path")
	require.Contains(t, destinations, file)
	require.Empty(t, filterRecords(append(destinations, changes.Texts("what", "file_path")...), "/proc/self/fd/"))
}
