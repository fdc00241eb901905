package exchange

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/agentaudit/agentaudit/internal/format"
	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
	"github.com/agentaudit/agentaudit/internal/schema"
)

// An Entry is one log entry, some of whose fields an operator may have named.
type Entry struct {
	jsonvalue.IndexedObject
	// FieldNames maps our names to the operator's.
	FieldNames map[string]string
	// Logged is the time of the OTLP log record that carried it.
	Logged time.Time
}

// renamable lists the fields that can be renamed, besides the jwt.* claims.
var renamable = strings.Fields(`request_id session_id traceparent user www_authenticate request_body response_body jwt
	start_time duration method path authority upstream_host route_name client_address response_code response_code_details
	response_flags gen_ai.request.model gen_ai.response.model gen_ai.usage.input_tokens gen_ai.usage.output_tokens
	gen_ai.usage.total_tokens gen_ai.usage.cache_read.input_tokens gen_ai.usage.cache_creation.input_tokens
	gen_ai.usage.reasoning_tokens mcp.method.name mcp.tool.name mcp.provider.name mcp.resource.uri mcp.session.id jsonrpc.request.id`)

// ValidateFieldNames refuses a name that no format would look up.
func ValidateFieldNames(renamed map[string]string) error {
	for ours := range renamed {
		claim, isClaim := strings.CutPrefix(ours, "jwt.")
		if !slices.Contains(renamable, ours) && (!isClaim || !slices.Contains(schema.TokenClaims, claim)) {
			return fmt.Errorf("%q is not a field that can be renamed: use one of %s, jwt.%s",
				ours, strings.Join(renamable, ", "), strings.Join(schema.TokenClaims, ", jwt."))
		}
	}
	return nil
}

// Read finds the entry in an input: JSON, or else the attributes of an OTLP log
// record. It is absent if the input is only text.
func Read(in *format.Input) (en Entry, err error) {
	v := in.Body
	if !v.IsObject() {
		if strings.HasPrefix(in.Text, "{") {
			v, err = jsonvalue.Parse(in.Text)
		} else if in.Attributes.Len() > 0 {
			v = in.Attributes
		}
	}
	en = Entry{IndexedObject: jsonvalue.NewIndexedObject(v), FieldNames: in.Fields, Logged: in.Time}
	if nanos, ok := en.First(loggedKey).Int(); ok {
		en.Logged = time.Unix(0, nanos)
	}
	return en, err
}

// Field returns a field by the operator's name for it, else by the first of its
// usual names, of which the first is ours.
func (en *Entry) Field(names ...string) jsonvalue.Value {
	if theirs, ok := en.FieldNames[names[0]]; ok {
		if v := at(en.Value, theirs); v.IsSet() {
			return v
		}
	}
	return en.First(names...)
}

// at follows a dotted path, whose keys may hold dots themselves.
func at(v jsonvalue.Value, path string) jsonvalue.Value {
	found := v.First(path)
	for i := 0; i < len(path) && v.IsObject() && !found.IsSet(); i++ {
		if path[i] == '.' {
			found = at(v.Get(path[:i]), path[i+1:])
		}
	}
	return found
}

// ReadCustomFields takes the fields that an operator can add to any gateway's entries,
// in place of what e has.
func (en *Entry) ReadCustomFields(e *Exchange) {
	e.RequestID = cmp.Or(en.Field("request_id").Text(), e.RequestID)
	e.Session = cmp.Or(en.Field("session_id", "session.id").Str(), e.Session)
	e.Trace = cmp.Or(en.Field("traceparent").Str(), e.Trace)
	e.Challenge = en.Field("www_authenticate", "www-authenticate").Or(e.Challenge)
	e.Request.Body = en.Field("request_body").Unwrap().Or(e.Request.Body)
	e.Response.Body = en.Field("response_body").Unwrap().Or(e.Response.Body)
	if token := en.token(); token != nil {
		e.Token = token
	}
	// Only the operator can say that a field holds an authenticated name.
	if theirs, ok := en.FieldNames["user"]; ok {
		e.User = cmp.Or(at(en.Value, theirs).Str(), e.User)
	}
}

// ReadUsage takes the counts that have the names of the semantic conventions.
func (en *Entry) ReadUsage() Usage {
	return Usage{
		Input:         en.Field("gen_ai.usage.input_tokens", "genai_tokens_input", "llm_input_token"),
		Output:        en.Field("gen_ai.usage.output_tokens", "genai_tokens_output", "llm_output_token"),
		Total:         en.Field("gen_ai.usage.total_tokens", "genai_tokens_total", "llm_total_token"),
		CacheRead:     en.Field("gen_ai.usage.cache_read.input_tokens", "llm_cached_input_token"),
		CacheCreation: en.Field("gen_ai.usage.cache_creation.input_tokens", "gen_ai.usage.cache_write.input_tokens"),
		Reasoning:     en.Field("gen_ai.usage.reasoning_tokens", "gen_ai.usage.reasoning.output_tokens", "llm_reasoning_token"),
		Cost:          en.First("agw.ai.usage.cost.total"),
	}
}

// ReadTime returns the time in the named field, or else the time at which the entry was logged.
func (en *Entry) ReadTime(out *format.Output, field string) time.Time {
	if t := out.ReadTime(field, en.Field(field)); !t.IsZero() {
		return t
	}
	return en.Logged
}
