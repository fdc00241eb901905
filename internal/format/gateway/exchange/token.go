package exchange

import (
	"slices"
	"strings"

	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
	"github.com/agentaudit/agentaudit/internal/schema"
)

// A Token holds those claims of a JWT that name someone. The last of a name counts.
type Token []jsonvalue.Member

// With adds a claim, if it is one of those.
func (t Token) With(claim string, v jsonvalue.Value) Token {
	if !v.IsSet() || !slices.Contains(schema.TokenClaims, claim) {
		return t
	}
	return append(slices.Grow(t, 6-min(len(t), 6)), jsonvalue.Member{Key: claim, Value: v.Raw()})
}

func (t Token) get(claim string) string {
	for _, m := range slices.Backward(t) {
		if m.Key == claim {
			return jsonvalue.Of(m.Value).Text()
		}
	}
	return ""
}

func (t Token) text() string {
	if len(t) == 0 {
		return ""
	}
	return string(jsonvalue.AppendObject(make([]byte, 0, 256), t))
}

// token gathers the claims that were logged as one object or one by one.
func (en *Entry) token() (token Token) {
	for claim, v := range en.Field("jwt").Unwrap().Members() {
		token = token.With(claim, v)
	}
	set := func(claim string, v jsonvalue.Value) {
		if v.IsString() && v.Str() == "" || v.Str() == "null" {
			return
		}
		// Issuers give scopes as a list or as a string, and logging them as JSON quotes the string.
		if (claim == "scope" || claim == "scp") && strings.HasPrefix(v.Str(), `"`) {
			v = StatusValue(strings.Trim(v.Str(), `"`))
		}
		token = token.With(claim, v)
	}
	for field, v := range en.Members() {
		if claim, ok := strings.CutPrefix(field, "jwt."); ok {
			set(claim, v)
		}
	}
	for ours, theirs := range en.FieldNames {
		if claim, ok := strings.CutPrefix(ours, "jwt."); ok {
			set(claim, at(en.Value, theirs))
		}
	}
	return token
}
