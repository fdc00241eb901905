package backend

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/storage"
)

func TestInvalidLocationIsRejected(t *testing.T) {
	for _, location := range []string{"", "s3://", "s3:///prefix", "s3:/bucket", "S3://bucket", "gs://bucket", "s3://s3://bucket"} {
		assert.Error(t, CheckLocation(location), location)
	}
}

func TestGetCapabilities(t *testing.T) {
	for location, expected := range map[string]storage.Capabilities{
		"s3":                {},
		"/srv/audit":        {},
		"s3://audit/agents": {Retention: true, Versions: true, ServerTime: true},
	} {
		actual, err := GetCapabilities(location)
		require.NoError(t, err)
		assert.Equal(t, expected, actual, location)
	}
}
