//go:build real

package storage

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"maps"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/storage"
	"github.com/agentaudit/agentaudit/internal/storage/backend"
	"github.com/agentaudit/agentaudit/test/rig"
)

// A policyStatement is one statement of an IAM policy.
type policyStatement struct {
	Sid, Effect string
	// Action is a string or a list of strings.
	Action    any
	Condition map[string]map[string]any
	raw       string
}

func (p policyStatement) listActions() (actions []string) {
	list, isList := p.Action.([]any)
	if !isList {
		return []string{p.Action.(string)}
	}
	for _, action := range list {
		actions = append(actions, action.(string))
	}
	return actions
}

// readPolicy returns the statements of a shipped policy.
func (s fixture) readPolicy(name string) (statements []policyStatement) {
	text, err := os.ReadFile(rig.Root("config", "s3-policies", name+".json"))
	require.NoError(s, err)
	var document struct{ Statement []jsontext.Value }
	require.NoError(s, json.Unmarshal([]byte(strings.ReplaceAll(string(text), "BUCKET", bucket)), &document))
	for _, raw := range document.Statement {
		statement := policyStatement{raw: string(raw)}
		require.NoError(s, json.Unmarshal(raw, &statement))
		statements = append(statements, statement)
	}
	return statements
}

func (s fixture) putPolicy(name, statements string) {
	text := `{"Version": "2012-10-17", "Statement": [` + statements + `]}`
	_, err := s.server.Client.PutBucketPolicy(s.Context(), &s3.PutBucketPolicyInput{Bucket: &name, Policy: &text})
	require.NoError(s, err)
}

// grant gives a user's policy to everybody, for the rest of the test.
func (s fixture) grant(policy string) {
	// Unlike AWS, SeaweedFS asks for this too before it lists versions.
	statements := `{"Principal": "*", "Effect": "Allow", "Action": "s3:ListBucket", "Resource": ["arn:aws:s3:::` + bucket + `", "arn:aws:s3:::` + bucket + `/*"]}`
	for _, statement := range s.readPolicy(policy) {
		statements += `, {"Principal": "*",` + statement.raw[1:]
	}
	s.putPolicy(bucket, statements)
	s.Cleanup(s.deletePolicy)
}

func (s fixture) deletePolicy() {
	_, err := s.server.Client.DeleteBucketPolicy(context.Background(), &s3.DeleteBucketPolicyInput{Bucket: aws.String(bucket)})
	require.NoError(s, err)
}

// listRequiredActions names a request's operation, and the actions that AWS documents for it.
func listRequiredActions(r *http.Request) (operation string, actions []string) {
	has := r.URL.Query().Has
	switch get, put := r.Method == http.MethodGet, r.Method == http.MethodPut; {
	case get && has("object-lock"):
		return "GetObjectLockConfiguration", []string{"s3:GetBucketObjectLockConfiguration"}
	case get && has("versions"):
		return "ListObjectVersions", []string{"s3:ListBucketVersions"}
	case get && has("retention"):
		return "GetObjectRetention", []string{"s3:GetObjectRetention"}
	case get && has("versionId") && r.URL.Query().Get("x-id") == "GetObject":
		// Without the last two it succeeds, and leaves the lock out.
		return "GetObject", []string{"s3:GetObjectVersion", "s3:GetObjectRetention", "s3:GetObjectLegalHold"}
	case r.Method == http.MethodHead && has("versionId"):
		return "HeadObject", []string{"s3:GetObjectVersion", "s3:GetObjectRetention", "s3:GetObjectLegalHold"}
	case put && has("retention"):
		return "PutObjectRetention", []string{"s3:PutObjectRetention"}
	case put && has("legal-hold"):
		return "PutObjectLegalHold", []string{"s3:PutObjectLegalHold"}
	case put && r.URL.Query().Get("x-id") == "PutObject" && r.Header.Get("If-None-Match") == "*":
		return "PutObject", []string{"s3:PutObject", "s3:PutObjectRetention"}
	}
	return r.Method, []string{"none known for " + r.Method + " " + r.URL.String()}
}

// requireExactActions requires that what work asks of the server needs all of a policy and no
// more. It returns the operations.
func (s fixture) requireExactActions(policy string, work func(url string)) []string {
	var mu sync.Mutex
	operations, needed := map[string]bool{}, map[string]bool{}
	work(s.proxy(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		operation, actions := listRequiredActions(r)
		mu.Lock()
		operations[operation] = true
		for _, action := range actions {
			needed[action] = true
		}
		mu.Unlock()
		server.ServeHTTP(w, r)
	}))
	var listed []string
	for _, statement := range s.readPolicy(policy) {
		listed = append(listed, statement.listActions()...)
	}
	mu.Lock()
	defer mu.Unlock()
	assert.ElementsMatch(s, listed, slices.Collect(maps.Keys(needed)), policy)
	return slices.Sorted(maps.Keys(operations))
}

// readAll runs each kind of reader.
func (a *auditor) readAll(url, user string) {
	a.machine.Env = append(a.machine.Env, rig.S3Env(url, user)...)
	assert.Contains(a, a.run(0, "verify"), "locked in compliance mode")
	assert.Contains(a, a.run(0, "log"), "close_ticket")
	a.run(0, "prove", "--session", "s1", "-o", rig.WriteFile(a, "proof", ""))
}

// requireCannotDelete requires that a user can neither hide a key nor remove its legal hold.
func (s fixture) requireCannotDelete(user, key string) {
	client, in := s.server.ClientOf(user), s3.DeleteObjectInput{Bucket: aws.String(bucket), Key: aws.String(s.prefix + key)}
	_, err := client.DeleteObject(s.Context(), &in)
	assert.ErrorContains(s, err, "AccessDenied")
	_, err = client.PutObjectLegalHold(s.Context(), &s3.PutObjectLegalHoldInput{
		Bucket: in.Bucket, Key: in.Key, LegalHold: &types.ObjectLockLegalHold{Status: types.ObjectLockLegalHoldStatusOff},
	})
	assert.ErrorContains(s, err, "AccessDenied")
}

var policyTests = map[string]func(fixture){
	"the listed actions are exactly those that the code needs": func(s fixture) {
		a := s.auditor(time.Now())
		traced := s.requireExactActions("writer", func(string) {
			held := s.retention(storage.Compliance, "1d")
			held.LegalHold = true
			a.seal(s.openWith(held))
			s.put("unlocked", "original")
			require.NoError(s, s.openWith(held).Create(s.Context(), "unlocked", []byte("original")))
		})
		s.requireExactActions("auditor", func(url string) { a.readAll(url, rig.S3Admin) })

		// No call in the source has escaped the trace.
		source := rig.ReadTree(s, rig.Root("internal", "storage"), func(string) bool { return true })
		var called []string
		for _, m := range regexp.MustCompile(`\.client\.(\w+)\(`).FindAllStringSubmatch(source, -1) {
			called = append(called, m[1])
		}
		assert.ElementsMatch(s, called, traced)
	},
	"the writer's policy lets a collector write and remove nothing": func(s fixture) {
		s.grant("writer")
		c := s.collector(s.server.URL, rig.S3Writer)
		c.Start()
		s.record(c)
		s.requireOneRun(c)
		s.requireCannotDelete(rig.S3Writer, s.list("", "")[0].Key)
	},
	"the auditor's policy lets one read and change nothing": func(s fixture) {
		a := s.auditor(time.Now())
		key, _ := a.seal(s.open())
		a.machine.Env = append(a.machine.Env, rig.S3Env(s.server.URL, rig.S3Auditor)...)
		assert.Contains(s, a.run(2, "verify"), "check the credentials and their policy")

		s.grant("auditor")
		a.readAll(s.server.URL, rig.S3Auditor)
		s.requireCannotDelete(rig.S3Auditor, key)
		_, err := s.server.ClientOf(rig.S3Auditor).PutObject(s.Context(), &s3.PutObjectInput{Bucket: aws.String(bucket), Key: aws.String(s.prefix + key)})
		assert.ErrorContains(s, err, "AccessDenied")
	},
	// No server that can be installed has event holds, so the statement is compared with AWS's documentation.
	"the bucket's policy denies event holds on both operations that set one": func(s fixture) {
		var deniedActions []string
		for _, statement := range s.readPolicy("bucket") {
			if statement.Effect == "Deny" && statement.Condition["StringEquals"]["s3:object-lock-event-hold"] == "ON" {
				deniedActions = append(deniedActions, statement.listActions()...)
			}
		}
		assert.ElementsMatch(s, []string{"s3:PutObject", "s3:PutObjectRetention"}, deniedActions)
	},
	// SeaweedFS does not evaluate the conditions of NoOverwriting and NoLockOverTenYears as AWS documents them.
	"the bucket's policy denies delete markers and plain HTTP": func(s fixture) {
		statements := map[string]string{}
		for _, statement := range s.readPolicy("bucket") {
			statements[statement.Sid] = statement.raw
		}
		s.putPolicy(bucket, statements["NoDeleting"])
		s.Cleanup(s.deletePolicy)
		s.create("c/1")
		assert.ErrorContains(s, s.remove("c/1", nil), "AccessDenied")

		// On this server the statement denies every user, so it gets a bucket of its own.
		_, err := s.server.Client.CreateBucket(s.Context(), &s3.CreateBucketInput{Bucket: aws.String("secure"), ObjectLockEnabledForBucket: aws.Bool(true)})
		require.NoError(s, err)
		s.putPolicy("secure", strings.ReplaceAll(statements["NoPlainHTTP"], bucket, "secure"))
		st, err := backend.Open(s.Context(), "s3://secure")
		require.NoError(s, err)
		assert.ErrorContains(s, st.Prepare(s.Context()), "AccessDenied")
	},
}
