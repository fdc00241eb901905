package auditd

import (
	"strings"

	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
)

// syscallNames lists the supported system calls, by the value of "arch" and then by number.
var syscallNames = map[string]map[int64]string{
	// x86-64
	"c000003e": {
		0: "read", 1: "write", 2: "open", 3: "close", 10: "mprotect", 17: "pread64", 18: "pwrite64", 19: "readv",
		20: "writev", 32: "dup", 33: "dup2", 41: "socket", 42: "connect", 43: "accept", 44: "sendto", 46: "sendmsg",
		49: "bind", 50: "listen", 56: "clone", 57: "fork", 58: "vfork", 59: "execve", 60: "exit", 62: "kill", 72: "fcntl",
		76: "truncate", 77: "ftruncate", 82: "rename", 83: "mkdir", 84: "rmdir", 85: "creat", 86: "link", 87: "unlink",
		88: "symlink", 90: "chmod", 91: "fchmod", 92: "chown", 93: "fchown", 94: "lchown", 101: "ptrace", 165: "mount",
		200: "tkill", 231: "exit_group", 234: "tgkill", 257: "openat", 258: "mkdirat", 260: "fchownat", 263: "unlinkat",
		264: "renameat", 265: "linkat", 266: "symlinkat", 268: "fchmodat", 288: "accept4", 292: "dup3", 295: "preadv",
		296: "pwritev", 307: "sendmmsg", 310: "process_vm_readv", 311: "process_vm_writev", 316: "renameat2",
		322: "execveat", 327: "preadv2", 328: "pwritev2", 329: "pkey_mprotect", 425: "io_uring_setup", 435: "clone3",
		437: "openat2", 452: "fchmodat2",
	},
	// arm64
	"c00000b7": {
		23: "dup", 24: "dup3", 25: "fcntl", 34: "mkdirat", 35: "unlinkat", 36: "symlinkat", 37: "linkat", 38: "renameat",
		40: "mount", 45: "truncate", 46: "ftruncate", 52: "fchmod", 53: "fchmodat", 54: "fchownat", 55: "fchown",
		56: "openat", 57: "close", 63: "read", 64: "write", 65: "readv", 66: "writev", 67: "pread64", 68: "pwrite64",
		69: "preadv", 70: "pwritev", 93: "exit", 94: "exit_group", 117: "ptrace", 129: "kill", 130: "tkill", 131: "tgkill",
		198: "socket", 200: "bind", 201: "listen", 202: "accept", 203: "connect", 206: "sendto", 211: "sendmsg",
		220: "clone", 221: "execve", 226: "mprotect", 242: "accept4", 269: "sendmmsg", 270: "process_vm_readv",
		271: "process_vm_writev", 276: "renameat2", 281: "execveat", 286: "preadv2", 287: "pwritev2",
		288: "pkey_mprotect", 425: "io_uring_setup", 435: "clone3", 437: "openat2", 452: "fchmodat2",
	},
	// i386, which any x86-64 process can call into
	"40000003": {
		1: "exit", 2: "fork", 3: "read", 4: "write", 5: "open", 6: "close", 8: "creat", 9: "link", 10: "unlink", 11: "execve",
		15: "chmod", 16: "lchown", 21: "mount", 26: "ptrace", 37: "kill", 38: "rename", 39: "mkdir", 40: "rmdir", 41: "dup",
		55: "fcntl", 63: "dup2", 83: "symlink", 92: "truncate", 93: "ftruncate", 94: "fchmod", 95: "fchown", 120: "clone",
		125: "mprotect", 145: "readv", 146: "writev", 180: "pread64", 181: "pwrite64", 182: "chown", 190: "vfork",
		238: "tkill", 252: "exit_group", 270: "tgkill", 295: "openat", 296: "mkdirat", 298: "fchownat", 301: "unlinkat",
		302: "renameat", 303: "linkat", 304: "symlinkat", 306: "fchmodat", 330: "dup3", 333: "preadv", 334: "pwritev",
		345: "sendmmsg", 347: "process_vm_readv", 348: "process_vm_writev", 353: "renameat2", 358: "execveat",
		359: "socket", 361: "bind", 362: "connect", 363: "listen", 364: "accept4", 369: "sendto", 370: "sendmsg",
		378: "preadv2", 379: "pwritev2", 380: "pkey_mprotect", 425: "io_uring_setup", 435: "clone3", 437: "openat2",
		452: "fchmodat2",
	},
}

// getSyscallName returns the name of the event's system call. An ENRICHED log supplies names that syscallNames
// lacks.
func (e *event) getSyscallName() string {
	number := e.call.get(" syscall=")
	if name := syscallNames[e.call.get(" arch=")][e.call.getDecimal(" syscall=")]; name != "" && jsonvalue.IsDigits(number) {
		return name
	}
	if name := e.translated.get(" SYSCALL="); name != "" && !strings.HasPrefix(name, "unknown") {
		return name
	}
	return "syscall_" + number
}
