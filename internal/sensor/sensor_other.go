//go:build !linux || !(amd64 || arm64)

package sensor

import (
	"fmt"
	"io"
	"runtime"

	"github.com/agentaudit/agentaudit/internal/platform/procinfo"
)

// A Sensor cannot be opened on this system.
type Sensor struct{}

// Open says that there is no sensor for this system.
func Open(Config, []string) (*Sensor, error) {
	return nil, fmt.Errorf("the native sensor runs on Linux (amd64 and arm64), not on %s/%s: "+
		"remove `sensor` from the configuration, and send eslogger's or Sysmon's events instead", runtime.GOOS, runtime.GOARCH)
}

// Follow does nothing.
func (*Sensor) Follow(procinfo.Info) {}

// Read returns io.EOF.
func (*Sensor) Read() (Events, error) { return Events{}, io.EOF }

// Stop does nothing.
func (*Sensor) Stop() {}

// Close does nothing.
func (*Sensor) Close() error { return nil }
