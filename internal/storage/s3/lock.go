package s3

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awss3 "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/agentaudit/agentaudit/internal/storage"
)

func (b *bucket) Prepare(ctx context.Context) error {
	if b.hasObjectLock.Load() {
		return nil
	}
	output, err := retryRequest(ctx, b, func() (*awss3.GetObjectLockConfigurationOutput, error) {
		output, err := b.client.GetObjectLockConfiguration(ctx, &awss3.GetObjectLockConfigurationInput{Bucket: &b.name})
		if err == nil && output.ObjectLockConfiguration == nil {
			err = fmt.Errorf("%w: no ObjectLockConfiguration element", errIncomplete)
		}
		return output, err
	})
	if err != nil && !hasCode(err, "ObjectLockConfigurationNotFoundError", "NotImplemented") {
		return b.wrapError("check Object Lock", err)
	}
	if err != nil || output.ObjectLockConfiguration.ObjectLockEnabled != types.ObjectLockEnabledEnabled {
		return fmt.Errorf("%s: %w; enable it, or use a bucket that was created with it", b, storage.ErrNotLocking)
	}
	b.hasObjectLock.Store(true) // Object Lock cannot be disabled.
	return nil
}

func (b *bucket) computeLock(t time.Time) storage.Lock {
	until := b.retention.Period.After(t).Truncate(time.Second).Add(time.Second)
	return storage.Lock{Mode: b.retention.Mode, Until: until, LegalHold: b.retention.LegalHold}
}

// ensureLock compares the actual lock with the expected one, because a server can accept a lock
// without applying it. It extends a weaker lock, such as one from earlier settings.
func (b *bucket) ensureLock(ctx context.Context, o storage.Object, actual, expected storage.Lock, tolerance time.Duration) error {
	key, version := aws.String(b.prefix+o.Key), nilIfEmpty(o.Version)
	for strengthened := false; ; strengthened = true {
		isWeak := actual.Mode.IsWeakerThan(expected.Mode) || actual.Until.Add(tolerance).Before(expected.Until)
		switch {
		case actual.Mode == storage.Unknown:
			return b.wrapError("read back the lock of "+o.Key, errors.New("access denied; allow s3:GetObjectRetention"))
		case !isWeak && (actual.LegalHold || !expected.LegalHold):
			return nil
		case strengthened:
			return b.wrapError("lock "+o.Key, fmt.Errorf("requested %+v, but the server reports %+v", expected, actual))
		}
		var err error
		if isWeak {
			if expected.Mode.IsWeakerThan(actual.Mode) {
				expected.Mode = actual.Mode
			}
			if actual.Until.After(expected.Until) {
				expected.Until = actual.Until
			}
			_, err = b.client.PutObjectRetention(ctx, &awss3.PutObjectRetentionInput{
				Bucket: &b.name, Key: key, VersionId: version, ChecksumAlgorithm: types.ChecksumAlgorithmSha256,
				Retention: &types.ObjectLockRetention{
					Mode: types.ObjectLockRetentionMode(strings.ToUpper(string(expected.Mode))), RetainUntilDate: &expected.Until,
				},
			})
		}
		if err == nil && expected.LegalHold && !actual.LegalHold {
			_, err = b.client.PutObjectLegalHold(ctx, &awss3.PutObjectLegalHoldInput{
				Bucket: &b.name, Key: key, VersionId: version, ChecksumAlgorithm: types.ChecksumAlgorithmSha256,
				LegalHold: &types.ObjectLockLegalHold{Status: types.ObjectLockLegalHoldStatusOn},
			})
		}
		if err != nil {
			return b.wrapError("lock "+o.Key, err)
		}
		if actual, err = b.GetLock(ctx, o); err != nil {
			return err
		}
	}
}

func (b *bucket) GetLock(ctx context.Context, o storage.Object) (storage.Lock, error) {
	head, err := retryRequest(ctx, b, func() (*awss3.HeadObjectOutput, error) {
		return b.client.HeadObject(ctx, &awss3.HeadObjectInput{Bucket: &b.name, Key: aws.String(b.prefix + o.Key), VersionId: nilIfEmpty(o.Version)})
	})
	if err != nil {
		return storage.Lock{}, b.wrapError("read the lock of "+o.Key, err)
	}
	return b.completeLock(ctx, o, parseLock(head.ObjectLockMode, head.ObjectLockRetainUntilDate, head.ObjectLockLegalHoldStatus))
}

// completeLock requests the retention if the headers that gave lock had none:
// they also omit it when the caller lacks s3:GetObjectRetention.
func (b *bucket) completeLock(ctx context.Context, o storage.Object, lock storage.Lock) (storage.Lock, error) {
	if lock.Mode != storage.Unlocked {
		return lock, nil
	}
	output, err := retryRequest(ctx, b, func() (*awss3.GetObjectRetentionOutput, error) {
		output, err := b.client.GetObjectRetention(ctx, &awss3.GetObjectRetentionInput{Bucket: &b.name, Key: aws.String(b.prefix + o.Key), VersionId: nilIfEmpty(o.Version)})
		if err == nil && output.Retention == nil {
			err = fmt.Errorf("%w: no Retention element", errIncomplete)
		}
		return output, err
	})
	switch {
	case hasStatus(err, http.StatusForbidden):
		lock.Mode = storage.Unknown
	case hasStatus(err, http.StatusNotFound), hasStatus(err, http.StatusNotImplemented), hasCode(err, "NoSuchObjectLockConfiguration", "InvalidRequest"):
		// The object or the bucket has no lock. MinIO responds with 400, not 404.
	case err != nil:
		return storage.Lock{}, b.wrapError("read the lock of "+o.Key, err)
	default:
		lock.Mode, lock.Until = parseMode(string(output.Retention.Mode)), aws.ToTime(output.Retention.RetainUntilDate).UTC()
	}
	return lock, nil
}

func parseLock(mode types.ObjectLockMode, until *time.Time, legalHold types.ObjectLockLegalHoldStatus) storage.Lock {
	return storage.Lock{Mode: parseMode(string(mode)), Until: aws.ToTime(until).UTC(), LegalHold: legalHold == types.ObjectLockLegalHoldStatusOn}
}

func parseMode(s3Mode string) storage.Mode {
	if mode := storage.Mode(strings.ToLower(s3Mode)); mode == storage.Governance || mode == storage.Compliance {
		return mode
	}
	return storage.Unlocked
}
