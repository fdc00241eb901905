package s3

import (
	"errors"
	"fmt"
	"net/http"
	"slices"

	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/smithy-go"
)

// wrapError adds the operation, the store and a hint for common causes to err.
func (b *bucket) wrapError(operation string, err error) error {
	hint := ""
	switch {
	case hasCode(err, "NoSuchBucket"):
		hint = "; check the bucket's name, or create it with Object Lock"
	case hasStatus(err, http.StatusMovedPermanently), hasCode(err, "AuthorizationHeaderMalformed"):
		hint = "; set AWS_REGION to the bucket's region"
	case hasStatus(err, http.StatusNotImplemented):
		hint = "; the server must implement versioning, Object Lock and SHA-256 checksums"
	case hasCode(err, "RequestTimeTooSkewed"):
		hint = "; set this machine's clock"
	case hasStatus(err, http.StatusForbidden):
		hint = "; check the credentials and their policy"
	}
	return fmt.Errorf("%s in %s: %w%s", operation, b, err, hint)
}

func hasCode(err error, codes ...string) bool {
	api, ok := errors.AsType[smithy.APIError](err)
	return ok && slices.Contains(codes, api.ErrorCode())
}

func hasStatus(err error, status int) bool {
	response, ok := errors.AsType[*awshttp.ResponseError](err)
	return ok && response.HTTPStatusCode() == status
}
