package schema

// The events that a chain writes about itself.
const (
	Start       = "collector.start"
	Stop        = "collector.stop"
	Heartbeat   = "collector.heartbeat"
	KeyRotation = "collector.key_rotation"
)

func listChainEvents() []Event {
	cause := requiredClaim("cause", String, Enum)
	return []Event{{
		Name: Start, Description: "A chain was opened.",
		Claims: []Claim{
			cause, requiredClaim("version", String, Metadata), optionalClaim("config_digest", String, Metadata),
			requiredClaim("collector", String, Metadata), requiredClaim("chain", String, Metadata),
			optionalClaim("predecessor", String, Metadata), optionalClaim("rotations", Array, Metadata),
			requiredClaim("heartbeat_interval", Number, Metadata), optionalClaim("settings", Object, Metadata),
		},
	}, {
		Name: Stop, Description: "A chain was closed.", Claims: []Claim{cause},
	}, {
		Name: Heartbeat, Description: "The collector is running, or its machine woke from sleep.",
		Claims: []Claim{optionalClaim("slept", Number, Metadata), optionalClaim("clock_step", Number, Metadata)},
	}, {
		Name: KeyRotation, Description: "The signing key is replaced by a new one.",
		Claims: []Claim{requiredClaim("rotation", String, Metadata)},
	}}
}
