package exchange

import (
	"cmp"
	"encoding/hex"
	"net/netip"
	"regexp"
	"strings"

	"github.com/agentaudit/agentaudit/internal/record"
	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
)

// A Caller is what the log says of who made a request.
type Caller struct {
	// Token holds the claims of a JWT that the gateway verified.
	Token Token
	// User is whom the gateway authenticated otherwise, and Credential the name of
	// a key or certificate that stands for no user.
	User, Credential string
	// Challenge is the response's WWW-Authenticate header.
	Challenge jsonvalue.Value

	// The client merely asserts the rest.
	AssertedUser, AssertedActor string
	Address                     string
	Session, Subagent           string
	// Trace is a trace id or a traceparent.
	Trace string
}

func (c *Caller) name() string {
	return cmp.Or(c.Token.get("sub"), c.User, c.Token.get("client_id"), c.Token.get("azp"), c.Credential)
}

// address drops the port, and whatever else a client put in a forwarding header.
func (c *Caller) address() string {
	if c.Address == "" {
		return ""
	}
	if withPort, err := netip.ParseAddrPort(c.Address); err == nil {
		return withPort.Addr().WithZone("").String()
	}
	if bare, err := netip.ParseAddr(c.Address); err == nil {
		return bare.WithZone("").String()
	}
	return ""
}

// write gives each of the records what is known of the caller.
func (c *Caller) write(records ...record.Record) {
	trace, token := traceID(c.Trace), c.Token.text()
	for _, r := range records {
		r.SetSession(c.Session)
		r.AttributeMap().SetStr("gen_ai.agent.id", c.Subagent)
		r.AttributeMap().SetStr("agentaudit.trace_id", trace)
		r.AttributeMap().SetStr(record.Token, token)
		if c.User != "" || c.AssertedUser != "" || c.AssertedActor != "" {
			hint := r.Object(record.Hint)
			hint.SetStr(record.HintGatewayUser, c.User)
			hint.SetStr(record.HintUser, c.AssertedUser)
			hint.SetStr(record.HintActor, c.AssertedActor)
		}
	}
}

// ReadHeaders takes what is still unknown from request headers with names in lower case.
func (c *Caller) ReadHeaders(headers jsonvalue.IndexedObject) {
	header := func(name string) string {
		v := headers.First(name)
		return v.At(0).Or(v).Str()
	}
	c.Trace = cmp.Or(c.Trace, header("traceparent"))
	c.Subagent = cmp.Or(c.Subagent, header("x-claude-code-agent-id"))
	c.Session = cmp.Or(c.Session, header("x-claude-code-session-id"), header("agent-session-id"))
	if c.Session == "" {
		// Codex's names are ones that a web application might give to a secret.
		c.Session = cmp.Or(headers.First("x-codex-turn-metadata").Unwrap().Get("session_id").Str(),
			uuid(header("session-id")), uuid(header("session_id")), uuid(header("thread-id")), uuid(header("conversation_id")))
	}
}

// ParseClaudeSession returns the session id that Claude Code puts in metadata.user_id.
func ParseClaudeSession(userID string) string {
	if strings.HasPrefix(userID, "{") {
		return StatusValue(userID).Unwrap().Get("session_id").Str()
	}
	if _, session, ok := strings.Cut(userID, "_session_"); ok && strings.HasPrefix(userID, "user_") {
		return uuid(session)
	}
	return ""
}

func uuid(s string) string {
	if len(s) != 36 || strings.Count(s, "-") != 4 || strings.Trim(s, "0123456789abcdefABCDEF-") != "" {
		return ""
	}
	return s
}

func traceID(s string) string {
	if len(s) >= 55 && s[2] == '-' && s[35] == '-' {
		s = s[3:35]
	}
	var id [16]byte
	if len(s) != 2*len(id) {
		return ""
	} else if _, err := hex.Decode(id[:], jsonvalue.Bytes(s)); err != nil || id == [16]byte{} {
		return ""
	}
	return strings.ToLower(s)
}

var authParameter = regexp.MustCompile(`([\w-]+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,]*))`)

// challenged returns the scope that an insufficient_scope challenge asks for.
func challenged(header jsonvalue.Value) (scope string, ok bool) {
	for repeated := range header.Items() {
		if scope, ok = challenged(repeated); ok {
			return scope, true
		}
	}
	const insufficient, maxParameters = "insufficient_scope", 32
	if !strings.Contains(header.Str(), insufficient) {
		return "", false
	}
	for _, m := range authParameter.FindAllStringSubmatch(header.Str(), maxParameters) {
		switch strings.ToLower(m[1]) {
		case "error":
			ok = ok || m[2]+m[3] == insufficient
		case "scope":
			scope = m[2] + m[3]
		}
	}
	return scope, ok
}

// HasScopeChallenge reports whether the response asked for a token with more scopes.
func (c *Caller) HasScopeChallenge() bool {
	_, ok := challenged(c.Challenge)
	return ok
}
