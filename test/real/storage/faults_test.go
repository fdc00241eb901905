//go:build real

package storage

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/storage"
	"github.com/agentaudit/agentaudit/test/rig"
)

// A fault replaces one exchange with the server.
type fault func(w http.ResponseWriter, r *http.Request, server http.Handler)

func writeError(w http.ResponseWriter, status int, code string) {
	w.WriteHeader(status)
	fmt.Fprintf(w, "<Error><Code>%s</Code><Message>injected</Message></Error>", code)
}

func respondSlowDown(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
	writeError(w, http.StatusServiceUnavailable, "SlowDown")
}

func resetConnection(http.ResponseWriter, *http.Request, http.Handler) { panic(http.ErrAbortHandler) }

// truncateBody sends the first getLength(size) bytes of the server's response. With
// disconnect it then closes the connection; otherwise the HTTP framing is valid.
func truncateBody(getLength func(size int) int, disconnect bool) fault {
	return func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		response := httptest.NewRecorder()
		server.ServeHTTP(response, r)
		body := response.Body.Bytes()
		length := getLength(len(body))
		maps.Copy(w.Header(), response.Header())
		w.Header().Set("Content-Length", strconv.Itoa(length))
		if disconnect {
			w.Header().Set("Content-Length", strconv.Itoa(len(body)))
		}
		w.WriteHeader(response.Code)
		_, _ = w.Write(body[:length])
	}
}

func getHalf(size int) int { return size / 2 }

// injectFaults applies the faults in order to the first attempts of each distinct request,
// and keeps the default number of attempts. It returns the environment for a client, and
// a function that lists the operations which met every fault.
func (s fixture) injectFaults(faults ...fault) (env []string, listOperations func() []string) {
	var mu sync.Mutex
	attemptCounts, operations := map[string]int{}, map[string]bool{}
	url := s.proxy(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		// The user agent has the application id that runAs sets.
		request := r.Method + r.URL.String() + r.Header.Get("Range") + r.UserAgent()
		operation, _ := listRequiredActions(r)
		mu.Lock()
		index := attemptCounts[request]
		attemptCounts[request]++
		if index == len(faults) {
			operations[operation] = true
		}
		mu.Unlock()
		if index < len(faults) {
			faults[index](w, r, server)
		} else {
			server.ServeHTTP(w, r)
		}
	})
	s.Setenv("AWS_MAX_ATTEMPTS", "")
	return rig.S3Env(url, rig.S3Admin), func() []string {
		mu.Lock()
		defer mu.Unlock()
		return slices.Sorted(maps.Keys(operations))
	}
}

// runAs runs agentaudit under an application id of its own, so that it meets the
// injected faults whatever other programs have requested before.
func (a *auditor) runAs(applicationID string, args ...string) rig.Result {
	cmd := a.machine.Command("agentaudit", append(args, "--store", a.location(), "--key", a.keyFile)...)
	cmd.Env = append(cmd.Env, "AWS_SDK_UA_APP_ID="+applicationID)
	return rig.Run(a, cmd, "")
}

// checkReaders requires each reader to return all the records of segmentCount segments.
func (a *auditor) checkReaders(segmentCount int) {
	copyLocation := "s3://" + bucket + "/copy-of-" + a.prefix
	siem := rig.StartSIEM(a)
	siem.Follow(a.location(), a.chain.Signer.Public().String(), a.machine.Env...)
	var group sync.WaitGroup
	for _, reader := range []struct {
		args          []string
		expected      string
		expectedCount int
	}{
		{[]string{"verify"}, fmt.Sprint(segmentCount, " segments locked in compliance mode"), 1},
		{[]string{"log"}, "close_ticket", segmentCount},
		{[]string{"prove", "--session", "s1", "-o", rig.WriteFile(a, "proof", "")}, fmt.Sprint("records: ", segmentCount), 1},
		{[]string{"copy", "--to", copyLocation, "--retention", "1d"}, fmt.Sprint(": ", segmentCount, "\n"), 1},
	} {
		group.Go(func() {
			out := a.runAs(reader.args[0], reader.args...)
			assert.Zero(a, out.Exit, "%s: %s", reader.args[0], out.Stderr)
			assert.Equal(a, reader.expectedCount, strings.Count(out.Stdout+out.Stderr, reader.expected), "%s: %s", reader.args[0], out.Stdout)
		})
	}
	group.Wait()
	assert.Len(a, siem.WaitForRecords(segmentCount, "agent.before_tool_use"), int(a.chain.State.Size))

	copied := a.fixture
	copied.prefix = "copy-of-" + a.prefix
	rig.Setenv(a, a.server.Env())
	require.Len(a, copied.listKeys(), segmentCount)
	for _, o := range copied.list("", "") {
		assert.Empty(a, o.Newer, "a retry added a version to %s", o.Key)
		assert.Equal(a, storage.Compliance, copied.lock(o).Mode)
	}
}

func (s fixture) checkReadersThrough(faults ...fault) {
	a := s.auditor(time.Now())
	a.seal(s.open())
	a.seal(s.open())
	env, listOperations := s.injectFaults(faults...)
	a.machine.Env = append(a.machine.Env, env...)
	a.checkReaders(2)
	assert.Subset(s, listOperations(), []string{"GetObject", "GetObjectLockConfiguration", "ListObjectVersions"})
}

var faultTests = testGroup{
	"readers succeed through truncated bodies": func(s fixture) {
		s.checkReadersThrough(truncateBody(getHalf, true), truncateBody(getHalf, false))
	},
	// The SDK alone gives up after three attempts.
	"readers succeed through bursts of 503": func(s fixture) {
		s.checkReadersThrough(respondSlowDown, respondSlowDown, respondSlowDown)
	},
	"an upload succeeds through each transient fault": func(s fixture) {
		respondWith := func(status int, code string) fault {
			return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { writeError(w, status, code) }
		}
		for index, injected := range []fault{
			resetConnection, respondWith(http.StatusConflict, "ConditionalRequestConflict"), respondWith(http.StatusTooManyRequests, "TooManyRequests"),
			respondWith(http.StatusInternalServerError, "InternalError"), respondWith(http.StatusBadGateway, ""), respondWith(http.StatusGatewayTimeout, ""),
		} {
			_, listOperations := s.injectFaults(injected)
			s.create(fmt.Sprint("c/", index))
			assert.Contains(s, listOperations(), "PutObject")
		}
	},
	"a response truncated at any offset is an error or the complete result": func(s fixture) {
		s.create("c/1", "c/2")
		var offset atomic.Int64
		var reachedEnd atomic.Bool
		truncate := truncateBody(func(size int) int {
			reachedEnd.Store(int(offset.Load()) >= size)
			return min(int(offset.Load()), size)
		}, false)
		s.proxy(truncate)
		reader := s.open()
		for ; !reachedEnd.Load(); offset.Add(1) {
			var keys []string
			var listErr error
			for o, err := range reader.List(s.Context(), "", "") {
				keys, listErr = append(keys, o.Key), err
			}
			if listErr == nil || reachedEnd.Load() {
				require.Equal(s, []string{"c/1", "c/2"}, keys, "offset %d", offset.Load())
			}
		}
		reachedEnd.Store(false)
		for offset.Store(0); !reachedEnd.Load(); offset.Add(1) {
			require.NotErrorIs(s, s.open().Prepare(s.Context()), storage.ErrNotLocking, "offset %d", offset.Load())
		}
	},
	"a persistent fault ends after the configured attempts": func(s fixture) {
		var requestCount atomic.Int32
		s.proxy(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			if !r.URL.Query().Has("versions") {
				server.ServeHTTP(w, r)
				return
			}
			requestCount.Add(1)
			respondSlowDown(w, r, server)
		})
		s.Setenv("AWS_MAX_ATTEMPTS", "3")
		err := s.open().Create(s.Context(), "c/1", []byte("original"))
		assert.ErrorContains(s, err, "gave up after attempt 3")
		assert.ErrorContains(s, err, "SlowDown")
		assert.EqualValues(s, 3, requestCount.Load())
	},
	"a denied request is not retried": func(s fixture) {
		var requestCount atomic.Int32
		url := s.proxy(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			requestCount.Add(1)
			server.ServeHTTP(w, r)
		})
		rig.Setenv(s, append(rig.S3Env(url, "unknown-user"), "AWS_MAX_ATTEMPTS="))
		_, err := s.open().ListDirectories(s.Context(), "")
		assert.ErrorContains(s, err, "check the credentials")
		assert.EqualValues(s, 1, requestCount.Load())
	},
}
