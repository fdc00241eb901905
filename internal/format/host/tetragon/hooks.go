package tetragon

import (
	"path"
	"strings"

	"github.com/agentaudit/agentaudit/internal/format"
	"github.com/agentaudit/agentaudit/internal/format/host/hostevent"
	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
)

// arguments is a hook's argument list. The tracing policy selects them, so lookup is by type, not by index.
type arguments struct{ jsonvalue.Value }

// findAll returns the arguments that have one of types, in order.
func (a arguments) findAll(types ...string) (found []jsonvalue.Value) {
	for arg := range a.Items() {
		if v := arg.First(types...); v.IsSet() {
			found = append(found, v)
		}
	}
	return found
}

func (a arguments) findFirst(types ...string) jsonvalue.Value {
	if found := a.findAll(types...); len(found) > 0 {
		return found[0]
	}
	return jsonvalue.Value{}
}

func (a arguments) findIntegers() []jsonvalue.Value {
	return a.findAll("int_arg", "uint_arg", "size_arg", "long_arg")
}

func (a arguments) findByLabel(label string) jsonvalue.Value {
	for arg := range a.Items() {
		if arg.Get("label").Str() == label {
			return arg.First("int_arg", "uint_arg")
		}
	}
	return jsonvalue.Value{}
}

func readPath(arg jsonvalue.Value) hostevent.Path {
	p := hostevent.ResolvePath("", arg.Get("path").Str())
	p.Unresolved = p.Unresolved || p.Name == "" || strings.Contains(arg.Get("flags").Str(), "unresolved")
	return p
}

// joinDentryPath joins dir and the base name of dentry, whose own path is relative to its mount point.
func joinDentryPath(dir, dentry jsonvalue.Value) hostevent.Path {
	p, name := readPath(dir), dentry.Get("path").Str()
	if name == "" || p.Unresolved {
		return hostevent.Path{Name: name, Unresolved: true}
	}
	return hostevent.ResolvePath(p.Name, path.Base(name))
}

// normalizeHookName maps a kprobe and its LSM hook, or a system call on any architecture, to one name.
func normalizeHookName(function string) string {
	if _, call, ok := strings.Cut(function, "_sys_"); ok {
		return "sys_" + call
	}
	return strings.TrimPrefix(function, "security_")
}

func recordHook(o *hostevent.Observation, e jsonvalue.Value, out *format.Output) {
	if function := e.Get("function_name").Str(); function != "" {
		o.Native = function
	}
	hook, args := normalizeHookName(o.Native), arguments{e.Get("args")}
	o.Phase = hostevent.Before
	if result, ok := e.Get("return").First("int_arg", "long_arg").Int(); ok {
		// A security hook returns 0 for permitted, before the operation executes.
		isOperationResult := strings.HasPrefix(hook, "sys_") || strings.HasPrefix(hook, "vfs_")
		if isOperationResult {
			o.Phase = hostevent.After
		}
		if isOperationResult || result < 0 {
			o.SetLinuxResult(result)
		}
	}
	switch e.Get("action").Str() {
	case "KPROBE_ACTION_OVERRIDE":
		o.Outcome = hostevent.Blocked
	case "KPROBE_ACTION_SIGKILL":
		// The signal is not always delivered before the operation completes.
		if o.Error == "" {
			o.Error = "killed"
		}
	}
	if !recordFile(o, hook, args, out) && !recordNetwork(o, hook, args, out) && !recordProcess(o, hook, args, out) {
		o.AddOther(out)
	}
}

func recordFile(o *hostevent.Observation, hook string, args arguments, out *format.Output) bool {
	const mayWrite, mayRead, mayAppend = 2, 4, 8
	var noDestination hostevent.Path
	paths, file := args.findAll("path_arg"), readPath(args.findFirst("file_arg", "path_arg"))
	mask := hostevent.ReadInt(args.findFirst("int_arg", "uint_arg"))
	switch {
	case hook == "file_open":
		// Without the label, the flags are unknown, and the open is recorded as a read.
		reads, writes := hostevent.ParseLinuxOpenFlags(hostevent.ReadUint(args.findByLabel("open_flags")).N)
		o.AddFileOpen(out, file, reads, writes)
	case hook == "file_permission" && mask&(mayWrite|mayAppend) != 0, hook == "vfs_write" && o.Outcome != hostevent.Success:
		o.AddFileModification(out, hostevent.Write, file, noDestination)
	case hook == "file_permission" && mask&mayRead != 0:
		o.AddFileAccess(out, hostevent.Read, file)
	case hook == "vfs_write":
		o.AddFileCompletion(out, hostevent.Write, file, noDestination)
	case hook == "path_truncate", hook == "file_truncate":
		o.AddFileModification(out, hostevent.Truncate, file, noDestination)
	case hook == "path_unlink", hook == "path_mkdir", hook == "path_rmdir":
		target := hostevent.Path{Unresolved: true}
		if len(paths) == 2 {
			target = joinDentryPath(paths[0], paths[1])
		}
		o.AddFileModification(out, strings.TrimPrefix(hook, "path_"), target, noDestination)
	case hook == "path_rename":
		from, to := hostevent.Path{Unresolved: true}, hostevent.Path{Unresolved: true}
		if len(paths) == 4 {
			from, to = joinDentryPath(paths[0], paths[1]), joinDentryPath(paths[2], paths[3])
		}
		o.AddFileModification(out, hostevent.Rename, from, to)
	default:
		return false
	}
	return true
}

func recordNetwork(o *hostevent.Observation, hook string, args arguments, out *format.Output) bool {
	address, sock := args.findFirst("sockaddr_arg"), args.findFirst("sock_arg")
	endpoint := hostevent.ParseEndpoint(address.Get("addr"), address.Get("port"))
	if name := args.findFirst("sockaddrun_arg").Get("path").Str(); name != "" {
		// The event's cwd is from the time of exec, so it cannot resolve a relative name.
		endpoint.Unix = hostevent.Path{Name: name, Unresolved: name[0] != '/' && name[0] != '@'}
	}
	local := hostevent.ParseEndpoint(sock.Get("saddr"), sock.Get("sport"))
	switch hook {
	case "socket_connect":
		o.AddNetworkOperation(out, "connect", hostevent.Socket{Remote: endpoint})
	case "socket_bind":
		o.AddNetworkOperation(out, "bind", hostevent.Socket{Local: endpoint})
	case "socket_listen":
		o.AddNetworkOperation(out, "listen", hostevent.Socket{Local: local})
	case "tcp_connect":
		o.AddNetworkOperation(out, "connect", hostevent.Socket{Transport: "tcp", Local: local, Remote: hostevent.ParseEndpoint(sock.Get("daddr"), sock.Get("dport"))})
	default:
		return false
	}
	return true
}

func recordProcess(o *hostevent.Observation, hook string, args arguments, out *format.Output) bool {
	numbers := args.findIntegers()
	switch {
	case hook == "bprm_check_security", hook == "bprm_check":
		o.AddExecution(out, readPath(args.findFirst("linux_binprm_arg", "file_arg")), hostevent.Command{})
	case hook == "ptrace_access_check":
		// Without the label, an integer argument could be the mode instead of the pid.
		o.AddProcessAccess(out, "ptrace", hostevent.ReadInt(args.findByLabel("target_pid")))
	case hook == "sys_ptrace" && len(numbers) >= 2:
		o.AddProcessAccess(out, "ptrace", hostevent.ReadInt(numbers[1]))
	case hook == "sys_kill" && len(numbers) == 2:
		r := o.AddProcessAccess(out, "kill", hostevent.ReadInt(numbers[0]))
		r.AttributeMap().SetStr(hostevent.Signal, hostevent.LinuxSignalName(hostevent.ReadUint(numbers[1]).N))
	case hook == "sys_mprotect" && len(numbers) == 3:
		o.AddProtectionChange(out, hostevent.ReadUint(numbers[0]), hostevent.ReadUint(numbers[1]), hostevent.ReadUint(numbers[2]))
	default:
		return false
	}
	return true
}
