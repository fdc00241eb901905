//go:build real

package storage

import (
	"crypto/sha256"
	"encoding/base64"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/storage"
	"github.com/agentaudit/agentaudit/test/rig"
)

// signRequest replaces the signature of a request that a proxy has changed.
func (s fixture) signRequest(r *http.Request) {
	credentials := aws.Credentials{AccessKeyID: rig.S3Admin, SecretAccessKey: rig.S3Secret}
	r.Header.Del("Authorization")
	assert.NoError(s, v4.NewSigner().SignHTTP(r.Context(), credentials, r, r.Header.Get("X-Amz-Content-Sha256"), "s3", "us-east-1", time.Now(),
		func(o *v4.SignerOptions) { o.DisableURIPathEscaping = true }))
}

// rejectConditions responds to If-None-Match as Backblaze B2 is reported to, and
// calls beforeUpload before it forwards any other upload.
func (s fixture) rejectConditions(beforeUpload func()) (url string, rejectedCount *atomic.Int32) {
	rejectedCount = new(atomic.Int32)
	return s.proxy(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.Header.Get("If-None-Match") != "" {
			rejectedCount.Add(1)
			writeError(w, http.StatusNotImplemented, "NotImplemented")
			return
		}
		if r.Method == http.MethodPut {
			beforeUpload()
		}
		server.ServeHTTP(w, r)
	}), rejectedCount
}

// In providerTests a proxy adds the documented behavior of a service that cannot be installed.
var providerTests = testGroup{
	"an upload has the checksum headers that AWS requires": func(s fixture) {
		var header atomic.Pointer[http.Header]
		s.proxy(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			if r.Method == http.MethodPut {
				header.Store(new(r.Header.Clone()))
			}
			server.ServeHTTP(w, r)
		})
		s.Setenv("AWS_REQUEST_CHECKSUM_CALCULATION", "when_required")
		s.create("c/1")
		sum := sha256.Sum256([]byte("original"))
		assert.Equal(s, "SHA256", header.Load().Get("X-Amz-Sdk-Checksum-Algorithm"))
		assert.Equal(s, base64.StdEncoding.EncodeToString(sum[:]), header.Load().Get("X-Amz-Checksum-Sha256"))
	},
	"verify takes the lock from the GET": func(s fixture) {
		a, held := s.auditor(time.Now()), s.retention(storage.Compliance, "1d")
		held.LegalHold = true
		a.seal(s.openWith(held))
		url := s.proxy(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			operation, _ := listRequiredActions(r)
			assert.Contains(s, []string{"ListObjectVersions", "GetObject"}, operation)
			server.ServeHTTP(w, r)
		})
		a.machine.Env = append(a.machine.Env, rig.S3Env(url, rig.S3Admin)...)
		protection := a.report().Protection
		assert.Equal(s, storage.Compliance, protection.Mode)
		assert.EqualValues(s, 1, protection.LegalHolds)
		assert.WithinDuration(s, s.requireOneObject().Stored.Add(24*time.Hour), protection.FirstEnd, 10*time.Minute)
	},
	"an archived segment is named with the advice to restore it": func(s fixture) {
		a := s.auditor(time.Now())
		a.seal(s.open())
		key, _ := a.seal(s.open())
		version := s.list("", "")[1].Version
		url := s.proxy(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			if r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, key) {
				writeError(w, http.StatusForbidden, "InvalidObjectState")
				return
			}
			server.ServeHTTP(w, r)
		})
		a.machine.Env = append(a.machine.Env, rig.S3Env(url, rig.S3Admin)...)
		for _, command := range []string{"verify", "log"} {
			text := a.run(2, command)
			for _, expected := range []string{key, version, "restore-object"} {
				assert.Contains(s, text, expected)
			}
			assert.NotContains(s, text, "credentials")
		}
	},
	"a collector stores without If-None-Match": func(s fixture) {
		url, rejectedCount := s.rejectConditions(func() {})
		c := s.collector(url, rig.S3Admin, "processors: {hashchain: {drain_timeout: 1m}}")
		c.Start()
		s.record(c)
		rig.WaitUntil(s, "the first segment", func() bool { return len(s.list("", "")) > 0 || strings.Contains(c.Log(), "NotImplemented") })
		require.NotContains(s, c.Log(), "NotImplemented")
		s.requireOneRun(c)
		assert.EqualValues(s, 1, rejectedCount.Load())
	},
	"without If-None-Match no upload shadows a stored segment": func(s fixture) {
		s.rejectConditions(func() {})
		checkSecondWriterIsFenced(s)
	},
	"without If-None-Match a concurrent writer is a conflict": func(s fixture) {
		s.rejectConditions(func() { s.put("c/1", "other") })
		assert.ErrorIs(s, s.open().Create(s.Context(), "c/1", []byte("original")), storage.ErrConflict)
		assert.Equal(s, "other", s.read(s.requireOneObject(), 100))
	},
	"another unimplemented header is reported and the condition is kept": func(s fixture) {
		var implemented atomic.Bool
		s.proxy(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			if r.Method == http.MethodPut && !implemented.Load() {
				writeError(w, http.StatusNotImplemented, "NotImplemented")
				return
			}
			assert.Equal(s, r.Method == http.MethodPut, r.Header.Get("If-None-Match") == "*")
			server.ServeHTTP(w, r)
		})
		writer := s.open()
		assert.ErrorContains(s, writer.Create(s.Context(), "c/1", []byte("original")), "the server must implement")
		implemented.Store(true)
		assert.NoError(s, writer.Create(s.Context(), "c/1", []byte("original")))
	},
	"a burst of internal errors passes where the policy requires the condition": func(s fixture) {
		var uploadCount atomic.Int32
		s.proxy(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			switch {
			case r.Method != http.MethodPut:
				server.ServeHTTP(w, r)
			case r.Header.Get("If-None-Match") == "":
				writeError(w, http.StatusForbidden, "AccessDenied")
			case uploadCount.Add(1) <= 5:
				writeError(w, http.StatusInternalServerError, "InternalError")
			default:
				server.ServeHTTP(w, r)
			}
		})
		s.Setenv("AWS_MAX_ATTEMPTS", "")
		s.create("c/1")
		assert.Empty(s, s.requireOneObject().Newer)
	},
}
