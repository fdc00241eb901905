package query

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/agentaudit/agentaudit/internal/schema"
)

// subjectClaims are the claims that identify an event's subject, in order of preference.
var subjectClaims = []string{
	"tool_name", "executable_path", "file_path", "remote_endpoint", "local_endpoint", "command_name", "agent_type",
	"model", "native_event", "destination",
}

// DescribeRecord returns the subject of r and its other claims on one line, with digests shortened.
func DescribeRecord(r *Record) (subject, detail string) {
	var used string
	for _, used = range subjectClaims {
		if subject = r.What.Text(used); subject != "" {
			break
		}
	}
	if tool := r.Tool(); tool != "" && r.Kind() == schema.Gateway {
		subject, used = tool, ""
	}
	if programs := r.Attributes.Texts("agentaudit.command.programs"); subject == "" {
		subject = strings.Join(programs, ", ")
	}
	var parts []string
	for key, raw := range r.What.Members {
		switch key {
		case used, "session_id", "tool_use_id", "request_id", "correlation_id", "action", "predecessor", "rotations",
			"rotation", "settings", "config_digest", "chain":
		default:
			parts = appendClaim(parts, key, raw)
		}
	}
	return ShortenDigests(subject), ShortenDigests(strings.Join(parts, " "))
}

// FormatClaims formats the named claims of r as DescribeRecord does, omitting absent ones.
func FormatClaims(r *Record, names ...string) string {
	var parts []string
	for _, name := range names {
		if raw := r.What.Raw(name); raw != "" {
			parts = appendClaim(parts, name, raw)
		}
	}
	return ShortenDigests(strings.Join(parts, " "))
}

func appendClaim(parts []string, key, raw string) []string {
	if key != "tool_input" && key != "request_body" || !IsObject(raw) {
		return append(parts, key+"="+abbreviateValue(raw))
	}
	for name, argument := range Object(raw).Members {
		if parts = append(parts, name+"="+abbreviateValue(argument)); len(parts) >= maxParts {
			break
		}
	}
	return parts
}

const (
	maxParts       = 16
	maxValueLength = 120
)

func abbreviateValue(raw string) string {
	text := DecodeText(raw)
	if IsContainer(raw) {
		if strings.Contains(text, "hmac:") || len(text) > maxValueLength {
			return text[:1] + "…" + text[len(text)-1:]
		}
		if !IsObject(raw) {
			return strings.Join(decodeTexts(raw), ",")
		}
	}
	if len(text) > maxValueLength {
		text = fmt.Sprintf("%.*s…", maxValueLength, text)
	}
	if strings.HasPrefix(raw, `"`) && strings.Contains(text, " ") {
		return `"` + text + `"`
	}
	return text
}

var shortDigestPattern = regexp.MustCompile(`hmac:[0-9a-f]{8}:([0-9a-f]{6})[0-9a-f]{26}`)

// ShortenDigests abbreviates each digest in text to six hex digits.
func ShortenDigests(text string) string {
	if !strings.Contains(text, "hmac:") {
		return text
	}
	return shortDigestPattern.ReplaceAllString(text, "#$1")
}
