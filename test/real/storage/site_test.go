//go:build real

// Package storage tests the store and its readers against the real SeaweedFS and MinIO.
package storage

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/storage"
	"github.com/agentaudit/agentaudit/internal/storage/backend"
	"github.com/agentaudit/agentaudit/internal/storage/storagetest"
	"github.com/agentaudit/agentaudit/test/rig"
)

const bucket = "evidence"

// A fixture is one test's own prefix in the shared bucket.
type fixture struct {
	*testing.T
	server *rig.S3Server
	prefix string
	// seaweedFS is nil on another server.
	seaweedFS *rig.SeaweedFS
}

func TestSeaweedFS(t *testing.T) {
	seaweedFS := rig.StartSeaweedFS(t)
	runGroups(fixture{T: t, server: seaweedFS.S3Server, seaweedFS: seaweedFS}, map[string]testGroup{
		"recovery": partialUploadTests, "policies": policyTests, "listing": plainListingTests,
	})
}

func TestMinIO(t *testing.T) {
	runGroups(fixture{T: t, server: rig.StartMinIO(t, nil)}, map[string]testGroup{"listing": encodedListingTests})
}

type testGroup = map[string]func(fixture)

// runGroups runs the common tests and serverGroups on one server, which takes seconds to start.
func runGroups(root fixture, serverGroups map[string]testGroup) {
	root.server.Bucket(bucket)
	groups := map[string]testGroup{
		"bucket": bucketTests, "verify": verifyTests, "collector": collectorTests, "keys": keyTests, "faults": faultTests, "providers": providerTests,
	}
	maps.Copy(groups, serverGroups)
	root.Run("conformance", func(t *testing.T) {
		storagetest.Run(t, func(t *testing.T) storage.Store {
			s := root
			s.T, s.prefix = t, t.Name()+"/"
			rig.Setenv(t, s.server.Env())
			return s.open()
		})
	})
	for group, tests := range groups {
		for name, test := range tests {
			root.Run(group+"/"+name, func(t *testing.T) {
				s := root
				s.T, s.prefix = t, strings.ReplaceAll(name, " ", "-")+"/"
				rig.Setenv(t, s.server.Env())
				test(s)
			})
		}
	}
}

func (s fixture) location() string { return "s3://" + bucket + "/" + s.prefix }

func (s fixture) retention(mode storage.Mode, period string) storage.Retention {
	p, err := storage.ParsePeriod(period)
	require.NoError(s, err)
	return storage.Retention{Mode: mode, Period: p}
}

func (s fixture) openWith(r storage.Retention) storage.Store {
	st, err := backend.OpenWriter(s.Context(), s.location(), r)
	require.NoError(s, err)
	return st
}

func (s fixture) open() storage.Store { return s.openWith(s.retention(storage.Compliance, "1d")) }

func (s fixture) create(keys ...string) storage.Store {
	st := s.open()
	for _, key := range keys {
		require.NoError(s, st.Create(s.Context(), key, []byte("original")))
	}
	return st
}

func (s fixture) list(directory, after string) (objects []storage.Object) {
	for o, err := range s.open().List(s.Context(), directory, after) {
		require.NoError(s, err)
		objects = append(objects, o)
	}
	return objects
}

func (s fixture) requireOneObject() storage.Object {
	objects := s.list("", "")
	require.Len(s, objects, 1)
	return objects[0]
}

func (s fixture) read(o storage.Object, limit int64) string {
	data, err := s.open().Read(s.Context(), o, limit)
	require.NoError(s, err)
	return string(data)
}

func (s fixture) lock(o storage.Object) storage.Lock {
	lock, err := s.open().GetLock(s.Context(), o)
	require.NoError(s, err)
	return lock
}

// put and remove act as an administrator with ordinary tools does.
func (s fixture) put(key, text string) {
	_, err := s.server.Client.PutObject(s.Context(), &s3.PutObjectInput{Bucket: aws.String(bucket), Key: aws.String(s.prefix + key), Body: strings.NewReader(text)})
	require.NoError(s, err)
}

func (s fixture) remove(key string, version *string) error {
	_, err := s.server.Client.DeleteObject(s.Context(), &s3.DeleteObjectInput{
		Bucket: aws.String(bucket), Key: aws.String(s.prefix + key), VersionId: version, BypassGovernanceRetention: aws.Bool(true),
	})
	return err
}

// proxy puts a faulty network between the SDK and the server.
func (s fixture) proxy(handle func(w http.ResponseWriter, r *http.Request, server http.Handler)) string {
	target, err := url.Parse(s.server.URL)
	require.NoError(s, err)
	server := httputil.NewSingleHostReverseProxy(target)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { handle(w, r, server) }))
	s.Cleanup(proxy.Close)
	rig.Setenv(s, append(rig.S3Env(proxy.URL, rig.S3Admin), "AWS_MAX_ATTEMPTS=1"))
	return proxy.URL
}
