// Package rig runs the built programs and their real counterparts, for tests and
// benchmarks. Everything that it starts lives in a temporary directory and on loopback.
package rig

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/rogpeppe/go-internal/lockedfile"
)

// T is the part of testing.TB that the rig needs, so that benchmarks can use it too.
type T interface {
	Helper()
	Cleanup(func())
	Fatalf(format string, args ...any)
}

func check(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// Root returns a path in the repository.
func Root(path ...string) string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(append([]string{filepath.Dir(file), "..", ".."}, path...)...)
}

var build = sync.OnceValue(func() error {
	// go test reuses a result until a file that the test looked at changes.
	err := filepath.WalkDir(Root(), func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() && (entry.Name() == ".git" || path == Root("bin") || path == Root("dist")) {
			return fs.SkipDir
		}
		_, err = os.Stat(path)
		return err
	})
	if err = errors.Join(err, os.MkdirAll(Root("bin"), 0o750)); err != nil {
		return err
	}
	// Several packages' tests build into one directory.
	unlock, err := lockedfile.MutexAt(Root("bin", ".lock")).Lock()
	if err != nil {
		return err
	}
	defer unlock()
	if out, err := exec.Command("make", "-C", Root(), "build").CombinedOutput(); err != nil {
		return fmt.Errorf("make build: %w\n%s", err, out)
	}
	return nil
})

// Program returns the path of one of our three programs, built from this tree.
// AGENTAUDIT_TEST_PROGRAMS names a directory with other builds, such as a release's,
// to check that a regression test fails there.
func Program(t T, name string) string {
	t.Helper()
	if directory := os.Getenv("AGENTAUDIT_TEST_PROGRAMS"); directory != "" {
		return filepath.Join(directory, name)
	}
	check(t, build())
	return Root("bin", name)
}

// Tools returns the directory into which scripts/tools.sh installs.
func Tools() string {
	cache := cmp.Or(os.Getenv("XDG_CACHE_HOME"), filepath.Join(os.Getenv("HOME"), ".cache"))
	return cmp.Or(os.Getenv("AGENTAUDIT_TOOLS"), filepath.Join(cache, "agentaudit", "tools"))
}

// Tool returns the path of a program that scripts/tools.sh installed.
func Tool(t T, tool, program string) string {
	t.Helper()
	path := filepath.Join(Tools(), tool, "bin", program)
	if _, err := os.Stat(path); err != nil {
		t.Fatalf("%v: run scripts/tools.sh %s", err, tool)
	}
	return path
}

// TempDir returns a temporary directory whose path is short enough to hold a socket.
func TempDir(t T) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "aa")
	check(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}

// WriteFile writes a scratch file and returns its path.
func WriteFile(t T, name, text string) string {
	t.Helper()
	path := filepath.Join(TempDir(t), name)
	check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// FreeAddress returns a loopback address that stays free for the test, even while its
// server is down: the kernel gives connections only higher ports, and the UDP port
// of the same number is bound to reserve it against other tests.
func FreeAddress(t T) string {
	t.Helper()
	const lowest, count = 20_000, 12_000
	for range count {
		address := fmt.Sprint("127.0.0.1:", lowest+rand.IntN(count))
		claim, err := net.ListenPacket("udp", address)
		if err != nil {
			continue
		}
		t.Cleanup(func() { claim.Close() })
		if l, err := net.Listen("tcp", address); err == nil {
			check(t, l.Close())
			return address
		}
	}
	t.Fatalf("no loopback port is free")
	return ""
}

const waitTimeout = 2 * time.Minute

// WaitUntil waits up to two minutes for done to hold.
func WaitUntil(t T, what string, done func() bool) {
	t.Helper()
	pause := time.Millisecond
	for deadline := time.Now().Add(waitTimeout); !done(); pause = min(2*pause, 20*time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting for %s", what)
		}
		time.Sleep(pause)
	}
}

// A Result is how a program ended.
type Result struct {
	Stdout, Stderr string
	Exit           int
}

// Run runs a command to its end with the given input.
func Run(t T, cmd *exec.Cmd, stdin string) Result {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	if err := cmd.Run(); !errors.As(err, new(*exec.ExitError)) {
		check(t, err)
	}
	return Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// ReadMemoryMB returns a line of a Linux process's status in MB: VmHWM is its peak, VmRSS what it has now.
func ReadMemoryMB(t T, pid int, line string) float64 {
	t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	check(t, err)
	_, rest, _ := strings.Cut(string(status), line+":")
	var kb float64
	_, err = fmt.Sscan(rest, &kb)
	check(t, err)
	return kb * 1024 / 1e6
}
