package query

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/agentaudit/agentaudit/internal/schema"
)

// A claimKind says how a record identifies its user.
type claimKind uint8

const (
	// The collector verified the user, by a token or through the kernel.
	verifiedClaim claimKind = iota
	// A hook's authenticated sender asserted the user, or named none.
	senderClaim
	// A gateway authenticated the user, or an imported hook payload names one.
	reportedClaim
	// A gateway's or host's record has an asserted user, or none.
	weakClaim
)

// importScheme is the authority scheme of a user that an imported hook payload names.
const importScheme = "import"

// An ownerClaim is the part of a record that decides its owner.
type ownerClaim struct {
	kind claimKind
	// The owner's authority is scheme:realm.
	scheme, realm, user string
	// sender is set on a hook's record, and issuer where a token named the user.
	sender, issuer  string
	fromToken, host bool
	// assertedUser is the name that a sender asserted beside a user's token. hookHost is
	// the host of a remote hook that used an agent's own token.
	assertedUser, hookHost string
}

func (c ownerClaim) getOwner() Owner { return Owner{c.scheme + ":" + c.realm, c.user} }

// getNamespace returns a key under which two different names are two users. One gateway
// may name a user by a token on one route, and by an API key on another.
func (c ownerClaim) getNamespace() string { return fmt.Sprint(c.getOwner().Authority, c.fromToken) }

func getClaim(r *Record) (c ownerClaim) {
	var assurance, mode string
	for key, raw := range r.Who.Members {
		switch key {
		case "assurance":
			assurance = DecodeText(raw)
		case "issuer":
			c.issuer = DecodeText(raw)
		case "mode":
			mode = DecodeText(raw)
		case "on_behalf_of":
			c.user = DecodeText(raw)
		}
	}
	kind := r.Kind()
	c.host, c.fromToken = kind == schema.Host, mode == schema.ModeDelegation || mode == schema.ModeImpersonation
	// An auth record may also be an elevation that a gateway's log revealed.
	hook := (kind == schema.Agent || kind == schema.Auth && strings.HasPrefix(r.Via.Text("receiver"), "agent_hook")) && !r.Imported()
	if hook {
		c.sender = r.Via.Text("sender")
	}
	switch {
	case assurance == schema.AssuranceToken:
		c.scheme, c.realm = schema.AssuranceToken, c.issuer
		if hook {
			c.assertedUser = r.AssertedUser()
		}
	case assurance == schema.AssuranceOS:
		// Account names are unique only on one machine.
		c.scheme = schema.AssuranceOS
		c.realm, _, _ = strings.Cut(r.Chain, "/")
	case assurance == schema.AssuranceGateway || kind == schema.Gateway && c.fromToken:
		c.kind, c.scheme, c.realm = reportedClaim, schema.AssuranceGateway, cmp.Or(c.issuer, r.Source)
	case hook && (c.user != "" || c.sender != ""):
		c.kind, c.scheme, c.realm = senderClaim, schema.AssuranceAsserted, c.sender
		if mode == schema.ModeAgentToken {
			c.hookHost = r.Host()
		}
	case kind == schema.Agent && c.user != "":
		c.kind, c.scheme, c.realm = reportedClaim, importScheme, r.Source
	case mode == schema.ModeAgentToken && !c.host:
		// Its user may be copied from the first session that had this id.
		c.kind, c.user = weakClaim, ""
	default:
		c.kind = weakClaim
	}
	return c
}

// An Attribution maps the claims of one session id's records to their owners.
// docs/identity.md gives the rules.
type Attribution struct {
	claims []ownerClaim
	// The other fields are derived from claims, and are outdated if stale is set.
	owners        map[ownerClaim]Owner
	hookOwners    map[Owner]bool
	shared, stale bool
}

// maxLinearClaims is the maximum number of claims for a linear search. Most session ids have one or
// two.
const maxLinearClaims = 8

func (a *Attribution) add(c ownerClaim) {
	if _, known := a.owners[c]; known || a.owners == nil && slices.Contains(a.claims, c) {
		return
	}
	for _, text := range []*string{&c.realm, &c.user, &c.sender, &c.issuer, &c.assertedUser, &c.hookHost} {
		*text = strings.Clone(*text)
	}
	if a.claims, a.stale = append(a.claims, c), true; a.owners != nil {
		a.owners[c] = Owner{}
	} else if len(a.claims) > maxLinearClaims {
		a.resolve()
	}
}

// An ownerIndex finds the only owner that was added under a key.
type ownerIndex map[string]Owner

func (x ownerIndex) add(key string, owner Owner) {
	if known, found := x[key]; found && known != owner {
		owner = Owner{}
	}
	x[key] = owner
}

// findOnly returns the zero Owner if key has no owner or several.
func (x ownerIndex) findOnly(key string) Owner { return x[key] }

func (a *Attribution) resolve() *Attribution {
	if a.stale {
		a.owners, a.hookOwners, a.stale = make(map[ownerClaim]Owner, len(a.claims)), map[Owner]bool{}, false
		a.resolveHooks()
		a.resolveObservers()
		a.shared = slices.ContainsFunc(a.claims, func(c ownerClaim) bool { return a.owners[c] != a.owners[a.claims[0]] })
	}
	return a
}

// resolveHooks attributes hook records. An unverified record joins another owner only if both have the
// same sender.
func (a *Attribution) resolveHooks() {
	verifiedBySender, namedBySender := ownerIndex{}, ownerIndex{}
	// verifiedAliases has the pairs of sender and name that were asserted beside a user's token.
	verifiedAliases := map[[2]string]bool{}
	assign := func(c ownerClaim, owner Owner) {
		if a.owners[c], a.hookOwners[owner] = owner, true; c.user != "" && !c.host {
			namedBySender.add(c.sender, owner)
		}
	}
	for _, c := range a.claims {
		if c.kind == verifiedClaim {
			if assign(c, c.getOwner()); c.sender != "" {
				verifiedBySender.add(c.sender, c.getOwner())
				verifiedAliases[[2]string{c.sender, c.assertedUser}] = true
			}
		}
	}
	namesByHook := a.groupNamesByHook()
	for _, c := range a.claims {
		if c.kind != senderClaim || c.user == "" {
			continue
		}
		owner := c.getOwner()
		verified, hasVerified := verifiedBySender[c.sender]
		if verified.User == c.user || verified.User != "" && verifiedAliases[[2]string{c.sender, c.user}] {
			owner = verified
		} else if !hasVerified {
			owner.User = cmp.Or(selectPayloadUser(namesByHook[[2]string{c.sender, c.hookHost}]), c.user)
		}
		assign(c, owner)
	}
	for _, c := range a.claims {
		if c.kind == senderClaim && c.user == "" {
			assign(c, cmp.Or(namedBySender.findOnly(c.sender), c.getOwner()))
		}
	}
}

// groupNamesByHook returns the names asserted under an agent's own token, by sender and host, in record order.
func (a *Attribution) groupNamesByHook() map[[2]string][]string {
	names := map[[2]string][]string{}
	for _, c := range a.claims {
		if key := [2]string{c.sender, c.hookHost}; c.hookHost != "" && c.user != "" {
			names[key] = append(names[key], c.user)
		}
	}
	return names
}

// selectPayloadUser returns the user if names can be one user and the hook's OS account, or "".
// A remote hook asserts its account whenever the payload names no user, and a record does not
// say which of the two it has. An email address is not an account; otherwise the first name wins.
func selectPayloadUser(names []string) string {
	switch {
	case len(names) != 2:
		return ""
	case !strings.Contains(names[1], "@"):
		return names[0]
	case !strings.Contains(names[0], "@"):
		return names[1]
	}
	return ""
}

// resolveObservers attributes the gateway, host and imported records.
func (a *Attribution) resolveObservers() {
	verifiedByName, assertedByName, reportedByNamespace := ownerIndex{}, ownerIndex{}, ownerIndex{}
	var hook, firstReported ownerClaim
	conflicting := false
	for _, c := range a.claims {
		switch owner := a.owners[c]; c.kind {
		case reportedClaim:
			reportedByNamespace.add(c.getNamespace(), c.getOwner())
			conflicting = conflicting || reportedByNamespace.findOnly(c.getNamespace()) == Owner{}
			firstReported = cmp.Or(firstReported, c)
		case verifiedClaim:
			verifiedByName.add(c.user, owner)
			hook = c
		case senderClaim:
			assertedByName.add(c.user, owner)
			hook = cmp.Or(hook, c)
		}
	}
	// sole is the default owner of every record that does not contradict it.
	var sole Owner
	if len(a.hookOwners) == 1 {
		sole = a.owners[hook]
	} else if len(a.hookOwners) == 0 && !conflicting && firstReported.user != "" {
		sole = firstReported.getOwner()
	}
	for _, c := range a.claims {
		if c.kind != reportedClaim && c.kind != weakClaim {
			continue
		}
		// An asserted name must not match the records of a verified user. A host record has its agent's user.
		var named Owner
		if c.user != "" && (c.host || len(verifiedByName) == 0) {
			named = assertedByName.findOnly(c.user)
		} else if c.user != "" {
			named = verifiedByName.findOnly(c.user)
		}
		if c.kind == weakClaim {
			a.owners[c] = cmp.Or(named, sole)
			continue
		}
		if byIssuer := (Owner{schema.AssuranceToken + ":" + c.issuer, c.user}); a.hookOwners[byIssuer] {
			named = byIssuer
		}
		// Hooks and a gateway may have different names for one user, but one authority does not.
		sameIssuer := c.fromToken && hook.fromToken && (c.issuer == hook.issuer || c.issuer == "")
		contradictsToken := c.scheme == importScheme && hook.fromToken
		if sameIssuer || contradictsToken || reportedByNamespace.findOnly(c.getNamespace()) == (Owner{}) {
			a.owners[c] = cmp.Or(named, c.getOwner())
		} else {
			a.owners[c] = cmp.Or(named, sole, c.getOwner())
		}
	}
}
