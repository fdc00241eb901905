package webui

import (
	"context"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/analysis/coverage"
	"github.com/agentaudit/agentaudit/internal/analysis/query"
	"github.com/agentaudit/agentaudit/internal/analysis/query/querytest"
)

var start = time.Date(2026, 9, 1, 12, 0, 0, 0, time.UTC)

func newServer(t *testing.T) (_ *Server, chain string, corrupt func()) {
	t.Setenv("AGENTAUDIT_HOME", t.TempDir())
	s := querytest.New(t, t.TempDir())
	c := s.NewChain("edge", start)
	c.AddJSON(`{"event": "agent.before_tool_use", "id": "1", "what": {"tool_name": "t", "tool_input": {"n": 9007199254740993}}, "where": {"session_id": "s"}}`)
	segment := s.Seal(c)
	selectAll := func(context.Context, url.Values) (query.Query, error) { return query.Query{}, nil }
	ev := s.Open()
	options := coverage.Options{SupportsEvent: func(_, _ string) bool { return true }}
	return New(Config{Evidence: ev, Reader: query.NewReader(ev), Filters: selectAll, Coverage: options}), c.ID.String(), func() { s.Corrupt(segment) }
}

func sendRequest(s *Server, method, address, cookie string) *httptest.ResponseRecorder {
	r, w := httptest.NewRequest(method, address, nil), httptest.NewRecorder()
	r.AddCookie(&http.Cookie{Name: cookieName, Value: cookie})
	s.ServeHTTP(w, r)
	return w
}

func TestAuthenticatorAcceptsTokenOnce(t *testing.T) {
	s, _, _ := newServer(t)
	link := s.FormatLoginURL("127.0.0.1:80")
	page, _, _ := strings.Cut(link, "?")
	for _, step := range []struct {
		name, method, address, cookie string
		expected                      int
	}{
		{"no token", "GET", page, "", 403},
		{"an empty token", "GET", page + "?token=", "", 403},
		{"a foreign host", "GET", s.FormatLoginURL("127.0.0.1.example.com"), "", 403},
		{"a link preview, which must not consume the token", "HEAD", link, "", 405},
		{"the link", "GET", link, "", 303},
		{"the link again", "GET", link, "", 403},
		{"the token as the cookie", "GET", page + "api/sessions", s.token, 403},
		{"the cookie", "GET", page + "api/sessions", s.cookie, 200},
		{"through a tunnel", "GET", "http://localhost:8000" + s.prefix + "/", s.cookie, 200},
		{"the cookie at a foreign host", "GET", "http://example.com" + s.prefix + "/", s.cookie, 403},
		{"a write", "POST", page + "api/sessions", s.cookie, 405},
	} {
		w := sendRequest(s, step.method, step.address, step.cookie)
		require.Equal(t, step.expected, w.Code, step.name)
		require.Equal(t, contentSecurityPolicy, w.Header().Get("Content-Security-Policy"), step.name)
		require.Equal(t, step.expected == 303, strings.Contains(w.Header().Get("Set-Cookie"), s.cookie), step.name)
	}
}

func TestAPIOmitsCorruptRecords(t *testing.T) {
	s, chain, corrupt := newServer(t)
	runQuery := func(endpoint string) string {
		return sendRequest(s, "GET", "http://localhost"+s.prefix+"/api/"+endpoint, s.cookie).Body.String()
	}
	record := "record?seq=1&chain=" + chain + "&time=" + start.Format(time.RFC3339)
	require.Contains(t, runQuery(record), `{"group":"what","name":"tool_input.n","text":"9007199254740993"}`)
	require.Contains(t, runQuery("verification"), `"ok":true`)

	corrupt()
	for _, endpoint := range []string{record, "timeline?session=s", "sessions", "coverage", "matches"} {
		response := runQuery(endpoint)
		require.NotContains(t, response, "tool_input", endpoint)
		require.Contains(t, response, `{"last":true,"bad":1,"problems":["`, endpoint)
	}
	require.Contains(t, runQuery("verification?refresh=1"), `"kind":"altered"`)
}

func TestAssetsContainNoExternalURL(t *testing.T) {
	files, err := fs.Glob(assets, "page/*")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, name := range files {
		text, err := assets.ReadFile(name)
		require.NoError(t, err)
		require.NotContains(t, strings.ReplaceAll(string(text), `xmlns="http://www.w3.org/2000/svg"`, ""), "://", name)
	}
}
