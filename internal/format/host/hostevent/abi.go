package hostevent

import (
	"encoding/binary"
	"net/netip"
	"strconv"
	"strings"
)

// These are the Linux constants for x86-64 and arm64, independent of the platform that reads the log.

var errnoNames = [...]string{
	1: "EPERM", 2: "ENOENT", 3: "ESRCH", 4: "EINTR", 5: "EIO", 6: "ENXIO", 7: "E2BIG", 8: "ENOEXEC", 9: "EBADF", 10: "ECHILD",
	11: "EAGAIN", 12: "ENOMEM", 13: "EACCES", 14: "EFAULT", 15: "ENOTBLK", 16: "EBUSY", 17: "EEXIST", 18: "EXDEV", 19: "ENODEV",
	20: "ENOTDIR", 21: "EISDIR", 22: "EINVAL", 23: "ENFILE", 24: "EMFILE", 25: "ENOTTY", 26: "ETXTBSY", 27: "EFBIG", 28: "ENOSPC",
	29: "ESPIPE", 30: "EROFS", 31: "EMLINK", 32: "EPIPE", 33: "EDOM", 34: "ERANGE", 35: "EDEADLK", 36: "ENAMETOOLONG", 37: "ENOLCK",
	38: "ENOSYS", 39: "ENOTEMPTY", 40: "ELOOP", 42: "ENOMSG", 43: "EIDRM", 44: "ECHRNG", 45: "EL2NSYNC", 46: "EL3HLT", 47: "EL3RST",
	48: "ELNRNG", 49: "EUNATCH", 50: "ENOCSI", 51: "EL2HLT", 52: "EBADE", 53: "EBADR", 54: "EXFULL", 55: "ENOANO", 56: "EBADRQC",
	57: "EBADSLT", 59: "EBFONT", 60: "ENOSTR", 61: "ENODATA", 62: "ETIME", 63: "ENOSR", 64: "ENONET", 65: "ENOPKG", 66: "EREMOTE",
	67: "ENOLINK", 68: "EADV", 69: "ESRMNT", 70: "ECOMM", 71: "EPROTO", 72: "EMULTIHOP", 73: "EDOTDOT", 74: "EBADMSG",
	75: "EOVERFLOW", 76: "ENOTUNIQ", 77: "EBADFD", 78: "EREMCHG", 79: "ELIBACC", 80: "ELIBBAD", 81: "ELIBSCN", 82: "ELIBMAX",
	83: "ELIBEXEC", 84: "EILSEQ", 85: "ERESTART", 86: "ESTRPIPE", 87: "EUSERS", 88: "ENOTSOCK", 89: "EDESTADDRREQ", 90: "EMSGSIZE",
	91: "EPROTOTYPE", 92: "ENOPROTOOPT", 93: "EPROTONOSUPPORT", 94: "ESOCKTNOSUPPORT", 95: "EOPNOTSUPP", 96: "EPFNOSUPPORT",
	97: "EAFNOSUPPORT", 98: "EADDRINUSE", 99: "EADDRNOTAVAIL", 100: "ENETDOWN", 101: "ENETUNREACH", 102: "ENETRESET",
	103: "ECONNABORTED", 104: "ECONNRESET", 105: "ENOBUFS", 106: "EISCONN", 107: "ENOTCONN", 108: "ESHUTDOWN", 109: "ETOOMANYREFS",
	110: "ETIMEDOUT", 111: "ECONNREFUSED", 112: "EHOSTDOWN", 113: "EHOSTUNREACH", 114: "EALREADY", 115: "EINPROGRESS",
	116: "ESTALE", 117: "EUCLEAN", 118: "ENOTNAM", 119: "ENAVAIL", 120: "EISNAM", 121: "EREMOTEIO", 122: "EDQUOT", 123: "ENOMEDIUM",
	124: "EMEDIUMTYPE", 125: "ECANCELED", 126: "ENOKEY", 127: "EKEYEXPIRED", 128: "EKEYREVOKED", 129: "EKEYREJECTED",
	130: "EOWNERDEAD", 131: "ENOTRECOVERABLE", 132: "ERFKILL", 133: "EHWPOISON",
}

var signalNames = [...]string{
	1: "SIGHUP", 2: "SIGINT", 3: "SIGQUIT", 4: "SIGILL", 5: "SIGTRAP", 6: "SIGABRT", 7: "SIGBUS", 8: "SIGFPE", 9: "SIGKILL",
	10: "SIGUSR1", 11: "SIGSEGV", 12: "SIGUSR2", 13: "SIGPIPE", 14: "SIGALRM", 15: "SIGTERM", 16: "SIGSTKFLT", 17: "SIGCHLD",
	18: "SIGCONT", 19: "SIGSTOP", 20: "SIGTSTP", 21: "SIGTTIN", 22: "SIGTTOU", 23: "SIGURG", 24: "SIGXCPU", 25: "SIGXFSZ",
	26: "SIGVTALRM", 27: "SIGPROF", 28: "SIGWINCH", 29: "SIGIO", 30: "SIGPWR", 31: "SIGSYS",
}

// SetLinuxResult sets the outcome from a system call's return value.
func (o *Observation) SetLinuxResult(result int64) {
	const inProgress, lastErrno = 115, 4095
	switch errno := -result; {
	case errno <= 0 || errno > lastErrno:
		o.Outcome, o.Error = Success, ""
	case errno == inProgress:
		o.Outcome, o.Error = InProgress, ""
	case errno < int64(len(errnoNames)) && errnoNames[errno] != "":
		o.Outcome, o.Error = Failure, errnoNames[errno]
	default:
		o.Outcome, o.Error = Failure, "errno_"+strconv.FormatInt(errno, 10)
	}
}

// LinuxSignalName returns the name of signal n, or "" for 0.
func LinuxSignalName(n uint64) string {
	if n < uint64(len(signalNames)) {
		return signalNames[n]
	}
	return "SIG" + strconv.FormatUint(n, 10)
}

// ParseWaitStatus decodes a wait(2) status into an exit code or a signal number.
func ParseWaitStatus(status uint64) (code OptionalUint, signal uint64) {
	if signal = status & 0x7f; signal != 0 {
		return OptionalUint{}, signal
	}
	return NewOptionalUint(status >> 8 & 0xff), 0
}

// ParseLinuxOpenFlags reports whether open(2) flags allow reading and modifying the file.
func ParseLinuxOpenFlags(flags uint64) (reads, writes bool) {
	const accessMode, writeOnly, create, truncate = 3, 1, 0o100, 0o1000
	return flags&accessMode != writeOnly, flags&(accessMode|create|truncate) != 0
}

// ParseSockaddr parses raw as a little-endian struct sockaddr, and reports whether its family is IP or Unix. A
// relative path is resolved against cwd.
func ParseSockaddr(raw, cwd string) (endpoint Endpoint, known bool) {
	const unix, ipv4, ipv6 = 1, 2, 10
	var b [24]byte
	n := copy(b[:], raw)
	port := binary.BigEndian.Uint16(b[2:])
	switch family := binary.LittleEndian.Uint16(b[:]); {
	case family == ipv4 && n >= 8:
		endpoint.Addr = netip.AddrPortFrom(netip.AddrFrom4([4]byte(b[4:])), port)
	case family == ipv6 && n == len(b):
		endpoint.Addr = netip.AddrPortFrom(netip.AddrFrom16([16]byte(b[8:])), port)
	case family == unix && n > 2 && raw[2] == 0:
		endpoint.Unix.Name = "@" + strings.TrimRight(raw[3:], "\x00")
	case family == unix && n >= 2:
		// The bytes after the NUL are uninitialized buffer contents.
		name, _, _ := strings.Cut(raw[2:], "\x00")
		endpoint.Unix = ResolvePath(cwd, name)
	default:
		return endpoint, false
	}
	return endpoint, true
}
