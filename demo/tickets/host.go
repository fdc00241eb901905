package tickets

import (
	"fmt"
	"time"
)

// The kernel's MAY_WRITE and MAY_READ.
const mayWrite, mayRead = 2, 4

// A process is as Tetragon describes it in each event.
type process struct{ self, parent object }

// launchAgent starts the agent from the user's shell.
func (s *scenario) launchAgent() {
	s.agent = s.startProcess(process{self: object{"exec_id": "shell", "pid": 4100, "binary": "/usr/bin/bash"}}, "/usr/local/bin/claude", "")
}

func (s *scenario) startProcess(parent process, binary, arguments string) process {
	s.processes++
	p := process{parent: parent.self, self: object{
		"exec_id": fmt.Sprint("exec-", s.processes), "parent_exec_id": parent.self["exec_id"], "pid": 4200 + s.processes, "uid": 1000,
		"cwd": cwd, "binary": binary, "arguments": arguments, "flags": "execve clone",
	}}
	s.reportHostEvent("process_exec", p, object{})
	return p
}

func (s *scenario) openFile(p process, path string, mask int) {
	s.reportKprobe(p, "security_file_permission", object{"file_arg": object{"path": path}}, object{"int_arg": mask})
}

func (s *scenario) connect(p process, address string, port int) {
	s.reportKprobe(p, "security_socket_connect", object{"sockaddr_arg": object{"family": "AF_INET", "addr": address, "port": port}})
}

func (s *scenario) exit(p process) { s.reportHostEvent("process_exit", p, object{}) }

func (s *scenario) reportKprobe(p process, function string, args ...object) {
	s.reportHostEvent("process_kprobe", p, object{"function_name": function, "args": args, "return": object{"int_arg": 0}})
}

func (s *scenario) reportHostEvent(kind string, p process, event object) {
	event["process"], event["parent"] = p.self, p.parent
	s.push(s.hosts, "tetragon", object{kind: event, "node_name": s.machine, "time": time.Now().UTC()})
}
