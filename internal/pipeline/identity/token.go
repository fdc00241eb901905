package identity

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
	"github.com/agentaudit/agentaudit/internal/schema"
)

// FromToken reads the claims of a JWT that was verified here or by a gateway.
// agents are patterns for subjects that are agents, beyond those it can tell itself.
func FromToken(claims jsonvalue.Value, assurance string, agents []string) Who {
	subject := formatScalar(claims.Get("sub"))
	who := Who{
		OnBehalfOf: subject, Assurance: assurance,
		Issuer: formatScalar(claims.Get("iss")), Client: formatScalar(claims.First("client_id", "azp", "appid", "cid")),
		Scopes: ParseScopes(claims.First("scope", "scp")),
	}
	// Some gateways log an object as JSON text.
	for act := claims.Get("act").Unwrap(); act.IsSet(); act = act.Get("act") {
		if !act.IsObject() || len(who.Actors) == jsonvalue.MaxDepth {
			who.Flag = MalformedAct
			break
		}
		// RFC 8693 requires no member of "act", not even "sub".
		name := formatScalar(act.First("sub", "client_id", "azp"))
		if name == "" {
			name, who.Flag = unnamed, MalformedAct
		}
		who.Actors = append(who.Actors, name)
	}
	switch {
	case len(who.Actors) > 0 && subject != "":
		who.Mode = schema.ModeDelegation
	case subject == "" || isAgent(claims, subject, who.Client, agents):
		who.Mode, who.OnBehalfOf, who.Assurance = schema.ModeAgentToken, "", schema.AssuranceNone
		if agent := cmp.Or(subject, who.Client); agent != "" {
			who.Actors = append(who.Actors, agent)
		}
	default:
		who.Mode = schema.ModeImpersonation
	}
	return who
}

// isAgent reports whether a token is a client's own, by the conventions of the common issuers.
func isAgent(claims jsonvalue.Value, subject, client string, agents []string) bool {
	return subject == client || subject == client+"@clients" ||
		claims.Get("gty").Str() == "client-credentials" || claims.Get("idtyp").Str() == "app" ||
		client != "" && claims.Get("preferred_username").Str() == "service-account-"+client ||
		strings.HasPrefix(subject, "spiffe://") || strings.HasPrefix(subject, "system:serviceaccount:") ||
		slices.ContainsFunc(agents, func(pattern string) bool {
			matched, _ := path.Match(pattern, subject) // The patterns were checked at start-up.
			return matched
		})
}

// ParseScopes reads a space-separated string or a list, and sorts it.
func ParseScopes(v jsonvalue.Value) []string {
	v = v.Unwrap()
	scopes := strings.Fields(v.Str())
	for item := range v.Items() {
		scopes = append(scopes, strings.Fields(item.Str())...)
	}
	slices.Sort(scopes)
	return slices.Compact(scopes)
}

func formatScalar(v jsonvalue.Value) string {
	if v.IsObject() || v.IsArray() {
		return ""
	}
	return v.Text()
}
