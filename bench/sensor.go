package main

import (
	"fmt"
	"math"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"time"

	"github.com/prometheus/procfs"

	"github.com/agentaudit/agentaudit/internal/schema"
	"github.com/agentaudit/agentaudit/test/rig"
)

func init() { groups["sensor"] = benchSensor }

// sensorPackages are recompiled in each build, and what they import is only
// read. So the build opens more files for its length than a full one does.
const sensorPackages = "mvdan.cc/sh/v3/syntax github.com/klauspost/compress/flate ./internal/cli/install/jsonedit ./internal/hook/client"

// sensorBuilds is how many builds make one side of a pair.
const sensorBuilds = 3

// sensorProbes are operations of an untracked process, timed, with and without the sensor.
var sensorProbes = []struct {
	name  string
	times int
	do    func() error
}{
	{"a system call", 100_000, func() error { os.Getppid(); return nil }},
	{"an open and close", 5000, func() error {
		f, err := os.Open(os.DevNull)
		if err != nil {
			return err
		}
		return f.Close()
	}},
	{"running a program", 20, func() error { return exec.Command("/bin/true").Run() }},
}

// benchSensor pairs builds with no collector at all and builds that host.yaml follows
// and stores. This process is the agent: it calls a hook, and then runs the build.
func benchSensor(b *B) {
	dir, builds := rig.TempDir(b), 0
	build := func() (wall, cpu float64) {
		for range sensorBuilds {
			builds++
			cmd := exec.Command("sh", "-c", "go build -gcflags=-D=/"+strconv.Itoa(builds)+" "+sensorPackages)
			cmd.Dir, cmd.Env, cmd.Stderr = rig.Root(), append(os.Environ(), "GOCACHE="+dir), os.Stderr
			wall += measureSeconds(func() { b.check(cmd.Run()) })
			cpu += (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds()
		}
		return wall, cpu
	}
	costs := map[bool][][]float64{false: make([][]float64, len(sensorProbes)), true: make([][]float64, len(sensorProbes))}
	probe := func(attached bool) {
		for i, p := range sensorProbes {
			costs[attached][i] = append(costs[attached][i], 1e9/float64(p.times)*measureSeconds(func() {
				for range p.times {
					b.check(p.do())
				}
			}))
		}
	}
	var plain, tracked, buildCPU, collectorCPU []float64
	// Sealing is part of the cost, so it must not wait until the builds are over.
	c := rig.NewCollector(b, "host.yaml", "processors: {hashchain: {seal_after: 1s}}")
	runs := []func(){func() {
		probe(false)
		wall, cpu := build()
		plain, buildCPU = append(plain, wall), append(buildCPU, cpu)
	}, func() {
		c.Start()
		probe(true)
		call := `{"hook_event_name":"PreToolUse","session_id":"s","tool_use_id":"t","tool_name":"Bash","tool_input":{"command":"go build"}}`
		if status, response := c.Post("/v1/hooks/claude-code", call); status != http.StatusOK {
			b.Fatalf("the hook: %s", response)
		}
		before := b.readCPUSeconds(c.PID())
		wall, _ := build()
		time.Sleep(250 * time.Millisecond) // The last events are committed by then.
		tracked, collectorCPU = append(tracked, wall), append(collectorCPU, b.readCPUSeconds(c.PID())-before)
		c.Stop()
	}}
	build()
	// The order alternates, so that drift affects both equally.
	for end := time.Now().Add(time.Duration(b.scaleSize(135)) * time.Second); len(plain) < 2 || time.Now().Before(end); {
		first := len(plain) % 2
		runs[first]()
		runs[1-first]()
	}

	records := c.Records()
	host, pairs := records.WithEvent("host."), len(plain)
	if gaps := records.WithEvent(schema.Gap); len(gaps) > 0 || len(host.WithEvent(schema.HostProcessExit)) < 5*sensorBuilds*pairs {
		b.Fatalf("the builds were not recorded completely: %d records, gaps %v", len(host), gaps.Texts("what"))
	}
	percent, margin := computeSlowdown(tracked, plain)
	b.compare(fmt.Sprintf("%d × go build, tracked and stored, %d pairs", sensorBuilds, pairs), median(tracked), "s", "no sensor", median(plain))
	b.report(fmt.Sprintf("slowdown (± %.2f, two standard errors), with no gap", margin), percent, "%")
	b.report("records of one build", float64(len(host))/float64(sensorBuilds*pairs), "")
	b.report("the collector's CPU", 100*median(collectorCPU)/median(buildCPU), "% of the build's")
	for i, p := range sensorProbes {
		b.compare("not tracked: "+p.name, median(costs[true][i]), "ns", "no sensor", median(costs[false][i]))
	}
}

// computeSlowdown returns the mean of the pairs' differences in percent, and its margin of error.
func computeSlowdown(ours, reference []float64) (percent, margin float64) {
	var sum, squares float64
	for i := range ours {
		d := 100 * math.Log(ours[i]/reference[i])
		sum, squares = sum+d, squares+d*d
	}
	n := float64(len(ours))
	mean := sum / n
	return 100 * math.Expm1(mean/100), 2 * math.Sqrt((squares-n*mean*mean)/(n-1)/n)
}

// readCPUSeconds returns the seconds for which a process's threads have run.
func (b *B) readCPUSeconds(pid int) (seconds float64) {
	threads, err := procfs.AllThreads(pid)
	b.check(err)
	for _, thread := range threads {
		stat, err := thread.Schedstat()
		b.check(err)
		seconds += float64(stat.RunningNanoseconds) / 1e9
	}
	return seconds
}
