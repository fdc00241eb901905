package rig

import (
	"compress/gzip"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"

	"go.opentelemetry.io/collector/pdata/plog/plogotlp"

	"github.com/agentaudit/agentaudit/internal/record"
)

const siemAuth = "Bearer test"

// A SIEM is a mock SIEM that accepts OTLP over HTTP.
type SIEM struct {
	// RejectStatus is the status with which it rejects requests, or 0. RejectedCount counts those.
	RejectStatus, RejectedCount atomic.Int32

	t       T
	url     string
	mu      sync.Mutex
	records []record.Record
}

// StartSIEM starts one on loopback.
func StartSIEM(t T) *SIEM {
	s := &SIEM{t: t}
	server := httptest.NewServer(http.HandlerFunc(s.serve))
	t.Cleanup(server.Close)
	s.url = server.URL
	return s
}

func (s *SIEM) serve(w http.ResponseWriter, r *http.Request) {
	if status := s.RejectStatus.Load(); status != 0 {
		s.RejectedCount.Add(1)
		w.WriteHeader(int(status))
		return
	}
	var data []byte
	body, err := gzip.NewReader(r.Body)
	if err == nil {
		data, err = io.ReadAll(body)
	}
	request := plogotlp.NewExportRequest()
	if err != nil || request.UnmarshalProto(data) != nil || r.Header.Get("Authorization") != siemAuth {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.records = slices.AppendSeq(s.records, record.All(request.Logs()))
}

// Follow starts siem.yaml on a store, trusting the keys in the text.
func (s *SIEM) Follow(store, keys string, env ...string) *Collector {
	s.t.Helper()
	c := NewCollector(s.t, "siem.yaml", "receivers: {worm: {poll_interval: 20ms}}")
	c.Env = append(append(c.Env, env...),
		"AGENTAUDIT_STORE="+store, "AGENTAUDIT_KEYS="+WriteFile(s.t, "keys", keys), "AGENTAUDIT_SIEM="+s.url, "AGENTAUDIT_SIEM_AUTH="+siemAuth)
	c.Start()
	return c
}

// WaitForRecords returns the received records, once they include n records of the event.
func (s *SIEM) WaitForRecords(n int, event string) (got []record.Record) {
	s.t.Helper()
	WaitUntil(s.t, event+" to reach the SIEM", func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		got = slices.Clone(s.records)
		return len(slices.DeleteFunc(slices.Clone(got), func(r record.Record) bool { return r.EventName() != event })) >= n
	})
	return got
}
