package rig

import (
	"context"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// A Collector is otelcol-agentaudit on a scratch home. Its fields may be changed
// whenever it is not running.
type Collector struct {
	// Home is AGENTAUDIT_HOME.
	Home string
	// Configs are merged in order: files of config/ by name, other paths, or YAML text.
	Configs []string
	// Env is the whole environment of the collector and of Command.
	Env []string
	// Bin, if set, is the directory of installed programs to run in place of the built ones.
	Bin string
	// Client connects to the hook socket, whatever the URL's host.
	Client *http.Client

	t      T
	log    string
	cmd    *exec.Cmd
	exited chan struct{}
	ready  time.Time
}

// NewCollector prepares a collector. Without configs it runs local.yaml.
func NewCollector(t T, configs ...string) *Collector {
	t.Helper()
	if len(configs) == 0 {
		configs = []string{"local.yaml"}
	}
	dir := TempDir(t)
	c := &Collector{t: t, Home: filepath.Join(dir, "home"), Configs: configs, log: filepath.Join(dir, "log")}
	c.Env = []string{"HOME=" + filepath.Join(dir, "user"), "PATH=/usr/bin:/bin", "AWS_EC2_METADATA_DISABLED=true"}
	c.Client = &http.Client{Transport: &http.Transport{
		MaxIdleConnsPerHost: 1024,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", c.Socket())
		},
	}}
	t.Cleanup(c.Kill)
	return c
}

// StartCollector is NewCollector and Start.
func StartCollector(t T, configs ...string) *Collector {
	t.Helper()
	c := NewCollector(t, configs...)
	c.Start()
	return c
}

// Socket returns the hook socket's path.
func (c *Collector) Socket() string { return filepath.Join(c.Home, "hook.sock") }

// Store returns the default store's path.
func (c *Collector) Store() string { return filepath.Join(c.Home, "store") }

// PID returns the running collector's process id.
func (c *Collector) PID() int { return c.cmd.Process.Pid }

// Command returns one of our programs, set to use this collector's home.
func (c *Collector) Command(program string, args ...string) *exec.Cmd {
	path := Program(c.t, program)
	if c.Bin != "" {
		path = filepath.Join(c.Bin, program)
	}
	cmd := exec.Command(path, args...)
	cmd.Env = append([]string{"AGENTAUDIT_HOME=" + c.Home}, c.Env...)
	return cmd
}

// Agentaudit runs the agentaudit command.
func (c *Collector) Agentaudit(args ...string) Result {
	c.t.Helper()
	return Run(c.t, c.Command("agentaudit", args...), "")
}

// Hook runs agentaudit-hook on a payload.
func (c *Collector) Hook(payload string, args ...string) Result {
	c.t.Helper()
	return Run(c.t, c.Command("agentaudit-hook", args...), payload)
}

// Post sends a request to the hook socket. Headers come as names and values in turn.
func (c *Collector) Post(path, body string, headers ...string) (status int, responseBody string) {
	c.t.Helper()
	return Post(c.t, c.Client, "http://collector"+path, body, headers...)
}

// Post sends a request and reads its response.
func Post(t T, client *http.Client, url, body string, headers ...string) (status int, responseBody string) {
	t.Helper()
	request, err := http.NewRequest(http.MethodPost, url, strings.NewReader(body))
	check(t, err)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := client.Do(request)
	check(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	check(t, err)
	return response.StatusCode, string(text)
}

// Start runs the collector and waits until it is ready.
func (c *Collector) Start() {
	c.t.Helper()
	if !c.TryStart() {
		c.t.Fatalf("the collector did not start:\n%s", c.Log())
	}
}

// TryStart reports whether the collector became ready. If not, it has exited.
func (c *Collector) TryStart() bool {
	c.t.Helper()
	var args []string
	for _, config := range c.Configs {
		if strings.ContainsAny(config, ":\n") {
			config = WriteFile(c.t, "config.yaml", config)
		} else if !filepath.IsAbs(config) {
			config = Root("config", config)
		}
		args = append(args, "--config", config)
	}
	log, err := os.OpenFile(c.log, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	check(c.t, err)
	defer log.Close()
	earlier := len(c.Log())

	cmd, exited := c.Command("otelcol-agentaudit", args...), make(chan struct{})
	cmd.Stdout, cmd.Stderr = log, log
	check(c.t, cmd.Start())
	c.cmd, c.exited = cmd, exited
	go func() {
		_ = cmd.Wait() // Stop reads the status.
		close(exited)
	}()
	WaitUntil(c.t, "the collector to start", func() bool {
		return !c.Running() || strings.Contains(c.Log()[earlier:], "Everything is ready")
	})
	c.ready = time.Now()
	return c.Running()
}

// Running reports whether the process is alive.
func (c *Collector) Running() bool {
	select {
	case <-c.exited:
		return false
	default:
		return c.cmd != nil
	}
}

// Stop shuts the collector down in order, which seals and stores what it holds.
func (c *Collector) Stop() {
	c.t.Helper()
	c.Client.CloseIdleConnections()
	c.Signal(syscall.SIGTERM)
	select {
	case <-c.exited:
	case <-time.After(waitTimeout):
		c.t.Fatalf("timed out waiting for the collector to stop")
	}
	if !c.cmd.ProcessState.Success() {
		c.t.Fatalf("the collector ended with %v:\n%s", c.cmd.ProcessState, c.Log())
	}
}

// Signal sends a signal to the collector, and does not wait for its effect.
func (c *Collector) Signal(signal syscall.Signal) {
	// otelcol's own Run logs that it is ready just before it listens for signals.
	time.Sleep(100*time.Millisecond - time.Since(c.ready))
	_ = c.cmd.Process.Signal(signal) // An early exit shows in Running and in the status.
}

// Reload sends SIGHUP, waits for the outcome, and reports whether the new
// configuration runs. It returns what was logged meanwhile.
func (c *Collector) Reload() (applied bool, log string) {
	c.t.Helper()
	earlier := len(c.Log())
	c.Signal(syscall.SIGHUP)
	WaitUntil(c.t, "the reload to finish", func() bool {
		log = c.Log()[earlier:]
		applied = strings.Contains(log, "Reloaded the configuration")
		return applied || strings.Contains(log, "Reload failed") || !c.Running()
	})
	if !c.Running() {
		c.t.Fatalf("the collector exited on SIGHUP:\n%s", c.Log()[earlier:])
	}
	return applied, log
}

// Kill is kill -9.
func (c *Collector) Kill() {
	if c.Running() {
		_ = c.cmd.Process.Kill() // It may just have exited.
		<-c.exited
	}
}

// Log returns all that the collector has written, over all its starts.
func (c *Collector) Log() string {
	text, _ := os.ReadFile(c.log) // There is none before the first start.
	return string(text)
}
