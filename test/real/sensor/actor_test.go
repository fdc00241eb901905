//go:build real && linux

// Package sensor tests the native sensor in the real kernel. Each test follows
// only processes that it started.
package sensor

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"syscall"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/agentaudit/agentaudit/test/rig/agentcli"
)

// The test program is also the traced workload: "act NAME" waits for a line, then runs that workload.
func TestMain(m *testing.M) {
	if len(os.Args) < 3 || os.Args[1] != "act" {
		os.Exit(agentcli.Main(m))
	}
	fmt.Println("ready")
	_, _ = bufio.NewReader(os.Stdin).ReadString('\n')
	switch os.Args[2] {
	case "nine":
		performHostOperations()
	case "links":
		actThroughLinks()
	case "read":
		for range must(strconv.Atoi(os.Args[4])) {
			check(must(os.Open(os.Args[3])).Close())
		}
	case "write":
		check(os.WriteFile(os.Args[3], nil, 0o600))
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// performHostOperations causes each of the nine host events, by relative names, and prints the numbers that it was given.
func performHostOperations() {
	must(os.ReadFile("link")) // To secret.
	_, _ = os.ReadFile("absent")
	_, _ = os.ReadFile(".ssh/absent")
	check(os.WriteFile("sub/caf\xe9", []byte("x"), 0o600))
	sub := int(must(os.Open("sub")).Fd())
	check(unix.Renameat(sub, "caf\xe9", unix.AT_FDCWD, "moved"))
	check(unix.Unlink("moved"))
	check(unix.Mkdirat(sub, "inner", 0o700))
	_ = unix.Rmdir("sub") // It is not empty.

	l := must(net.Listen("tcp4", "127.0.0.1:0"))
	conn := must(net.Dial("tcp4", l.Addr().String()))
	_, _ = net.Dial("unix", "sub/sock") // It is a plain file.

	page := must(unix.Mmap(-1, 0, 8192, unix.PROT_READ, unix.MAP_PRIVATE|unix.MAP_ANON))
	check(unix.Mprotect(page, unix.PROT_READ|unix.PROT_WRITE))
	check(unix.Mprotect(page, unix.PROT_READ|unix.PROT_EXEC))

	child := exec.Command(must(os.Executable()), "act", "wait", "", "two words")
	must(child.StdinPipe())
	ready := must(child.StdoutPipe())
	check(child.Start())
	must(bufio.NewReader(ready).ReadString('\n'))
	runtime.LockOSThread()
	check(unix.PtraceSeize(child.Process.Pid))
	check(syscall.Kill(child.Process.Pid, syscall.SIGKILL))
	_ = child.Wait()

	fmt.Println(child.Process.Pid, l.Addr(), conn.LocalAddr(), uintptr(unsafe.Pointer(&page[0])))
	os.Exit(7)
}
