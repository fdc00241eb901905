package identity

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"go.opentelemetry.io/collector/pdata/plog"

	"github.com/agentaudit/agentaudit/internal/pipeline"
	"github.com/agentaudit/agentaudit/internal/record"
	"github.com/agentaudit/agentaudit/internal/schema"
)

const (
	// maxSessions is the size of the LRU cache of sessions.
	maxSessions = 20_000
	// maxTokens is the size at which the cache of gateway tokens is cleared.
	maxTokens = 1024
	// maxCachedLength bounds each string that is cached for a session.
	maxCachedLength = 2048
)

// A Tracker sets "who" on records. It caches each session's user and scopes, to detect elevations. It is safe for
// concurrent use.
type Tracker struct {
	// Agents are patterns for token subjects that are agents.
	Agents []string

	mu       sync.Mutex
	sessions *simplelru.LRU[key, session]
	tokens   map[string]Who
}

// A key is a hash, so that its size does not depend on the sender's input.
type key [sha256.Size]byte

func hashKey(parts ...string) key {
	buf := make([]byte, 0, 256)
	for _, part := range parts {
		buf = append(binary.AppendUvarint(buf, uint64(len(part))), part...)
	}
	return sha256.Sum256(buf)
}

type keyCache struct {
	parts [4]string
	key   key
}

// getKey hashes parts. An empty last part is omitted, since stored elevation ids derive from the key.
func (l *keyCache) getKey(parts [4]string) key {
	if parts == l.parts {
		return l.key
	}
	if l.parts = parts; parts[3] == "" {
		l.key = hashKey(parts[:3]...)
	} else {
		l.key = hashKey(parts[:]...)
	}
	return l.key
}

// A session is the state that is cached under a key. Scopes are joined by spaces.
type session struct {
	user string
	// shared is set once a second user has named the session id.
	shared bool
	// isAccount is set if user is only the OS account that a remote hook asserted.
	isAccount bool
	// agents lists the actors and clients of the session's tokens, each between NUL bytes.
	agents string
	// authority verified the principal: a token's issuer, or OS.
	authority      string
	hasToken       bool
	scopes         string
	challenge      string
	mode           string
	correlationID  string
	elevationCount int
}

// Identify sets "who" on every record, and inserts the scope elevations that they
// reveal. If the batch is then not committed, undo must be called, so that the
// elevations are found again when it is sent again.
func (t *Tracker) Identify(logs plog.Logs, origin *pipeline.Origin, caller *Who) (undo func()) {
	batch := batchTracker{Tracker: t, origin: origin}
	batch.mu.Lock()
	defer batch.mu.Unlock()
	if batch.sessions == nil {
		batch.sessions, _ = simplelru.NewLRU[key, session](maxSessions, nil) // It only rejects a size below 1.
	}
	for list := range record.Lists(logs) {
		var found []insertion
		for i, lr := range list.All() {
			r := record.Record{LogRecord: lr}
			who := batch.resolveWho(r, caller)
			if e := batch.trackRecord(r, &who); e != nil {
				found = append(found, insertion{i, e})
			}
		}
		insertElevations(list, found)
	}
	return batch.undo
}

// A batchTracker applies a Tracker to one batch, and logs its changes for undo.
type batchTracker struct {
	*Tracker
	origin *pipeline.Origin
	// userKey and rightsKey cache the latest keys, which consecutive records usually share.
	userKey, rightsKey keyCache
	changes            []change
}

type change struct {
	key           key
	before, after session
}

func (p *batchTracker) getSession(k key) session {
	s, _ := p.sessions.Get(k)
	return s
}

func (p *batchTracker) setSession(k key, before, after session) {
	if before == after || max(len(after.user), len(after.authority), len(after.scopes), len(after.challenge), len(after.correlationID)) > maxCachedLength {
		return
	}
	// The strings point into the payload, which they would keep in memory.
	for _, text := range []*string{&after.user, &after.authority, &after.scopes, &after.challenge, &after.mode, &after.correlationID} {
		*text = strings.Clone(*text)
	}
	p.sessions.Add(k, after)
	p.changes = append(p.changes, change{k, before, after})
}

func (p *batchTracker) undo() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, c := range slices.Backward(p.changes) {
		if p.getSession(c.key) == c.after {
			p.sessions.Add(c.key, c.before)
		}
	}
}

// trackRecord completes a record from its session, and returns the elevation that it reveals.
func (p *batchTracker) trackRecord(r record.Record, who *Who) *elevation {
	kind, id := schema.KindOf(r.EventName()), r.Session()
	if kind == schema.Host || kind == schema.Collector || id == "" && who.Mode == schema.ModeLocal {
		who.writeTo(r)
		return nil
	}
	// Scopes are tracked per principal, since a session id is not verified.
	principal := who.OnBehalfOf
	if who.Mode == schema.ModeAgentToken && len(who.Actors) > 0 {
		principal = who.Actors[len(who.Actors)-1]
	}
	if id != "" {
		p.shareUser(r, who, kind)
	}
	who.writeTo(r)
	if id == "" && principal == "" {
		return nil
	}
	scope := id
	if id == "" {
		scope = "client " + who.Client
	}
	return p.detectElevation(r, who, p.findRightsKey(who, kind, principal, scope))
}

// findRightsKey returns the key of a principal's rights in scope. A verified user has one
// key at hooks and gateways. Another principal with the same name never gets that key.
func (p *batchTracker) findRightsKey(who *Who, kind schema.Kind, principal, scope string) key {
	parts := [4]string{"rights", principal, scope}
	switch {
	case p.origin.Mode == pipeline.Imported:
		// An import has its own tracker.
	case who.Mode == schema.ModeAgentToken:
		parts[3] = "agent for " + who.OnBehalfOf
	case who.Assurance == schema.AssuranceAsserted || who.Assurance == schema.AssuranceNone:
		parts[3] = "sender " + p.origin.Sender
	case who.Issuer != "" || who.Assurance == schema.AssuranceOS:
		authority, k := cmp.Or(who.Issuer, schema.AssuranceOS), p.rightsKey.getKey(parts)
		switch known := p.getSession(k); {
		case known.authority == authority:
		case kind == schema.Gateway && (known.authority == "" || known.authority == schema.AssuranceOS):
			// A gateway may confirm an OS account's name, and does not reserve the key.
		case known.authority == "":
			reserved := known
			reserved.authority = authority
			p.setSession(k, known, reserved)
		default:
			parts[3] = "authority " + authority
		}
	}
	return p.rightsKey.getKey(parts)
}

// shareUser caches the user that a session's hooks name, and gives that user to the records
// of an agent's own token. The result is only asserted, since a session id is not verified.
func (p *batchTracker) shareUser(r record.Record, who *Who, kind schema.Kind) {
	isAgentToken := who.Mode == schema.ModeAgentToken && len(who.Actors) > 0
	if !isAgentToken && (who.OnBehalfOf == "" || kind == schema.Gateway) {
		return
	}
	k := p.userKey.getKey([4]string{"user", r.Session()})
	known := p.getSession(k)
	// The hook program always sends its OS account, which names the user only if nothing else does.
	isAccount := isAgentToken && who.OnBehalfOf != "" && !r.Get(record.Hint, record.HintUser).IsSet()
	if isAgentToken && known.user != "" && !known.shared && (who.OnBehalfOf == "" || isAccount && !known.isAccount) {
		// Hooks without a token name no agent that a gateway's token could be compared with.
		if known.hasAgent(who.Actors[len(who.Actors)-1]) || kind == schema.Gateway && known.agents == "" {
			if who.OnBehalfOf != known.user {
				r.AttributeMap().SetStr("agentaudit.asserted.user", who.OnBehalfOf)
			}
			who.OnBehalfOf, who.Assurance = known.user, schema.AssuranceAsserted
			return
		}
	}
	if who.OnBehalfOf == "" || kind == schema.Gateway {
		return
	}
	updated := known
	if known.user == "" {
		updated.user, updated.isAccount = who.OnBehalfOf, isAccount
	}
	// If two users name one session id, an agent's token may be acting for either.
	updated.shared = known.shared || updated.user != who.OnBehalfOf
	if who.Mode != schema.ModeLocal {
		updated.agents = cmp.Or(updated.agents, "\x00")
		for _, name := range append(slices.Clip(who.Actors), who.Client) {
			if name != "" && !updated.hasAgent(name) && len(updated.agents)+len(name) < maxCachedLength {
				updated.agents += name + "\x00"
			}
		}
	}
	p.setSession(k, known, updated)
}

func (s *session) hasAgent(name string) bool { return strings.Contains(s.agents, "\x00"+name+"\x00") }
