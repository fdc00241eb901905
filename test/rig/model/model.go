// Package model is a scripted language model for tests. It speaks the
// Anthropic Messages, OpenAI Responses, OpenAI Chat and Gemini protocols, so
// that real agents and gateways run without an account or a network.
package model

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
)

// The usage that every reply reports.
const (
	InputTokens  = 12
	OutputTokens = 7
)

// Input holds a tool's arguments.
type Input = map[string]any

// A Step is one reply: a failure if Status is set, else a call of Tool, else Text.
type Step struct {
	Status int
	Tool   string
	Input  Input
	Text   string
	// Before runs while the agent waits for this reply.
	Before func()
}

// A Server follows a script. A tool call waits for a request that offers
// tools; other requests, and all after the last step, get the reply "Done.".
type Server struct {
	// URL has no path: most clients want "/v1" added.
	URL string

	mu       sync.Mutex
	script   []Step
	requests []string
}

// Start serves script on loopback until the test ends.
func Start(t testing.TB, script ...Step) *Server {
	s := &Server{script: script}
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	s.URL = server.URL
	return s
}

// Script replaces the remaining steps and clears the recorded requests.
func (s *Server) Script(script ...Step) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.script, s.requests = script, nil
}

// Remaining counts the steps that were not played.
func (s *Server) Remaining() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.script)
}

// Requests returns the bodies of the requests for a reply, in order.
func (s *Server) Requests() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// A reply is a step with what a protocol needs to encode it.
type reply struct {
	Step
	id, model string
	stream    bool
}

func (r reply) arguments() string {
	text, _ := json.Marshal(r.Input) // Tests give plain values.
	return string(text)
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var protocol func(http.ResponseWriter, reply)
	switch path := r.URL.Path; {
	case strings.HasSuffix(path, "/messages"):
		protocol = serveAnthropic
	case strings.HasSuffix(path, "/responses"):
		protocol = serveResponses
	case strings.HasSuffix(path, "/chat/completions"):
		protocol = serveChat
	case strings.HasSuffix(strings.ToLower(path), "generatecontent"):
		protocol = serveGemini
	default:
		http.NotFound(w, r)
		return
	}
	var request struct {
		Model  string
		Stream bool
		Tools  []json.RawMessage
	}
	body, err := io.ReadAll(r.Body)
	if err == nil {
		err = json.Unmarshal(body, &request)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	next := s.nextReply(string(body), len(request.Tools) > 0)
	next.model, next.stream = request.Model, request.Stream || strings.Contains(r.URL.Path, ":stream")
	if next.Before != nil {
		next.Before()
	}
	if next.Status != 0 {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(next.Status)
		writeJSON(w, object{"type": "error", "error": object{"type": "api_error", "message": "scripted failure " + next.Text}})
		return
	}
	protocol(w, next)
}

func (s *Server) nextReply(body string, offersTools bool) reply {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = append(s.requests, body)
	next := reply{Step: Step{Text: "Done."}, id: fmt.Sprintf("%04d", len(s.requests))}
	if len(s.script) > 0 && (offersTools || s.script[0].Tool == "") {
		next.Step, s.script = s.script[0], s.script[1:]
	}
	return next
}
