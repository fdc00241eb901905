package query

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestDecisionAsserted(t *testing.T) {
	for line, expected := range map[string]bool{
		`{"decision": {"action": "deny", "asserted": true, "rule": "fail-closed"}, "via": {}}`: true,
		// Release 0.1.0 stored the hook's own denial in this form.
		`{"decision": {"action": "deny", "rule": "fail-closed"}, "via": {"delayed": true}}`: true,
		// An operator may give a rule that name.
		`{"decision": {"action": "deny", "rule": "fail-closed"}, "via": {}}`: false,
		`{"via": {"delayed": true}}`:                                         false,
	} {
		require.Equal(t, expected, Parse("chain", line).DecisionAsserted(), line)
	}
}
