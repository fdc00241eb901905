// Package claims validates and normalizes records against the draft's table.
package claims

import (
	"fmt"
	"slices"
	"strings"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/agentaudit/agentaudit/internal/record"
	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
	"github.com/agentaudit/agentaudit/internal/schema"
)

// usageAttributes maps the members of a "usage" claim to semantic convention attributes.
var usageAttributes = map[string]string{
	"input_tokens":                "gen_ai.usage.input_tokens",
	"output_tokens":               "gen_ai.usage.output_tokens",
	"cache_read_input_tokens":     "gen_ai.usage.cache_read.input_tokens",
	"cache_creation_input_tokens": "gen_ai.usage.cache_creation.input_tokens",
	"reasoning_tokens":            "gen_ai.usage.reasoning.output_tokens",
}

// CheckEvent returns an error unless a sender that may report kinds may report event.
func CheckEvent(event string, kinds []schema.Kind) error {
	if schema.Lookup(event) == nil {
		return fmt.Errorf("unknown event %.64q", event)
	}
	if kind := schema.KindOf(event); event != schema.Gap && !slices.Contains(kinds, kind) {
		return fmt.Errorf("this sender may not report %s events", kind)
	}
	return nil
}

// Normalize converts a record's claims to the draft's types, removes those that its event does not define, lists
// the missing ones, and copies claims to unset semantic convention attributes.
func Normalize(r record.Record) {
	event := schema.Lookup(r.EventName())
	what, attrs := r.What(), r.AttributeMap()
	attrs.SetStrings(record.Missing, normalizeClaims(what, event.Claims))

	setDefault := func(attribute string, v jsonvalue.Value) {
		if v.IsSet() && !attrs.Member(attribute).IsSet() {
			attrs.Set(attribute, v)
		}
	}
	for i := range event.Claims {
		if claim := &event.Claims[i]; claim.Attribute != "" {
			setDefault(claim.Attribute, what.Member(claim.Name))
		}
	}
	for key, count := range what.Member("usage").Members() {
		if attribute, ok := usageAttributes[key]; ok && count.Type() == pcommon.ValueTypeInt {
			setDefault(attribute, count)
		}
	}
	if reason := what.Member("finish_reason"); reason.IsSet() {
		attrs.SetStrings("gen_ai.response.finish_reasons", []string{reason.Str()})
	}
	if server := what.Member("mcp_server_name"); server.IsSet() {
		setDefault("agentaudit.mcp.server", server)
		attrs.PutStr("mcp.method.name", "tools/call")
	}
	if !attrs.Member("gen_ai.operation.name").IsSet() {
		attrs.SetStr("gen_ai.operation.name", event.Operation)
	}
	if r.Session() == "" {
		r.SetSession(what.Member("session_id").Str())
	}
}

func normalizeClaims(what jsonvalue.Map, claims []schema.Claim) (missing []string) {
	what.RemoveIf(func(name string, v pcommon.Value) bool {
		claim := schema.FindClaim(claims, name)
		return claim == nil || !coerceClaim(v, claim)
	})
	for i := range claims {
		claim := &claims[i]
		v := what.Member(claim.Name)
		if claim.Required && !v.IsSet() {
			missing = append(missing, claim.Name)
		}
		if claim.Class != schema.List || !v.IsSet() {
			continue
		}
		v.Raw().Slice().RemoveIf(func(item pcommon.Value) bool { return item.Type() != pcommon.ValueTypeMap })
		for item := range v.Items() {
			for _, name := range normalizeClaims(jsonvalue.Map{Map: item.Raw().Map()}, claim.Members) {
				if name = claim.Name + "." + name; !slices.Contains(missing, name) {
					missing = append(missing, name)
				}
			}
		}
	}
	return missing
}

// coerceClaim converts raw to the claim's type, and reports whether to keep it. Content is always converted.
// Metadata of the wrong type is dropped, since it would be stored in plaintext.
func coerceClaim(raw pcommon.Value, claim *schema.Claim) bool {
	v := jsonvalue.Of(raw)
	content := claim.Class.IsContent()
	switch {
	case !v.IsSet():
		// Some agents send null for "no arguments".
		if claim.Class == schema.Arguments && claim.Type == schema.Object {
			raw.SetEmptyMap()
		}
		return v.IsSet()
	case v.IsString() && v.Str() == "" && !content:
		return false
	case getType(v)&claim.Type != 0:
		return true
	case claim.Type&schema.String != 0 && (content || getType(v)&(schema.Number|schema.Boolean) != 0):
		raw.SetStr(v.Text())
	case claim.Type == schema.Integer:
		n, ok := v.Int()
		if !ok {
			// Digits beyond int64 stay a string, and so stay exact.
			return jsonvalue.IsDigits(v.Str())
		}
		raw.SetInt(n)
	case claim.Type == schema.Number:
		f, ok := v.Float()
		raw.SetDouble(f)
		return ok
	case claim.Type&(schema.Object|schema.Array) != 0:
		return coerceContainer(raw, claim)
	default:
		return false
	}
	return true
}

// coerceContainer parses JSON in a string, or wraps scalar content in an object or array.
func coerceContainer(raw pcommon.Value, claim *schema.Claim) bool {
	if inner := jsonvalue.Of(raw).Unwrap(); getType(inner)&claim.Type != 0 {
		inner.Raw().MoveTo(raw)
		return true
	}
	if claim.Class == schema.Metadata && raw.Str() != "" {
		// Plaintext lists are scopes, which OAuth also encodes as one string.
		scopes := strings.Fields(raw.Str())
		list := raw.SetEmptySlice()
		for _, scope := range scopes {
			list.AppendEmpty().SetStr(scope)
		}
		return true
	}
	if !claim.Class.IsContent() {
		return false
	}
	scalar := pcommon.NewValueEmpty()
	raw.MoveTo(scalar)
	switch {
	case claim.Type == schema.Array:
		scalar.MoveTo(raw.SetEmptySlice().AppendEmpty())
	case claim.Class == schema.Arguments:
		scalar.MoveTo(raw.SetEmptyMap().PutEmpty("input"))
	default:
		scalar.MoveTo(raw.SetEmptyMap().PutEmpty("value"))
	}
	return true
}

func getType(v jsonvalue.Value) schema.Type {
	switch v.Type() {
	case pcommon.ValueTypeStr:
		return schema.String
	case pcommon.ValueTypeInt:
		return schema.Integer
	case pcommon.ValueTypeDouble:
		return schema.Float
	case pcommon.ValueTypeBool:
		return schema.Boolean
	case pcommon.ValueTypeMap:
		return schema.Object
	case pcommon.ValueTypeSlice:
		return schema.Array
	}
	return 0
}
