package webui

import (
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/agentaudit/agentaudit/internal/analysis/query"
)

// A recordDetail is a record with its values as text, since JavaScript would round large numbers.
type recordDetail struct {
	Line   string    `json:"line"`
	Who    query.Who `json:"who"`
	Fields []field   `json:"fields"`
	// DecisionAsserted is query.Record.DecisionAsserted.
	DecisionAsserted bool `json:"decision_asserted,omitzero"`
}

// A field is a member of a record. Group names the object that it is in, if any.
type field struct {
	Group string `json:"group"`
	Name  string `json:"name"`
	Text  string `json:"text"`
}

func (s *Server) getRecord(r *http.Request, _ query.Query) (any, query.Result, error) {
	params := r.URL.Query()
	at, timeErr := time.Parse(time.RFC3339Nano, params.Get("time"))
	seq, seqErr := strconv.ParseUint(params.Get("seq"), 10, 64)
	if timeErr != nil || seqErr != nil {
		return nil, query.Result{}, errors.New("invalid record reference: expected the parameters chain, seq and time")
	}
	found, result, err := s.Reader.GetRecord(r.Context(), params.Get("chain"), seq, at)
	if err != nil {
		return nil, result, err
	}
	if found == nil {
		return nil, result, errors.New("the record is not in a verified segment: see Integrity")
	}
	d := recordDetail{Line: found.Line, Who: found.Identity(), DecisionAsserted: found.DecisionAsserted()}
	for name, raw := range query.Object(found.Line).Members {
		if query.IsObject(raw) {
			d.addFields(name, "", raw)
		} else {
			d.addFields("", name, raw)
		}
	}
	return d, result, nil
}

// addFields flattens a JSON value into fields with dotted names.
func (d *recordDetail) addFields(group, name, raw string) {
	if !query.IsObject(raw) || name != "" && raw == "{}" {
		d.Fields = append(d.Fields, field{group, name, query.DecodeText(raw)})
		return
	}
	if name != "" {
		name += "."
	}
	for key, member := range query.Object(raw).Members {
		d.addFields(group, name+key, member)
	}
}
