// Package s3 implements storage.Store on an S3 bucket with Object Lock.
package s3

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	awss3 "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/logging"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/agentaudit/agentaudit/internal/storage"
)

// Scheme is the prefix of a bucket's location.
const Scheme = "s3://"

// Capabilities are those of every bucket.
var Capabilities = storage.Capabilities{Retention: true, Versions: true, ServerTime: true}

// A bucket is an S3 bucket with Object Lock. Object Lock protects versions, not keys, so every read
// specifies a version.
type bucket struct {
	client       *awss3.Client
	name, prefix string

	// maxAttempts is AWS_MAX_ATTEMPTS or its equivalent in the AWS config file, or 0.
	maxAttempts int

	retention     storage.Retention
	unconditional atomic.Bool                // the server does not implement If-None-Match
	hasObjectLock atomic.Bool                // the bucket is known to have Object Lock
	lastKeys      *lru.Cache[string, string] // by directory, the last key that this writer created
	errorCounts   *lru.Cache[string, int]    // by key, the number of HTTP 500 responses
}

var bucketName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]*$`)

// ParseLocation splits s3://BUCKET/PREFIX into the bucket name and the key prefix.
func ParseLocation(location string) (name, prefix string, err error) {
	name, directory, _ := strings.Cut(strings.TrimPrefix(location, Scheme), "/")
	if !bucketName.MatchString(name) {
		return "", "", fmt.Errorf("store %q does not name a bucket: expected s3://BUCKET or s3://BUCKET/PREFIX", location)
	}
	return name, storage.FormatPrefix(directory), nil
}

// Open returns the store at location, without sending a request. Create applies retention.
func Open(ctx context.Context, location string, retention storage.Retention) (storage.Store, error) {
	name, prefix, err := ParseLocation(location)
	if err != nil {
		return nil, err
	}
	// The SDK's default client has no response timeout.
	client := awshttp.NewBuildableClient().WithTimeout(5 * time.Minute).WithTransportOptions(func(t *http.Transport) {
		t.ResponseHeaderTimeout = time.Minute
		t.MaxIdleConnsPerHost = 64
	})
	cfg, err := config.LoadDefaultConfig(ctx,
		config.WithHTTPClient(client), config.WithDefaultRegion("us-east-1"), config.WithLogger(logging.Nop{}))
	if err != nil {
		return nil, fmt.Errorf("store %s: load the AWS settings: %w", location, err)
	}
	b := &bucket{name: name, prefix: prefix, retention: retention, maxAttempts: cfg.RetryMaxAttempts}
	b.client = awss3.NewFromConfig(cfg, func(o *awss3.Options) {
		// Few servers other than AWS have a DNS name for each bucket.
		o.UsePathStyle = o.BaseEndpoint != nil && !strings.Contains(*o.BaseEndpoint, ".amazonaws.com")
		// Segments are signed, and most reads are of a range, which has no checksum.
		o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
		o.Retryer = sdkRetryer{o.Retryer}
	})
	// New fails only for a size below 1.
	b.lastKeys, _ = lru.New[string, string](4096)
	b.errorCounts, _ = lru.New[string, int](4096)
	return b, nil
}

func (b *bucket) Capabilities() storage.Capabilities { return Capabilities }

func (b *bucket) String() string {
	return strings.TrimSuffix(Scheme+b.name+"/"+b.prefix, "/")
}

// nilIfEmpty returns a pointer to s, or nil if s is empty.
func nilIfEmpty(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}

func (b *bucket) Read(ctx context.Context, o storage.Object, limit int64) ([]byte, error) {
	if o.Size <= 0 || limit <= 0 {
		return nil, nil
	}
	data, _, err := b.getObject(ctx, o, limit)
	return data, err
}

func (b *bucket) ReadWithLock(ctx context.Context, o storage.Object, limit int64) ([]byte, storage.Lock, error) {
	data, lock, err := b.getObject(ctx, o, limit)
	if err == nil {
		lock, err = b.completeLock(ctx, o, lock)
	}
	return data, lock, err
}

// getObject returns the first limit bytes of o, and the lock in the response's headers.
func (b *bucket) getObject(ctx context.Context, o storage.Object, limit int64) ([]byte, storage.Lock, error) {
	input := &awss3.GetObjectInput{Bucket: &b.name, Key: aws.String(b.prefix + o.Key), VersionId: nilIfEmpty(o.Version)}
	if limit < o.Size {
		input.Range = aws.String(fmt.Sprintf("bytes=0-%d", limit-1))
	}
	data := make([]byte, min(limit, o.Size))
	output, err := retryRequest(ctx, b, func() (*awss3.GetObjectOutput, error) {
		output, err := b.client.GetObject(ctx, input)
		if err != nil {
			return nil, err
		}
		defer output.Body.Close()
		if n, err := io.ReadFull(output.Body, data); err != nil {
			return nil, fmt.Errorf("%w: %d of %d bytes: %w", errIncomplete, n, len(data), err)
		}
		return output, nil
	})
	if hasCode(err, "InvalidObjectState") {
		err = fmt.Errorf("version %s is in an archive storage class; restore it with `aws s3api restore-object`, and run this again once the restore is complete", o.Version)
	}
	if err != nil {
		return nil, storage.Lock{}, b.wrapError("read "+o.Key, err)
	}
	return data, parseLock(output.ObjectLockMode, output.ObjectLockRetainUntilDate, output.ObjectLockLegalHoldStatus), nil
}
