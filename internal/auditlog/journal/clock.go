package journal

import "time"

// A clockSample is one reading of the machine's clocks. Between two samples, total minus awake is time
// in suspension, and wall minus total is a clock step.
type clockSample struct {
	wall         time.Time
	awake, total time.Duration
}

func readClock() clockSample {
	awake, total := readUptime()
	return clockSample{time.Now().UTC(), awake, total}
}

// since returns the time in suspension and the clock step since before.
func (r clockSample) since(before clockSample) (slept, step time.Duration) {
	elapsed := r.total - before.total
	return elapsed - (r.awake - before.awake), r.wall.Sub(before.wall) - elapsed
}
