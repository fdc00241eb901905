package record

import (
	"crypto/rand"

	"encoding/json/jsontext"
	"encoding/json/v2"

	"github.com/agentaudit/agentaudit/internal/auditlog/chain"
	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
)

// EncodeLifecycle encodes a record that a chain writes about itself on the named host.
func EncodeLifecycle(event, host string, claims chain.LifecycleClaims) (chain.Entry, error) {
	text, err := json.Marshal(claims, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return chain.Entry{}, err
	}
	what, err := jsonvalue.Parse(string(text))
	if err != nil {
		return chain.Entry{}, err
	}
	_, list := NewBatch()
	r := Add(list, event)
	what.Raw().MoveTo(r.Body())
	r.Attributes().PutStr(ID, rand.Text()[:20])
	r.Attributes().PutStr(Source, "collector")
	r.Object(Via).PutStr("receiver", "hashchain")
	r.Object(Where).SetStr("host", host)
	r.Object(Who).PutStr("assurance", "none")
	e, _ := Encode(nil, r)
	return e, nil
}
