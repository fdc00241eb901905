//go:build linux && (amd64 || arm64)

package sensor

import (
	"net/netip"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/agentaudit/agentaudit/internal/format"
	"github.com/agentaudit/agentaudit/internal/format/host/hostevent"
	"github.com/agentaudit/agentaudit/internal/schema"
)

// opened reads an open whose flags are the given argument. With none, it is creat.
func opened(flags int) func(*decoder, *event) report {
	return func(d *decoder, e *event) report {
		reads, writes := false, true
		if flags > 0 {
			reads, writes = hostevent.ParseLinuxOpenFlags(e.Args[flags-1])
		}
		file := e.named(0)
		if reads, writes = d.worth(e, file, reads, writes); !reads && !writes {
			return nil
		}
		return func(out *format.Output) { e.AddFileOpen(out, file, reads, writes) }
	}
}

func modified(operation string) func(*decoder, *event) report {
	return func(d *decoder, e *event) report {
		file, destination := e.named(0), hostevent.Path{}
		if e.PartEnd[3] != 0 {
			destination = e.named(2)
		} else if e.under(d.ignore.Writes, file) {
			return nil
		}
		// This is how programs ask whether a folder is there.
		if operation == "mkdir" && e.Result == -int64(unix.EEXIST) && d.ignore.Directories {
			return nil
		}
		return func(out *format.Output) { e.AddFileModification(out, operation, file, destination) }
	}
}

func unlinked(d *decoder, e *event) report {
	if e.Args[2]&unix.AT_REMOVEDIR != 0 {
		return modified("rmdir")(d, e)
	}
	return modified(hostevent.Unlink)(d, e)
}

// failedExec leaves an execution that worked to its own tracepoint.
func failedExec(_ *decoder, e *event) report {
	if e.Result >= 0 {
		return nil
	}
	return func(out *format.Output) { e.AddExecution(out, e.named(0), hostevent.Command{}) }
}

func networked(operation string) func(*decoder, *event) report {
	return func(d *decoder, e *event) report {
		ends := &e.Ends
		if ends.Family == unix.AF_NETLINK || ends.Family == unix.AF_UNIX && e.process.own {
			return nil
		}
		// A datagram that was not sent must not stand for one that was.
		if operation == "sendto" && e.Result >= 0 {
			if e.process.sentTo == e.part(0) {
				return nil
			}
			e.process.sentTo = e.part(0)
		}
		s := hostevent.Socket{Local: endpoint(ends.Family, ends.Local, ends.LocalPort)}
		switch ends.Protocol {
		case unix.IPPROTO_TCP, unix.IPPROTO_MPTCP:
			s.Transport = "tcp"
		case unix.IPPROTO_UDP:
			s.Transport = "udp"
		}
		// The socket's own ends come first: another thread can rewrite what was passed.
		var cwd string
		if dir := e.walked(3); e.PartEnd[3] != 0 && !dir.Unresolved {
			cwd = dir.Name
		}
		passed, _ := hostevent.ParseSockaddr(e.part(0), cwd)
		if address := e.part(0); e.LinkLength[1] != 0 && len(address) > 2 {
			name, _, _ := strings.Cut(address[2:], "\x00")
			passed.Unix = e.resolveLink(1, name)
		}
		if d.isMissing(e) && !d.isExcepted(passed.Unix) {
			return nil
		}
		switch remote := endpoint(ends.Family, ends.Remote, ends.RemotePort); {
		case operation == "connect" && remote.Addr.IsValid() && e.Outcome != hostevent.Failure:
			s.Remote = remote
		case operation == "connect" || operation == "sendto":
			s.Remote = passed
		case !s.Local.Addr.IsValid():
			s.Local = passed
		}
		return func(out *format.Output) { e.AddNetworkOperation(out, operation, s) }
	}
}

func endpoint(family uint16, address [16]byte, port uint16) (e hostevent.Endpoint) {
	switch {
	case port == 0:
	case family == unix.AF_INET:
		e.Addr = netip.AddrPortFrom(netip.AddrFrom4([4]byte(address[:])), port)
	case family == unix.AF_INET6:
		e.Addr = netip.AddrPortFrom(netip.AddrFrom16(address), port)
	}
	return e
}

func (e *event) access(operation string, target, signal uint64) report {
	return func(out *format.Output) {
		pid := int64(int32(target))
		r := e.AddProcessAccess(out, operation, max(pid, -pid))
		r.AttributeMap().SetStr(hostevent.Signal, hostevent.LinuxSignalName(signal))
		if e.Flags&probesFlagFLAG_PID_NAMESPACE != 0 {
			r.AttributeMap().PutBool(schema.TargetInNamespace, true)
		}
	}
}

func accessed(_ *decoder, e *event) report { return e.access(e.Native, e.Args[0], 0) }

// traced reports the attachment, and not each of the requests that follow it.
func traced(_ *decoder, e *event) report {
	switch e.Args[0] {
	case unix.PTRACE_ATTACH, unix.PTRACE_SEIZE:
		return e.access("ptrace", e.Args[1], 0)
	case unix.PTRACE_TRACEME:
		return other(nil, e)
	}
	return nil
}

// signalled reads a call whose signal is the given argument.
func signalled(place int) func(*decoder, *event) report {
	return func(_ *decoder, e *event) report {
		signal := uint64(uint32(e.Args[place-1]))
		switch target := int32(e.Args[0]); {
		case signal == 0: // It only asks whether the process is there.
			return nil
		case target == -1:
			return e.access("kill_all", 0, signal)
		case target <= 0:
			return e.access("kill_group", e.Args[0], signal)
		}
		return e.access("kill", e.Args[0], signal)
	}
}

// signalledByHandle reads pidfd_send_signal, whose descriptor does not give away the target.
func signalledByHandle(_ *decoder, e *event) report {
	if signal := uint64(uint32(e.Args[1])); signal != 0 {
		return e.access("kill", 0, signal)
	}
	return nil
}

func protected(_ *decoder, e *event) report {
	return func(out *format.Output) {
		e.AddProtectionChange(out, hostevent.NewOptionalUint(e.Args[0]), hostevent.NewOptionalUint(e.Args[1]), hostevent.NewOptionalUint(e.Args[2]))
	}
}

// other reports a call after which the sensor sees less, or sees paths differently.
func other(_ *decoder, e *event) report {
	if e.Result < 0 {
		return nil
	}
	return func(out *format.Output) {
		if r := e.AddOther(out); e.PartEnd[1] != 0 {
			r.AttributeMap().SetStr("file.path", strings.ToValidUTF8(e.named(0).Name, "\uFFFD"))
		}
	}
}

// socketcall is the old way by which an i386 program binds, connects and listens.
func socketcall(_ *decoder, e *event) report {
	const bind, listen = 2, 4
	if e.Args[0] < bind || e.Args[0] > listen {
		return nil
	}
	return func(out *format.Output) { e.AddOther(out) }
}
