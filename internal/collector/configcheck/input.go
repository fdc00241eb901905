package configcheck

import (
	"regexp"
	"slices"
	"strings"

	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
)

// attributeStatement matches an OTTL statement that sets the cache or one attribute, and captures the attribute's name.
var attributeStatement = regexp.MustCompile(`^\s*\w+\(\s*(?:(?:\w+\.)?cache\b|(?:\w+\.)?attributes\["([^"]*)"\])`)

// checkPolicyInput rejects processors that can hide a call from policy, which would then not block it.
func (c Config) checkPolicyInput(p pipeline, report reportFunc) {
	policyID := findID(p.processors, "policy")
	if policyID == "" {
		return
	}
	// A transform that adapts a stock receiver's logs for claims has no other valid position.
	isStockInput := slices.ContainsFunc(p.receivers, func(id string) bool { return !slices.Contains(ingestReceivers, parseType(id)) })
	for _, id := range p.processors[:slices.Index(p.processors, policyID)] {
		switch parseType(id) {
		case "claims":
			isStockInput = false
		case "filter":
			report("%s comes before %s, so no rule would apply to the calls that it drops: move it between %[2]s and redact", id, policyID)
		case "transform":
			if statement := findRewrite(c.Get("processors", id, "log_statements")); statement != "" && !isStockInput {
				report("%s comes before %s, and its statement `%s` can change what rules match: move the statement to a transform between %[2]s and redact", id, policyID, statement)
			}
		}
	}
}

// findRewrite returns the first of statements that modifies more than a user-defined attribute, or "".
func findRewrite(statements jsonvalue.Value) string {
	for item := range statements.Items() {
		if item.IsObject() {
			if statement := findRewrite(item.Get("statements")); statement != "" {
				return statement
			}
		} else if match := attributeStatement.FindStringSubmatch(item.Str()); match == nil ||
			strings.HasPrefix(match[1], "agentaudit.") || strings.HasPrefix(match[1], "gen_ai.") {
			return item.Str()
		}
	}
	return ""
}

// checkStockReceivers requires authentication of each receiver and connector that has no check of its own.
func (c Config) checkStockReceivers(p pipeline, report reportFunc) {
	for _, id := range p.receivers {
		switch settings, receiverType := c.Get("receivers", id), parseType(id); {
		case receiverType == "otlp" || receiverType == "worm" || slices.Contains(ingestReceivers, receiverType):
		case receiverType == "kafka":
			if !settings.Get("auth", "sasl").IsSet() && !settings.Get("auth", "kerberos").IsSet() &&
				settings.Get("tls", "cert_file").Str() == "" && settings.Get("tls", "cert_pem").Str() == "" {
				report("receiver %s reads from a broker without authentication, so any client could write evidence: set auth::sasl or tls::cert_file", id)
			}
		default:
			if authenticated, unauthenticated := countListeners(settings); authenticated == 0 || unauthenticated > 0 {
				report("receiver %s would write evidence without authentication: set auth::authenticator or tls::client_ca_file "+
					"on each of its endpoints, or use gateway_log or host_event, which also tail files", id)
			}
		}
	}
}

// countListeners counts the objects in settings, at any depth, that configure an endpoint or its authentication.
func countListeners(settings jsonvalue.Value) (authenticated, unauthenticated int) {
	if requiresAuthentication(settings) {
		authenticated++
	} else if settings.Get("endpoint").Str() != "" || settings.Get("listen_address").Str() != "" {
		unauthenticated++
	}
	for _, member := range settings.Members() {
		nestedAuthenticated, nestedUnauthenticated := countListeners(member)
		authenticated, unauthenticated = authenticated+nestedAuthenticated, unauthenticated+nestedUnauthenticated
	}
	return authenticated, unauthenticated
}

func requiresAuthentication(listener jsonvalue.Value) bool {
	return listener.Get("auth", "authenticator").Str() != "" || listener.Get("tls", "client_ca_file").Str() != ""
}
