// Package identity resolves each record's user and acting agent, and detects scope elevations.
package identity

import (
	"cmp"
	"slices"

	"github.com/agentaudit/agentaudit/internal/pipeline"
	"github.com/agentaudit/agentaudit/internal/record"
	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
	"github.com/agentaudit/agentaudit/internal/schema"
)

// MalformedAct flags a token whose chain of actors could not be read in full.
const MalformedAct = "malformed_act"

const unnamed = "(unnamed)"

// Who is a record's "who".
type Who struct {
	OnBehalfOf, Assurance, Mode string
	// Actors has the current actor first.
	Actors []string
	// UID is set under the assurance OS, and the rest for a token.
	UID                  string
	Issuer, Client, Flag string
	Scopes               []string
}

// resolveWho returns a record's who. caller is from the sender's token, or nil.
func (p *batchTracker) resolveWho(r record.Record, caller *Who) Who {
	origin, who := p.origin, Who{Assurance: schema.AssuranceNone}
	hint, token := r.Get(record.Hint), r.Get(record.Token)
	asserted := cmp.Or(hint.Get(record.HintUser).Text(), origin.User)

	// Gateways, sensors and imports report others' actions, so their own identity is not used.
	switch kind := schema.KindOf(r.EventName()); {
	case token.IsSet():
		who = p.parseGatewayToken(token)
	case hint.Get(record.HintGatewayUser).IsSet():
		who.OnBehalfOf, who.Assurance = hint.Get(record.HintGatewayUser).Text(), schema.AssuranceGateway
	case kind != schema.Agent && kind != schema.Auth:
	case caller != nil && origin.Mode != pipeline.Imported:
		who = *caller
	default:
		who.Mode, who.Actors = schema.ModeLocal, []string{r.Get(record.Source).Str()}
		if origin.Peer != nil && origin.Mode != pipeline.Imported {
			who.OnBehalfOf, who.Assurance, who.UID = origin.Sender, schema.AssuranceOS, origin.Peer.UID
		}
	}

	if who.OnBehalfOf == "" && asserted != "" {
		who.OnBehalfOf, who.Assurance = asserted, schema.AssuranceAsserted
	} else if asserted != who.OnBehalfOf {
		r.AttributeMap().SetStr("agentaudit.asserted.user", asserted)
	}
	r.AttributeMap().SetStr("agentaudit.asserted.actor", hint.Get(record.HintActor).Text())

	// Subagents act within the agent, so they can extend its chain but not replace it.
	var subagents []string
	for subagent := range hint.Get(record.HintSubagents).Items() {
		subagents = append(subagents, schema.SubagentPrefix+subagent.Text())
	}
	if subagents != nil {
		who.Actors = slices.Concat(subagents, who.Actors)
	}
	return who
}

// parseGatewayToken caches its results, since one token is used for many requests.
func (p *batchTracker) parseGatewayToken(claims jsonvalue.Value) Who {
	text := claims.Str()
	who, known := p.tokens[text]
	if known {
		return who
	}
	who = FromToken(claims.Unwrap(), schema.AssuranceGateway, p.Agents)
	if p.tokens == nil || len(p.tokens) == maxTokens {
		p.tokens = map[string]Who{}
	}
	if len(text) <= maxCachedLength {
		p.tokens[text] = who
	}
	return who
}

// writeTo inserts the keys in sorted order, so that encoding need not sort them.
func (w *Who) writeTo(r record.Record) {
	who := jsonvalue.Map{Map: r.Attributes().PutEmptyMap(record.Who)}
	switch {
	case w.Issuer != "":
		who.EnsureCapacity(8)
	case w.Mode != "":
		who.EnsureCapacity(6)
	default:
		who.EnsureCapacity(2)
	}
	if len(w.Actors) > 0 {
		who.SetStr("actor", w.Actors[0])
		who.SetStrings("actor_chain", w.Actors)
	}
	who.PutStr("assurance", w.Assurance)
	who.SetStr("client_id", w.Client)
	who.SetStr("flag", w.Flag)
	who.SetStr("issuer", w.Issuer)
	who.SetStr("mode", w.Mode)
	who.SetStr("on_behalf_of", w.OnBehalfOf)
	who.SetStrings("scopes", w.Scopes)
	who.SetStr("uid", w.UID)
}
