package falco

import (
	"cmp"
	"net/netip"
	"strings"

	"github.com/agentaudit/agentaudit/internal/format/host/hostevent"
)

func (a *alert) recordNetwork() bool {
	client, server := a.readEndpoints()
	s, operation := hostevent.Socket{Local: client, Remote: server}, a.Native
	switch a.Native {
	case "connect":
	case "accept", "accept4", "bind", "listen":
		s.Local, s.Remote, operation = server, client, strings.TrimSuffix(a.Native, "4")
	case "sendto", "sendmsg", "sendmmsg", "recvfrom", "recvmsg", "recvmmsg":
		if operation = "sendto"; strings.HasPrefix(a.Native, "recv") {
			operation = "recvfrom"
		}
		// Either endpoint can send, so only the local port identifies this process's endpoint.
		if port := a.getInt("fd.lport"); port != 0 && port == int64(server.Addr.Port()) && port != int64(client.Addr.Port()) {
			s.Local, s.Remote = server, client
		}
	default:
		return false
	}
	if s == (hostevent.Socket{}) {
		s.Local = hostevent.ParseEndpoint(a.fields.Get("fd.lip"), a.fields.Get("fd.lport"))
		s.Remote = hostevent.ParseEndpoint(a.fields.Get("fd.rip"), a.fields.Get("fd.rport"))
	}
	if transport := a.getText("fd.l4proto"); transport == "tcp" || transport == "udp" {
		s.Transport = transport
	}
	a.AddNetworkOperation(a.out, operation, s)
	return true
}

// readEndpoints prefers the address fields to fd.name, which is all that Falco's stock rules output.
func (a *alert) readEndpoints() (client, server hostevent.Endpoint) {
	name := a.getText("fd.name")
	if strings.HasPrefix(name, "/") {
		server.Unix = hostevent.ResolvePath("", name)
	} else if _, path, ok := strings.Cut(name, " "); ok && path != "" {
		// A connected Unix socket's name is "ADDRESS->ADDRESS PATH".
		server.Unix = hostevent.ResolvePath("", path)
		server.Unix.Unresolved = server.Unix.Unresolved && path[0] != '@'
	} else if from, to, ok := strings.Cut(name, "->"); ok {
		client, server = parseEndpoint(from), parseEndpoint(to)
	} else {
		server = parseEndpoint(name)
	}
	return cmp.Or(hostevent.ParseEndpoint(a.fields.Get("fd.cip"), a.fields.Get("fd.cport")), client),
		cmp.Or(hostevent.ParseEndpoint(a.fields.Get("fd.sip"), a.fields.Get("fd.sport")), server)
}

// parseEndpoint parses ADDRESS:PORT, where an IPv6 address has no brackets.
func parseEndpoint(text string) hostevent.Endpoint {
	address, port, _ := strings.CutLast(text, ":")
	if strings.Contains(address, ":") && !strings.HasPrefix(address, "[") {
		text = "[" + address + "]:" + port
	}
	parsed, err := netip.ParseAddrPort(text)
	if err != nil {
		return hostevent.Endpoint{}
	}
	return hostevent.Endpoint{Addr: parsed}
}
