package verifyreport

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/auditlog/proof"
	"github.com/agentaudit/agentaudit/internal/storage/posix"
)

func TestProgressBarShowsPercentageAndClears(t *testing.T) {
	store, err := posix.Open(t.TempDir())
	require.NoError(t, err)
	require.NoError(t, store.Create(t.Context(), "a", make([]byte, 999)))
	synctest.Test(t, func(t *testing.T) {
		var terminal strings.Builder
		add, stop := NewProgressBar(t.Context(), &terminal, store)
		synctest.Wait()
		add(250)
		time.Sleep(time.Second)
		add(250)
		assert.Contains(t, terminal.String(), "50%")
		stop()
		assert.Regexp(t, `\r +\r$`, terminal.String())
		assert.NotContains(t, terminal.String(), "\n")
	})
}

func TestFormatBundle(t *testing.T) {
	passed := FormatBundle(&proof.Verdict{OK: true, Session: "a\x1b[2J"})
	assert.Contains(t, passed, "not that the selection is complete")
	assert.Contains(t, passed, `a\u001b[2J`)
	assert.Equal(t, `FAILED    a\u000aOK`+"\n", FormatBundle(&proof.Verdict{Failure: "a\nOK"}))
}
