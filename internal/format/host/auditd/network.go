package auditd

import "github.com/agentaudit/agentaudit/internal/format/host/hostevent"

func (m *mapper) recordNetwork() bool {
	var operation string
	switch m.Native {
	case "connect", "bind", "listen", "sendto":
		operation = m.Native
	case "accept", "accept4":
		operation = "accept"
	case "sendmsg", "sendmmsg":
		operation = "sendto"
	default:
		return false
	}
	endpoint, known := hostevent.ParseSockaddr(m.address, m.cwd)
	// Netlink is not a network operation, and a send without an address uses the peer of an earlier connect.
	if !known && (m.address != "" || operation == "sendto") {
		return false
	}
	endpoint.Unix = m.resolveProcLink(endpoint.Unix, m.findTargetPath())
	s := hostevent.Socket{Remote: endpoint}
	if operation == "bind" {
		s = hostevent.Socket{Local: endpoint}
	}
	m.AddNetworkOperation(m.out, operation, s)
	return true
}
