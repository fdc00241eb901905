package rig

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

// The users of an S3Server. Each name is also its access key.
const (
	// S3Admin may do anything.
	S3Admin = "admin"
	// S3Writer and S3Auditor may do only what a policy grants them.
	S3Writer  = "writer"
	S3Auditor = "auditor"

	// S3Secret is every user's secret key.
	S3Secret = "test-secret"
)

// An S3Server is a real S3 server with Object Lock, on loopback: SeaweedFS or MinIO.
type S3Server struct {
	// URL is its endpoint, and Client its administrator.
	URL    string
	Client *s3.Client

	t          T
	dir        string
	program    string
	args, env  []string
	httpClient s3.HTTPClient // nil without TLS
	cmd        *exec.Cmd
	exited     chan struct{}
}

// ClientOf returns a client that signs as user.
func (s *S3Server) ClientOf(user string) *s3.Client {
	return s3.New(s3.Options{
		BaseEndpoint: &s.URL, Region: "us-east-1", UsePathStyle: true, RetryMaxAttempts: 1, HTTPClient: s.httpClient,
		Credentials: credentials.NewStaticCredentialsProvider(user, S3Secret, ""),
	})
}

// Start starts the server again after Kill, with its data and at its address.
func (s *S3Server) Start() {
	s.t.Helper()
	logName := filepath.Join(s.dir, "server.log")
	log, err := os.Create(logName)
	check(s.t, err)
	defer log.Close()
	s.cmd = exec.Command(s.program, s.args...)
	s.cmd.Dir, s.cmd.Stdout, s.cmd.Stderr = s.dir, log, log
	s.cmd.Env = append([]string{"HOME=" + s.dir, "TMPDIR=" + s.dir}, s.env...)
	check(s.t, s.cmd.Start())
	cmd, exited := s.cmd, make(chan struct{})
	s.exited = exited
	go func() {
		_ = cmd.Wait() // It is always killed.
		close(exited)
	}()
	WaitUntil(s.t, s.program+" to start", func() bool {
		select {
		case <-exited:
			text, _ := os.ReadFile(logName)
			s.t.Fatalf("%s did not start:\n%s", s.program, text)
		default:
		}
		_, err := s.Client.ListBuckets(context.Background(), nil)
		return err == nil
	})
}

// Kill ends the server as kill -9 does.
func (s *S3Server) Kill() {
	if s.cmd != nil && s.cmd.Process != nil {
		_ = s.cmd.Process.Kill()
		<-s.exited
	}
	s.cmd = nil
}

// Bucket creates a bucket with Object Lock, and returns once it accepts writes.
func (s *S3Server) Bucket(name string) {
	s.t.Helper()
	ctx := context.Background()
	_, err := s.Client.CreateBucket(ctx, &s3.CreateBucketInput{Bucket: &name, ObjectLockEnabledForBucket: aws.Bool(true)})
	check(s.t, err)
	key := aws.String("first-write")
	// On SeaweedFS, the second write to a new bucket waits about 13 seconds.
	for range 3 {
		WaitUntil(s.t, s.program+" to take writes", func() bool {
			put, err := s.Client.PutObject(ctx, &s3.PutObjectInput{Bucket: &name, Key: key, Body: strings.NewReader(strings.Repeat("x", 50<<10))})
			if err == nil {
				_, err = s.Client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &name, Key: key, VersionId: put.VersionId})
			}
			return err == nil
		})
	}
}

// Env returns the variables that point the AWS SDK at the server and nowhere else.
func (s *S3Server) Env() []string { return S3Env(s.URL, S3Admin) }

// S3Env is Env for another user, or for a proxy in front of the server.
func S3Env(url, user string) []string {
	return []string{
		"AWS_ENDPOINT_URL=" + url, "AWS_ENDPOINT_URL_S3=" + url, "AWS_REGION=us-east-1",
		"AWS_ACCESS_KEY_ID=" + user, "AWS_SECRET_ACCESS_KEY=" + S3Secret, "AWS_SESSION_TOKEN=", "AWS_PROFILE=",
		"AWS_EC2_METADATA_DISABLED=true", "AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
	}
}

// Setenv sets NAME=VALUE pairs in the test's own process.
func Setenv(t interface{ Setenv(name, value string) }, env []string) {
	for _, pair := range env {
		name, value, _ := strings.Cut(pair, "=")
		t.Setenv(name, value)
	}
}
