package journal

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/agentaudit/agentaudit/internal/auditlog/chain"
	"github.com/agentaudit/agentaudit/internal/schema"
)

func TestHeartbeatReportsSleepAndClockSteps(t *testing.T) {
	for name, tc := range map[string]struct {
		awake, asleep, step time.Duration
		expectedEvents      string
		heartbeat           chain.LifecycleClaims
	}{
		"a minute":            {awake: time.Minute},
		"an hour":             {awake: time.Hour, expectedEvents: " heartbeat"},
		"sleep":               {asleep: time.Hour, expectedEvents: " heartbeat", heartbeat: chain.LifecycleClaims{Slept: 3600}},
		"clock step forward":  {step: time.Minute, expectedEvents: " heartbeat", heartbeat: chain.LifecycleClaims{ClockStep: 60}},
		"clock step backward": {step: -time.Minute, expectedEvents: " heartbeat", heartbeat: chain.LifecycleClaims{ClockStep: -60}},
		"sleep past midnight": {asleep: 14 * time.Hour, expectedEvents: " heartbeat stop:day start:day", heartbeat: chain.LifecycleClaims{Slept: 14 * 3600}},
	} {
		t.Run(name, func(t *testing.T) {
			fx := newFixture(t, newKeys(t), 0)
			p := fx.start(nil)
			fx.advanceClock(tc.awake, tc.asleep, tc.step)
			p.runMaintenance()
			p.stop()
			records, _ := fx.read()
			require.Equal(t, "start:startup"+tc.expectedEvents+" stop:shutdown", summarizeEvents(records))
			for _, heartbeat := range filterByEvent(records, schema.Heartbeat) {
				require.Equal(t, tc.heartbeat, heartbeat.claims)
			}
		})
	}
}

func TestIdleBatchIsSealed(t *testing.T) {
	fx := newFixture(t, newKeys(t), 0)
	fx.SealAfter = time.Millisecond
	p := fx.start(nil)
	require.NoError(t, p.send(1))
	waitForCondition(t, func() bool { size, oldest := p.Backlog(); return size == 0 && oldest.IsZero() })
	p.crash()
	records, _ := fx.read()
	fx.requireOnce(records, fx.acked)
}
