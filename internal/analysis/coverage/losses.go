package coverage

import (
	"fmt"
	"strconv"
	"time"

	"github.com/agentaudit/agentaudit/internal/analysis/callmatch"
	"github.com/agentaudit/agentaudit/internal/analysis/query"
	"github.com/agentaudit/agentaudit/internal/auditlog/downtime"
	"github.com/agentaudit/agentaudit/internal/schema"
)

func (c *checker) reportGap(r *query.Record) {
	cause, text := r.What.Text("cause"), ""
	lost, _ := strconv.ParseInt(r.What.Text("lost"), 10, 64) // An absent count is 0.
	switch {
	case r.Event != schema.Gap:
		text = fmt.Sprintf("%s sent input that could not be read: %s", r.Source, cause)
	case lost > 0:
		// The counts are summed, so that many small losses cannot displace the other causes from the list.
		text = fmt.Sprintf("%s lost events (%s)", r.Source, cause)
	default:
		text = fmt.Sprintf("%s lost an unknown number of events (%s)", r.Source, cause)
	}
	if f := c.reportFinding(Gap, text, callmatch.NewObservation(r)); f != nil {
		f.Lost += lost
	}
}

// maxRestartDuration is the longest clean shutdown that is not a finding.
const maxRestartDuration = time.Minute

// checkDowntime records which collectors are down, and adds downtime findings if report is set.
func (c *checker) checkDowntime(periods []downtime.Period, report bool) {
	c.downCollectors = map[string]bool{}
	for _, p := range periods {
		end, duration := p.To, "for "+p.To.Sub(p.From).Round(time.Second).String()
		if p.To.IsZero() {
			c.downCollectors[p.Collector], end, duration = true, c.options.Now, "and has not restarted"
		}
		if !report || end.Before(c.since) || !c.until.IsZero() && p.From.After(c.until) {
			continue
		}
		var text string
		switch {
		case p.Cause == downtime.Slept || p.Cause == downtime.ClockStep:
			c.suspendCount++
		case p.To.IsZero() && c.until.IsZero():
			// The period is still open, and cannot be distinguished from a suspended machine.
			c.Notes = append(c.Notes, fmt.Sprintf("Collector %s has recorded nothing since %s (%s).", p.Collector, p.From.Format(time.RFC3339), p.Cause))
		case p.Cause == downtime.Crashed:
			text = "ended without a stop record, and was down"
		case p.Cause == downtime.Unexplained:
			text = "sent no heartbeat"
		case end.Sub(p.From) > maxRestartDuration:
			text = "was shut down"
		}
		if text != "" {
			c.addFinding(&Finding{Type: Downtime, Time: p.From, Text: fmt.Sprintf("collector %s %s %s", p.Collector, text, duration), Count: 1})
		}
	}
}
