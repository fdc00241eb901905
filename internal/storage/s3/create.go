package s3

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"path"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awss3 "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/agentaudit/agentaudit/internal/storage"
)

// maxClockSkew is the largest difference between client and server time that S3 accepts.
const maxClockSkew = 15 * time.Minute

// maxInternalErrors is the number of HTTP 500 responses for one key that count as permanent.
const maxInternalErrors = 5

func (b *bucket) Create(ctx context.Context, key string, data []byte) error {
	if b.retention.Period.IsZero() {
		return fmt.Errorf("store %s in %s: no retention period is set", key, b)
	}
	if err := errors.Join(storage.CheckKey(key), b.Prepare(ctx)); err != nil {
		return err
	}
	// The entire operation is retried, because a failed upload may have been stored.
	_, err := retryRequest(ctx, b, func() (struct{}, error) { return struct{}{}, b.tryCreate(ctx, key, data) })
	return err
}

func (b *bucket) tryCreate(ctx context.Context, key string, data []byte) error {
	// After SeaweedFS is killed during an upload, conditional requests for that key always fail.
	errorCount, _ := b.errorCounts.Get(key)
	conditional := !b.unconditional.Load() && errorCount < maxInternalErrors
	err := b.upload(ctx, key, data, conditional)
	switch {
	case !conditional:
		b.errorCounts.Remove(key)
		if errorCount >= maxInternalErrors && hasStatus(err, http.StatusForbidden) {
			return b.upload(ctx, key, data, true) // The bucket's policy requires the condition.
		}
	case hasStatus(err, http.StatusInternalServerError):
		b.errorCounts.Add(key, errorCount+1)
	case hasStatus(err, http.StatusNotImplemented):
		// Backblaze B2 has no If-None-Match. Only success shows that this header was the cause.
		if err = b.upload(ctx, key, data, false); err == nil {
			b.unconditional.Store(true)
		}
	}
	return err
}

// upload stores and locks data under key, with If-None-Match if conditional is set.
// Without it, key is listed before and after the upload. That is safe because an
// upload cannot replace a version, and the oldest version is authoritative.
func (b *bucket) upload(ctx context.Context, key string, data []byte, conditional bool) error {
	// If-None-Match ignores an object under a delete marker. List the key first, unless it follows the key
	// that this writer created last.
	directory := path.Dir(key)
	if lastKey, ok := b.lastKeys.Get(directory); !ok || key <= lastKey || !conditional {
		if found, err := b.checkExisting(ctx, key, data); found || err != nil {
			return err
		}
	}
	b.lastKeys.Remove(directory)

	// The date is computed for each attempt, so it cannot be in the past after an outage.
	expected := b.computeLock(time.Now())
	output, err := b.putObject(ctx, key, data, expected, conditional)
	// The SDK retries internally, so an earlier attempt of this call can fail the precondition. Without a
	// precondition, another writer may have created the key first.
	if hasStatus(err, http.StatusPreconditionFailed) || err == nil && !conditional {
		if found, err := b.checkExisting(ctx, key, data); found || err != nil {
			return err
		}
	}
	if err != nil {
		return b.wrapError("store "+key, err)
	}
	o := storage.Object{Key: key, Version: aws.ToString(output.VersionId)}
	actual, err := b.GetLock(ctx, o)
	if err == nil {
		err = b.ensureLock(ctx, o, actual, expected, 0)
	}
	if err == nil {
		b.lastKeys.Add(directory, key)
	}
	return err
}

func (b *bucket) putObject(ctx context.Context, key string, data []byte, lock storage.Lock, conditional bool) (*awss3.PutObjectOutput, error) {
	sum := sha256.Sum256(data)
	input := &awss3.PutObjectInput{
		Bucket: &b.name, Key: aws.String(b.prefix + key), Body: bytes.NewReader(data),
		ContentType:               aws.String("application/zstd"),
		ObjectLockMode:            types.ObjectLockMode(strings.ToUpper(string(lock.Mode))),
		ObjectLockRetainUntilDate: &lock.Until,
		// With a retention, AWS requires the algorithm's header besides the checksum.
		ChecksumAlgorithm: types.ChecksumAlgorithmSha256,
		ChecksumSHA256:    aws.String(base64.StdEncoding.EncodeToString(sum[:])),
	}
	if lock.LegalHold {
		input.ObjectLockLegalHoldStatus = types.ObjectLockLegalHoldStatusOn
	}
	if conditional {
		input.IfNoneMatch = aws.String("*")
	}
	return b.client.PutObject(ctx, input)
}

// checkExisting completes a Create if key exists: it compares the content and ensures the lock.
func (b *bucket) checkExisting(ctx context.Context, key string, data []byte) (found bool, err error) {
	for o, err := range b.list(ctx, key, "") {
		if err != nil || o.Key != key {
			return false, err
		}
		stored, actual, err := b.ReadWithLock(ctx, o, int64(len(data))+1)
		if err != nil {
			return true, err
		}
		if !bytes.Equal(stored, data) {
			return true, b.wrapError("store "+key, storage.ErrConflict)
		}
		expected := b.computeLock(o.Stored)
		if expected.Until.Before(time.Now()) {
			expected = b.computeLock(time.Now())
		}
		return true, b.ensureLock(ctx, o, actual, expected, maxClockSkew)
	}
	return false, nil
}
