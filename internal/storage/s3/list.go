package s3

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/aws/aws-sdk-go-v2/aws"
	awss3 "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/agentaudit/agentaudit/internal/storage"
)

const maxPageSize = 1000

// listPages yields the pages of a version listing. ListObjects would omit keys under delete markers.
func (b *bucket) listPages(ctx context.Context, input awss3.ListObjectVersionsInput) iter.Seq2[*awss3.ListObjectVersionsOutput, error] {
	// A key may contain control characters, which XML cannot represent.
	input.Bucket, input.EncodingType = &b.name, types.EncodingTypeUrl
	return func(yield func(*awss3.ListObjectVersionsOutput, error) bool) {
		for {
			page, err := b.getResumablePage(ctx, input)
			if err != nil {
				yield(nil, b.wrapError("list versions", err))
				return
			}
			if !yield(page, nil) || !*page.IsTruncated {
				return
			}
			input.KeyMarker, input.VersionIdMarker = page.NextKeyMarker, nilIfEmpty(aws.ToString(page.NextVersionIdMarker))
		}
	}
}

// getResumablePage returns a page whose NextKeyMarker is exact. SeaweedFS ignores EncodingType
// and replaces control characters with U+FFFD, and to resume from such a marker would
// silently skip keys. So the page is shortened until it ends with another key.
func (b *bucket) getResumablePage(ctx context.Context, input awss3.ListObjectVersionsInput) (*awss3.ListObjectVersionsOutput, error) {
	for pageSize := int32(maxPageSize); ; pageSize /= 2 {
		input.MaxKeys = &pageSize
		page, err := retryRequest(ctx, b, func() (*awss3.ListObjectVersionsOutput, error) { return b.getPage(ctx, &input) })
		if err != nil || !*page.IsTruncated || page.EncodingType == types.EncodingTypeUrl || !strings.ContainsRune(*page.NextKeyMarker, utf8.RuneError) {
			return page, err
		}
		if pageSize == 1 {
			return nil, fmt.Errorf("cannot resume after key %q, because the server replaces its control characters", *page.NextKeyMarker)
		}
	}
}

// getPage returns one complete page, with its keys decoded.
func (b *bucket) getPage(ctx context.Context, input *awss3.ListObjectVersionsInput) (*awss3.ListObjectVersionsOutput, error) {
	page, err := b.client.ListObjectVersions(ctx, input)
	// A server that ignores the parameter sends keys as they are, "%" and "+" included.
	if err == nil && page.EncodingType == types.EncodingTypeUrl {
		err = decodeKeys(page)
	}
	switch {
	case err != nil:
		return nil, err
	case page.IsTruncated == nil:
		return nil, fmt.Errorf("%w: the listing has no IsTruncated element", errIncomplete)
	case *page.IsTruncated && (aws.ToString(page.NextKeyMarker) == "" ||
		*page.NextKeyMarker == aws.ToString(input.KeyMarker) && aws.ToString(page.NextVersionIdMarker) == aws.ToString(input.VersionIdMarker)):
		return nil, fmt.Errorf("%w: the listing has no marker for its next page", errIncomplete)
	}
	return page, nil
}

func decodeKeys(page *awss3.ListObjectVersionsOutput) error {
	keys := []*string{page.NextKeyMarker}
	for _, version := range page.Versions {
		keys = append(keys, version.Key)
	}
	for _, marker := range page.DeleteMarkers {
		keys = append(keys, marker.Key)
	}
	for _, common := range page.CommonPrefixes {
		keys = append(keys, common.Prefix)
	}
	for _, key := range keys {
		if key == nil {
			continue
		}
		decoded, err := url.QueryUnescape(*key)
		if err != nil {
			return fmt.Errorf("key %q: %w", *key, err)
		}
		*key = decoded
	}
	return nil
}

func (b *bucket) ListDirectories(ctx context.Context, directory string) ([]string, error) {
	prefix := b.prefix + storage.FormatPrefix(directory)
	names := map[string]bool{}
	for page, err := range b.listPages(ctx, awss3.ListObjectVersionsInput{Prefix: &prefix, Delimiter: aws.String("/")}) {
		if err != nil {
			return nil, err
		}
		for _, common := range page.CommonPrefixes {
			names[strings.TrimSuffix(strings.TrimPrefix(aws.ToString(common.Prefix), prefix), "/")] = true
		}
	}
	delete(names, "")
	return slices.Sorted(maps.Keys(names)), nil
}

func (b *bucket) List(ctx context.Context, directory, after string) iter.Seq2[storage.Object, error] {
	return b.list(ctx, storage.FormatPrefix(directory), after)
}

func (b *bucket) list(ctx context.Context, prefix, after string) iter.Seq2[storage.Object, error] {
	input := awss3.ListObjectVersionsInput{Prefix: aws.String(b.prefix + prefix)}
	if after != "" {
		input.KeyMarker = aws.String(b.prefix + after)
	}
	return func(yield func(storage.Object, error) bool) {
		// One key's versions come newest first, and can span pages.
		var versions []storage.Object
		hasDeleteMarker := map[string]bool{}
		flush := func() bool {
			if len(versions) == 0 {
				return true
			}
			o := versions[len(versions)-1]
			o.HasDeleteMarker, o.Newer = hasDeleteMarker[o.Key], versions[:len(versions)-1]
			delete(hasDeleteMarker, o.Key)
			versions = nil
			return yield(o, nil)
		}
		for page, err := range b.listPages(ctx, input) {
			if err != nil {
				yield(storage.Object{}, err)
				return
			}
			for _, marker := range page.DeleteMarkers {
				if aws.ToBool(marker.IsLatest) {
					hasDeleteMarker[strings.TrimPrefix(aws.ToString(marker.Key), b.prefix)] = true
				}
			}
			for _, v := range page.Versions {
				o := storage.Object{
					Key: strings.TrimPrefix(aws.ToString(v.Key), b.prefix), Version: aws.ToString(v.VersionId),
					Size: aws.ToInt64(v.Size), Stored: aws.ToTime(v.LastModified).UTC(),
				}
				// Web consoles create empty objects as directory placeholders.
				if o.Key <= after || strings.HasSuffix(o.Key, "/") && o.Size == 0 {
					continue
				}
				if len(versions) > 0 && versions[0].Key != o.Key && !flush() {
					return
				}
				versions = append(versions, o)
			}
		}
		flush()
	}
}
