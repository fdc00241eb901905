//go:build real

package storage

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/storage"
	"github.com/agentaudit/agentaudit/test/rig"
)

// collector prepares the shipped S3 configuration, with the server at url.
func (s fixture) collector(url, user string, configs ...string) *rig.Collector {
	c := rig.NewCollector(s, append([]string{"s3.yaml", "processors: {hashchain: {seal_after: 100ms}}"}, configs...)...)
	c.Env = slices.Concat(c.Env, rig.S3Env(url, user), []string{"AGENTAUDIT_BUCKET=" + bucket + "/" + s.prefix, "AGENTAUDIT_RETENTION=1d"})
	return c
}

func (s fixture) record(c *rig.Collector) {
	status, responseBody := c.Post("/v1/hooks/claude-code", `{"session_id": "s1", "hook_event_name": "SessionStart", "source": "startup"}`)
	require.Equal(s, http.StatusOK, status, responseBody)
}

// requireOneRun stops the collector, and requires its start, one record and its stop.
func (s fixture) requireOneRun(c *rig.Collector) string {
	c.Stop()
	out := c.Agentaudit("verify", "--store", s.location())
	require.Zero(s, out.Exit, out.Stdout+out.Stderr+c.Log())
	assert.Contains(s, out.Stdout, " 3 records are intact")
	for _, o := range s.list("", "") {
		assert.Empty(s, o.Newer)
		assert.Equal(s, storage.Compliance, s.lock(o).Mode)
	}
	return out.Stdout
}

var collectorTests = map[string]func(fixture){
	"a bucket without Object Lock stops the start": func(s fixture) {
		_, err := s.server.Client.CreateBucket(s.Context(), &s3.CreateBucketInput{Bucket: aws.String("unlocked")})
		require.NoError(s, err)
		c := s.collector(s.server.URL, rig.S3Admin, "exporters: {worm: {store: 's3://unlocked'}}")
		// The start does not wait for a server that a busy machine has slowed down.
		rig.WaitUntil(s, "a rejection", func() bool {
			defer c.Kill()
			return !c.TryStart()
		})
		assert.Contains(s, c.Log(), "s3://unlocked: the bucket does not have Object Lock")
	},
	"an unreachable bucket does not stop the start": func(s fixture) {
		var up atomic.Bool
		c := s.collector(s.proxy(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			if !up.Load() {
				panic(http.ErrAbortHandler)
			}
			server.ServeHTTP(w, r)
		}), rig.S3Admin)
		c.Start()
		s.record(c)
		assert.Contains(s, c.Log(), "The store cannot be written to yet")
		up.Store(true)
		rig.WaitUntil(s, "the first segment", func() bool { return len(s.list("", "")) > 0 })
		s.requireOneRun(c)
	},
	"every upload fails after it is stored": func(s fixture) {
		var failed atomic.Int32
		c := s.collector(s.proxy(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			responseBody := httptest.NewRecorder()
			if r.Method != http.MethodPut {
				server.ServeHTTP(w, r)
			} else if server.ServeHTTP(responseBody, r); responseBody.Code == http.StatusOK {
				failed.Add(1)
				w.WriteHeader(http.StatusInternalServerError)
			} else {
				w.WriteHeader(responseBody.Code)
			}
		}), rig.S3Admin)
		c.Start()
		s.record(c)
		s.requireOneRun(c)
		assert.Len(s, s.list("", ""), int(failed.Load()))
	},
	"a legal hold is put on every segment": func(s fixture) {
		c := s.collector(s.server.URL, rig.S3Admin, "exporters: {worm: {legal_hold: true}}")
		c.Start()
		s.record(c)
		assert.Contains(s, s.requireOneRun(c), "under a legal hold")
		for _, o := range s.list("", "") {
			assert.True(s, s.lock(o).LegalHold)
		}
	},
}
