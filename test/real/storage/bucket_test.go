//go:build real

package storage

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/storage"
	"github.com/agentaudit/agentaudit/internal/storage/backend"
)

func checkSecondWriterIsFenced(s fixture) {
	first := s.create("c/1")
	s.create("c/2", "c/3")
	assert.NoError(s, first.Create(s.Context(), "c/2", []byte("original")))
	assert.ErrorIs(s, first.Create(s.Context(), "c/3", []byte("other")), storage.ErrConflict)
	for _, o := range s.list("", "") {
		assert.Empty(s, o.Newer)
	}
}

var bucketTests = map[string]func(fixture){
	"the lock reads back and the version cannot be deleted": func(s fixture) {
		s.create("c/1")
		o := s.requireOneObject()
		lock := s.lock(o)
		assert.Equal(s, storage.Compliance, lock.Mode)
		assert.WithinDuration(s, time.Now().Add(24*time.Hour), lock.Until, 5*time.Minute)
		assert.False(s, lock.LegalHold)
		assert.Regexp(s, "AccessDenied|WORM protected", s.remove(o.Key, &o.Version))
		assert.Equal(s, "original", s.read(s.requireOneObject(), 100))
		assert.Equal(s, "ori", s.read(o, 3))
	},
	"governance can be bypassed unless there is a legal hold": func(s fixture) {
		r := s.retention(storage.Governance, "1d")
		require.NoError(s, s.openWith(r).Create(s.Context(), "c/1", []byte("x")))
		r.LegalHold = true
		require.NoError(s, s.openWith(r).Create(s.Context(), "c/2", []byte("x")))
		objects := s.list("", "")
		assert.True(s, s.lock(objects[1]).LegalHold)
		assert.NoError(s, s.remove("c/1", &objects[0].Version))
		assert.Error(s, s.remove("c/2", &objects[1].Version))
	},
	"a repeated upload adds no version and other bytes conflict": func(s fixture) {
		st := s.create("c/1", "c/1")
		assert.ErrorIs(s, st.Create(s.Context(), "c/1", []byte("original+")), storage.ErrConflict)
		assert.Empty(s, s.requireOneObject().Newer)
	},
	"a second writer is fenced off in mid chain": checkSecondWriterIsFenced,
	"the same bytes found unlocked get locked": func(s fixture) {
		s.put("c/1", "original")
		assert.Equal(s, storage.Unlocked, s.lock(s.requireOneObject()).Mode)
		s.create("c/1")
		assert.Equal(s, storage.Compliance, s.lock(s.requireOneObject()).Mode)
	},
	"a shadowing put does not replace the original": func(s fixture) {
		s.create("c/1")
		s.put("c/1", "forged")
		o := s.requireOneObject()
		assert.Equal(s, "original", s.read(o, 100))
		require.Len(s, o.Newer, 1)
		assert.Equal(s, "forged", s.read(o.Newer[0], 100))
	},
	"a delete marker hides nothing from readers or writers": func(s fixture) {
		s.create("c/1")
		require.NoError(s, s.remove("c/1", nil))
		assert.ErrorIs(s, s.open().Create(s.Context(), "c/1", []byte("other")), storage.ErrConflict)
		o := s.requireOneObject()
		assert.True(s, o.HasDeleteMarker)
		assert.Equal(s, "original", s.read(o, 100))
		folders, err := s.open().ListDirectories(s.Context(), "")
		require.NoError(s, err)
		assert.Equal(s, []string{"c"}, folders)
	},
	"listing resumes after a key": func(s fixture) {
		s.create("a/x/1", "a/x/2", "a/x/3", "a/y/1", "ab/x/1")
		var keys []string
		for _, o := range s.list("a", "a/x/1") {
			keys = append(keys, o.Key)
		}
		assert.Equal(s, []string{"a/x/2", "a/x/3", "a/y/1"}, keys)
		folders, err := s.open().ListDirectories(s.Context(), "a")
		require.NoError(s, err)
		assert.Equal(s, []string{"x", "y"}, folders)
	},
	"the versions of one key span pages": func(s fixture) {
		s.create("c/1", "c/2", "c/3")
		for i := range 1010 {
			s.put("c/2", fmt.Sprint(i))
		}
		require.NoError(s, s.remove("c/2", nil))
		objects := s.list("", "")
		require.Len(s, objects, 3)
		assert.Len(s, objects[1].Newer, 1010)
		assert.True(s, objects[1].HasDeleteMarker)
		assert.Equal(s, "original", s.read(objects[1], 100))
	},
	"a failed upload is stored once whether or not it arrived": func(s fixture) {
		var puts atomic.Int32
		s.proxy(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			if r.Method != http.MethodPut {
				server.ServeHTTP(w, r)
				return
			}
			if puts.Add(1) == 2 {
				server.ServeHTTP(httptest.NewRecorder(), r)
			}
			panic(http.ErrAbortHandler)
		})
		st := s.open()
		for stored := range 2 {
			require.Error(s, st.Create(s.Context(), "c/1", []byte("original")))
			require.Len(s, s.list("", ""), stored)
		}
		require.NoError(s, st.Create(s.Context(), "c/1", []byte("original")))
		assert.Empty(s, s.requireOneObject().Newer)
	},
	"a broken listing is an error and not an empty store": func(s fixture) {
		for _, body := range []string{"", "<ListVersionsResult><IsTruncated>false</IsTruncated><Vers", "<html>Sign in</html>",
			"<ListVersionsResult><IsTruncated>true</IsTruncated></ListVersionsResult>"} {
			s.proxy(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { fmt.Fprint(w, body) })
			_, err := s.open().ListDirectories(s.Context(), "")
			assert.Error(s, err, body)
		}
	},
	"a bucket without Object Lock is rejected": func(s fixture) {
		_, err := s.server.Client.CreateBucket(s.Context(), &s3.CreateBucketInput{Bucket: aws.String("plain")})
		require.NoError(s, err)
		st, err := backend.OpenWriter(s.Context(), "s3://plain", s.retention(storage.Compliance, "1d"))
		require.NoError(s, err)
		assert.ErrorIs(s, st.Create(s.Context(), "c/1", []byte("x")), storage.ErrNotLocking)
	},
}

var partialUploadTests = testGroup{
	"a key with a partial upload is stored after retries": func(s fixture) {
		s.Setenv("AWS_MAX_ATTEMPTS", "1")
		st := s.create("c/1")
		s.seaweedFS.CreatePartialUpload(bucket, s.prefix+"c/2")
		for range 5 {
			require.ErrorContains(s, st.Create(s.Context(), "c/2", []byte("original")), "InternalError")
		}
		require.NoError(s, st.Create(s.Context(), "c/2", []byte("original")))
		objects := s.list("", "c/1")
		require.Len(s, objects, 1)
		assert.Empty(s, objects[0].Newer)
		assert.Equal(s, storage.Compliance, s.lock(objects[0]).Mode)
	},
	"a writer that overtakes an upload without the condition is a conflict": func(s fixture) {
		s.seaweedFS.CreatePartialUpload(bucket, s.prefix+"c/1")
		s.proxy(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			if r.Method == http.MethodPut && r.Header.Get("If-None-Match") == "" {
				s.put("c/1", "other")
			}
			server.ServeHTTP(w, r)
		})
		st := s.open()
		for range 5 {
			require.ErrorContains(s, st.Create(s.Context(), "c/1", []byte("original")), "InternalError")
		}
		assert.ErrorIs(s, st.Create(s.Context(), "c/1", []byte("original")), storage.ErrConflict)
	},
}
