package schema

// The values of who.mode, which says how the actor obtained its permissions.
const (
	ModeDelegation    = "delegation"
	ModeImpersonation = "impersonation"
	ModeAgentToken    = "agent_token"
	ModeLocal         = "local"
)

// The values of who.assurance, which says how the user was authenticated.
const (
	AssuranceToken    = "token"
	AssuranceOS       = "os"
	AssuranceGateway  = "gateway"
	AssuranceAsserted = "asserted"
	AssuranceNone     = "none"
)

// SubagentPrefix marks the actors that a payload named, so that they cannot be
// confused with actors that a token named.
const SubagentPrefix = "subagent:"
