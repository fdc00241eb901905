// Package webui serves the read-only web UI of `agentaudit ui`. Every API response comes from a
// package that a command also uses.
package webui

import (
	"context"
	"embed"
	"io/fs"
	"net/http"
	"net/url"

	"github.com/agentaudit/agentaudit/internal/analysis/coverage"
	"github.com/agentaudit/agentaudit/internal/analysis/query"
	"github.com/agentaudit/agentaudit/internal/auditlog/reader"
	"github.com/agentaudit/agentaudit/internal/auditlog/verify"
)

//go:embed page
var assets embed.FS

// A Config specifies the store and the options for reading it.
type Config struct {
	Evidence *reader.Reader
	Reader   *query.Reader
	// Filters turns a request's parameters, named like the flags of `agentaudit log`, into a query.
	Filters func(context.Context, url.Values) (query.Query, error)
	Verify  verify.Options
	// Coverage has its Owner and Now set for each request.
	Coverage coverage.Options
}

// A Server serves the web UI for one store. It must listen on loopback only.
type Server struct {
	*authenticator
	Config
	verifications verificationCache
}

// New returns a Server for config.
func New(config Config) *Server {
	s := &Server{Config: config}
	page, _ := fs.Sub(assets, "page") // Sub only rejects an invalid path.
	mux := http.NewServeMux()
	mux.Handle("/", http.FileServerFS(page))
	mux.Handle("/api/sessions", s.newQueryHandler(s.listSessions))
	mux.Handle("/api/matches", s.newQueryHandler(s.findMatches))
	mux.Handle("/api/record", s.newQueryHandler(s.getRecord))
	mux.Handle("/api/coverage", s.newQueryHandler(s.checkCoverage))
	mux.Handle("/api/verification", s.newQueryHandler(s.getVerification))
	mux.HandleFunc("/api/timeline", s.serveTimeline)
	s.authenticator = newAuthenticator(mux)
	return s
}
