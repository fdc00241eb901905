//go:build real

package storage

import (
	"bytes"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/test/rig"
)

// runShell runs script with the real AWS CLI and mc, in a scratch directory that has the shipped config/.
func (s fixture) runShell(script string, env ...string) {
	s.Helper()
	directory := s.TempDir()
	require.NoError(s, os.Symlink(rig.Root("config"), filepath.Join(directory, "config")))
	path := filepath.Dir(rig.Tool(s, "awscli", "aws")) + ":" + filepath.Dir(rig.Tool(s, "mc", "mc")) + ":/usr/bin:/bin"
	// The AWS CLI takes an empty AWS_PROFILE for a profile's name.
	cmd := exec.Command("/bin/sh", "-ec", "unset AWS_PROFILE\n"+script)
	cmd.Dir, cmd.Env = directory, slices.Concat(env, []string{"HOME=" + directory, "PATH=" + path})
	out := rig.Run(s, cmd, "")
	require.Zero(s, out.Exit, out.Stdout+out.Stderr)
}

// The proxy rejects what AWS documents as invalid: a LocationConstraint that is not the request's region.
func TestDocumentedCommandCreatesALockedBucketOutsideUSEast1(t *testing.T) {
	s := fixture{T: t, server: rig.StartMinIO(t, nil)}
	url := s.proxy(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		body, err := io.ReadAll(r.Body)
		assert.NoError(t, err)
		r.Body = io.NopCloser(bytes.NewReader(body))
		region := strings.Split(r.Header.Get("Authorization"), "/")[2]
		if r.Method == http.MethodPut && !bytes.Contains(body, []byte("<LocationConstraint>"+region+"<")) {
			writeError(w, http.StatusBadRequest, "IllegalLocationConstraintException")
			return
		}
		server.ServeHTTP(w, r)
	})
	s.runShell(rig.ReadCodeBlocks(t, "docs/storage.md", "A locked bucket")[0].Text, append(rig.S3Env(url, rig.S3Admin), "AWS_REGION=ap-south-1")...)
	out, err := s.server.Client.GetObjectLockConfiguration(t.Context(), &s3.GetObjectLockConfigurationInput{Bucket: aws.String("example-audit")})
	require.NoError(t, err)
	assert.Equal(t, types.ObjectLockEnabledEnabled, out.ObjectLockConfiguration.ObjectLockEnabled)
}

// attachMinIOPolicies runs the documented commands, and adds a user with the
// readwrite policy, as an operator may have.
func (s fixture) attachMinIOPolicies(env []string, operator string) {
	script := "mc alias set minio $AWS_ENDPOINT_URL " + rig.S3Admin + " " + rig.S3Secret + "\n"
	for _, user := range []string{rig.S3Writer, rig.S3Auditor, operator} {
		script += "mc admin user add minio " + user + " " + rig.S3Secret + "\n"
	}
	script += strings.ReplaceAll(rig.ReadCodeBlocks(s, "docs/storage.md", "MinIO")[0].Text, "example-audit", bucket)
	s.runShell(script+"mc admin policy attach minio readwrite agentaudit-minio --user "+operator, env...)
}

func TestMinIOEnforcesTheDocumentedPolicies(t *testing.T) {
	const operator = "operator"
	ca := rig.NewCA(t)
	caFile := filepath.Join(ca.Issue("client"), "ca.crt")
	s := fixture{T: t, server: rig.StartMinIO(t, ca), prefix: "policies/"}
	s.server.Bucket(bucket)
	env := append(s.server.Env(), "AWS_CA_BUNDLE="+caFile, "SSL_CERT_FILE="+caFile)
	rig.Setenv(t, env)
	s.attachMinIOPolicies(env, operator)

	c := s.collector(s.server.URL, rig.S3Writer, "exporters: {worm: {legal_hold: true}}")
	c.Env = append(c.Env, "AWS_CA_BUNDLE="+caFile)
	c.Start()
	s.record(c)
	c.Env = append(c.Env, rig.S3Env(s.server.URL, rig.S3Auditor)...)
	report := s.requireOneRun(c)
	assert.Contains(t, report, "locked in compliance mode")
	assert.Contains(t, report, "under a legal hold")

	o := s.list("", "")[0]
	s.requireCannotDelete(rig.S3Writer, o.Key)
	s.requireCannotDelete(rig.S3Auditor, o.Key)
	key := aws.String(s.prefix + o.Key)
	_, err := s.server.ClientOf(rig.S3Auditor).PutObject(t.Context(), &s3.PutObjectInput{Bucket: aws.String(bucket), Key: key})
	assert.ErrorContains(t, err, "AccessDenied")

	client := s.server.ClientOf(operator)
	_, err = client.DeleteObject(t.Context(), &s3.DeleteObjectInput{Bucket: aws.String(bucket), Key: key})
	assert.ErrorContains(t, err, "AccessDenied")
	extendLock := func(yearCount int) error {
		_, err := client.PutObjectRetention(t.Context(), &s3.PutObjectRetentionInput{Bucket: aws.String(bucket), Key: key, Retention: &types.ObjectLockRetention{
			Mode: types.ObjectLockRetentionModeCompliance, RetainUntilDate: new(time.Now().AddDate(yearCount, 0, 0)),
		}})
		return err
	}
	assert.NoError(t, extendLock(9))
	assert.ErrorContains(t, extendLock(11), "AccessDenied")
	_, err = client.PutObject(t.Context(), &s3.PutObjectInput{
		Bucket: aws.String(bucket), Key: aws.String("long-lock"), Body: strings.NewReader("x"),
		ObjectLockMode: types.ObjectLockModeCompliance, ObjectLockRetainUntilDate: new(time.Now().AddDate(11, 0, 0)),
	})
	assert.NoError(t, err, "docs/storage.md says that the limit has no effect on an upload")

	plain := fixture{T: t, server: rig.StartMinIO(t, nil)}
	plain.server.Bucket(bucket)
	plain.attachMinIOPolicies(plain.server.Env(), operator)
	_, err = plain.server.ClientOf(operator).ListObjectVersions(t.Context(), &s3.ListObjectVersionsInput{Bucket: aws.String(bucket)})
	assert.ErrorContains(t, err, "AccessDenied", "plain HTTP")
}
