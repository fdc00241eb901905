// Package protocol defines the HTTP/1.1 protocol between agentaudit-hook and the agent_hook receiver, over
// a Unix socket or TLS.
//
//	200       committed; the body is the response for the agent
//	400, 413  recorded and never sent again, if the body starts with UnreadablePrefix
//	401, 403  the sender is rejected
//	others    not committed; may be sent again
package protocol

// Paths.
const (
	// PathHooks is followed by AGENT or AGENT/EVENT. The body is the payload.
	PathHooks = "/v1/hooks/"
	// PathImport is followed by FORMAT. The body is a file.
	PathImport = "/v1/import/"
	// PathGap records that HeaderLost payloads were dropped.
	PathGap = "/v1/gap"
	// PathStatus responds to GET with a Status.
	PathStatus = "/v1/status"
)

// Request headers.
const (
	// HeaderID names the input, and stays the same when it is sent again. See ValidID.
	HeaderID = "Agentaudit-Id"
	// HeaderHost and HeaderUser are a remote hook's unverified host name and OS user.
	HeaderHost = "Agentaudit-Host"
	HeaderUser = "Agentaudit-User"
	// HeaderDeadline is when a hook on the socket stops waiting, in Unix nanoseconds.
	HeaderDeadline = "Agentaudit-Deadline"
	// HeaderDelayed is the RFC 3339 time of a call that is delivered from the spool.
	HeaderDelayed = "Agentaudit-Delayed"
	// HeaderDenied is "1" when the hook itself denies the call unless the collector responds
	// with 200. It is recorded on a delayed call, and on an unreadable payload.
	HeaderDenied = "Agentaudit-Denied"
	// HeaderWithheld is the same for a result that the hook itself withholds.
	HeaderWithheld = "Agentaudit-Withheld"
	// HeaderOversized is the size of a payload past MaxPayload. The body is then its first
	// SampleSize bytes, followed by its summary from package jsonsummary.
	HeaderOversized = "Agentaudit-Oversized"
	// HeaderLost is "COUNT CAUSE", for PathGap.
	HeaderLost = "Agentaudit-Lost"
)

// HeaderGuarded is a response header that lists, separated by spaces, the draft events whose results a rule
// masks or withholds. The hook withholds those results during an outage.
const HeaderGuarded = "Agentaudit-Guarded"

// The causes of a gap that a hook reports.
const (
	LostFull            = "spool_full"
	LostUnwritable      = "spool_unwritable"
	LostDamaged         = "spool_damaged"
	LostIncomplete      = "payload_incomplete"
	LostRejected        = "payload_refused"
	LostIdentityUnknown = "identity_unknown"
	LostIdentityChanged = "identity_changed"
	LostUninstalled     = "hook_uninstalled"
)

// LostCauses lists all causes.
var LostCauses = []string{LostFull, LostUnwritable, LostDamaged, LostIncomplete, LostRejected, LostIdentityUnknown, LostIdentityChanged, LostUninstalled}

// UnreadablePrefix starts the response to a payload that is recorded as unreadable.
const UnreadablePrefix = "unreadable payload: "

// MaxPayload is the size in bytes of the largest payload that is sent.
const MaxPayload = 32 << 20

// SystemSocket is where a packaged collector, under an account of its own, listens.
const SystemSocket = "/run/agentaudit/hook.sock"

// SystemAccount is the account of a packaged collector.
const SystemAccount = "agentaudit"

// Status describes a running collector.
type Status struct {
	Version string `json:"version"`
	// Shared is set when the socket is open to all local users.
	Shared bool `json:"shared"`
	PID    int  `json:"pid"`
}

// ValidID reports whether id matches [0-9A-Za-z_-]{8,64}.
func ValidID(id string) bool { return len(id) >= 8 && ValidName(id) }

// ValidName reports whether name matches [0-9A-Za-z_-]{1,64}, as agents and events do.
func ValidName(name string) bool {
	for _, c := range []byte(name) {
		if (c < '0' || c > '9') && (c < 'A' || c > 'Z') && (c < 'a' || c > 'z') && c != '_' && c != '-' {
			return false
		}
	}
	return name != "" && len(name) <= 64
}

// SampleSize is the length of the prefix of an oversized payload that is digested.
const SampleSize = 16 << 10
