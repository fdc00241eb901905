package format

import (
	"encoding/hex"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/format/framing"
)

// If the hash changed, a file imported again after an upgrade would be shown twice.
func TestInputIDIsStableAcrossReleases(t *testing.T) {
	_, first := NewHashedInput(framing.Frame{Text: `{"a":1}`}, []byte("kong"))
	_, second := NewHashedInput(framing.Frame{Text: `{"a":1}`}, first)
	require.Equal(t, "fd62280803abb1afb792498c28730826a310ad017ed3ecd9e0f12e82ed26fd4b", hex.EncodeToString(second))
}
