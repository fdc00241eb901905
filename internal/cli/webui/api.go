package webui

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/agentaudit/agentaudit/internal/analysis/coverage"
	"github.com/agentaudit/agentaudit/internal/analysis/query"
	"github.com/agentaudit/agentaudit/internal/analysis/timeline"
	"github.com/agentaudit/agentaudit/internal/schema"
)

const (
	maxSessions = 200
	// maxSteps keeps the timeline's height within what browsers can lay out.
	maxSteps = 400_000
)

// A responseLine is one NDJSON line. A response is zero or more lines with Data, then one with Last.
type responseLine struct {
	Data any  `json:"data,omitzero"`
	Last bool `json:"last,omitzero"`
	// InvalidCount counts the integrity problems, which Problems describes.
	InvalidCount int      `json:"bad,omitzero"`
	Problems     []string `json:"problems,omitzero"`
	Error        string   `json:"error,omitzero"`
	// Incomplete says why a search may have missed records.
	Incomplete string `json:"incomplete,omitzero"`
	// Choices are the sessions of an id, if the error is that no owner was chosen among them.
	Choices []*timeline.Session `json:"choices,omitzero"`
}

func writeLine(w io.Writer, r responseLine) error {
	return json.MarshalEncode(jsontext.NewEncoder(w, jsontext.AllowInvalidUTF8(true)), r)
}

func writeLastLine(w io.Writer, result query.Result, err error) {
	last := responseLine{Last: true, InvalidCount: result.InvalidCount, Problems: result.Problems, Incomplete: result.Incomplete}
	if err != nil {
		last.Error = err.Error()
	}
	if ambiguous, ok := errors.AsType[*timeline.OwnerError](err); ok {
		last.Choices = ambiguous.Sessions[:min(len(ambiguous.Sessions), maxSessions)]
	}
	_ = writeLine(w, last) // The client treats a response without a last line as an error.
}

const responseContentType = "application/x-ndjson"

// newQueryHandler returns a handler that responds with the single result of runQuery.
func (s *Server) newQueryHandler(runQuery func(*http.Request, query.Query) (any, query.Result, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", responseContentType)
		q, err := s.Filters(r.Context(), r.URL.Query())
		if err != nil {
			writeLastLine(w, query.Result{}, err)
			return
		}
		data, result, err := runQuery(r, q)
		if err == nil {
			err = writeLine(w, responseLine{Data: data})
		}
		writeLastLine(w, result, err)
	}
}

func (s *Server) listSessions(r *http.Request, q query.Query) (any, query.Result, error) {
	return timeline.ListSessions(r.Context(), s.Reader, q, maxSessions)
}

// findMatches returns references to the records that `agentaudit log` would list.
func (s *Server) findMatches(r *http.Request, q query.Query) (any, query.Result, error) {
	var response struct {
		// Records are CHAIN#SEQ.
		Records []string `json:"records"`
		// Calls are their tool call ids, since a step references only its first record.
		Calls []string `json:"calls"`
	}
	sessions, selected, err := timeline.FindSessions(r.Context(), s.Reader, q.Sessions, r.URL.Query().Get("owner"))
	if err != nil {
		return nil, selected, err
	}
	result, err := s.Reader.Scan(r.Context(), q, sessions.Filter(func(found *query.Record) error {
		if len(response.Records) == maxSteps {
			return fmt.Errorf("query matches more than %d records; add filters", maxSteps)
		}
		response.Records = append(response.Records, fmt.Sprintf("%s#%d", found.Chain, found.Seq))
		if id := found.CallID(); id != "" && found.Kind() == schema.Agent {
			response.Calls = append(response.Calls, strings.Clone(id))
		}
		return nil
	}))
	return response, selected.Merge(result), err
}

func (s *Server) checkCoverage(r *http.Request, q query.Query) (any, query.Result, error) {
	type title struct {
		Type  coverage.Type `json:"type"`
		Title string        `json:"title"`
	}
	var response struct {
		Report *coverage.Report `json:"report"`
		Titles []title          `json:"titles"`
	}
	for _, t := range coverage.Types {
		response.Titles = append(response.Titles, title{t, t.Title()})
	}
	options := s.Coverage
	options.Owner, options.Now = r.URL.Query().Get("owner"), time.Now()
	report, result, err := coverage.Check(r.Context(), s.Reader, q, options)
	response.Report = report
	return response, result, err
}

// serveTimeline streams a session and then its steps, so that the client can render incrementally and
// the server does not buffer the response.
func (s *Server) serveTimeline(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", responseContentType)
	params := r.URL.Query()
	session, result, err := timeline.FindSession(r.Context(), s.Reader, params.Get("session"), params.Get("owner"))
	if err == nil {
		err = writeLine(w, responseLine{Data: session})
	}
	if err == nil {
		_ = http.NewResponseController(w).Flush() // The next write fails too.
		n := 0
		var buildResult query.Result
		buildResult, err = timeline.Build(r.Context(), s.Reader, session, params.Has("all"), func(step *timeline.Step) error {
			if n += countSteps(step); n > maxSteps {
				return errors.New("the web UI shows at most 400,000 steps of a session: `agentaudit show` prints the rest")
			}
			return writeLine(w, responseLine{Data: step})
		})
		result = result.Merge(buildResult)
	}
	writeLastLine(w, result, err)
}

func countSteps(step *timeline.Step) int {
	n := 1
	for _, child := range step.Steps {
		n += countSteps(child)
	}
	return n
}
