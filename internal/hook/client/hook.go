package client

import (
	"errors"
	"io"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/agentaudit/agentaudit/internal/hook/catalog"
	"github.com/agentaudit/agentaudit/internal/platform/version"
)

// GracePeriod is how long past its timeout the hook may take to spool a payload.
const GracePeriod = 2 * time.Second

// Exit statuses. Every agent reads 2 as a deliberate block, and as "keep
// working" on a stop event, so nothing else may exit with it.
const (
	exitResponded = 0
	exitError     = 1
	exitBlock     = 2
)

const draftFormat = "draft"

// A Hook is one run of the program.
type Hook struct {
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	Remote         RemoteTransportFactory
}

// Run executes the command and returns the exit status. o and parseErr come from Parse.
func (h Hook) Run(o *Options, parseErr error) (status int) {
	defer func() {
		if recover() != nil {
			writeText(h.Stderr, "agentaudit-hook: panic while writing the response\n")
			status = exitError
		}
	}()
	switch {
	case o.help:
		writeText(h.Stdout, formatUsage())
		return exitResponded
	case o.version:
		writeText(h.Stdout, "agentaudit-hook version "+version.Version+"\n")
		return exitResponded
	case o.drain:
		return h.drain(o, parseErr)
	case o.Agent != draftFormat && catalog.Lookup(o.Agent) == nil:
		writeText(h.Stderr, "agentaudit-hook: the first argument must name an agent\n\n"+formatUsage())
		return exitError
	}

	start, timeout := time.Now(), o.TimeoutDuration()
	if timeout <= 0 {
		timeout = DefaultTimeout
	}
	// After a timeout, respondWithFallback reads these while exchange may still run.
	var client atomic.Pointer[Client]
	var currentCall atomic.Pointer[call]
	client.Store(&Client{Options: o})
	stdin, enforcesDeadline := withDeadline(h.Stdin, start.Add(timeout))
	exchange := func() ([]byte, error) {
		c, err := readCall(o, stdin)
		if err != nil {
			return nil, errors.New("cannot read the payload: " + err.Error())
		}
		currentCall.Store(c)
		connected, err := New(o, h.Remote)
		client.Store(connected)
		if err = errors.Join(parseErr, err); err != nil {
			return nil, err
		}
		return connected.send(&c.Request, start.Add(timeout), connected.newRetryPolicy(c, start))
	}
	var response []byte
	var err error
	if enforcesDeadline && o.URL == "" {
		response, err = callWithRecover(exchange) // Each read and write enforces the deadline.
	} else {
		response, err = callWithTimeout(timeout, exchange)
	}
	if err != nil {
		return h.respondWithFallback(client.Load(), currentCall.Load(), start, err)
	}
	_, _ = h.Stdout.Write(response) // The agent may have exited.
	if s, err := client.Load().Spool(); err == nil {
		if err := saveGuarded(s, currentCall.Load().Guarded); err != nil {
			writeText(h.Stderr, "agentaudit-hook: cannot save the list of events to withhold during an outage: "+replaceUnprintable(err.Error())+"\n")
		}
		startBackgroundDrain(s)
	}
	return exitResponded
}

func (h Hook) drain(o *Options, parseErr error) int {
	client, err := New(o, h.Remote)
	if err = errors.Join(parseErr, err); err == nil {
		err = client.Drain(nil)
	}
	if err != nil {
		writeText(h.Stderr, "agentaudit-hook: "+replaceUnprintable(err.Error())+"\n")
		return exitError
	}
	return exitResponded
}

// callWithRecover turns a panic of f into an error.
func callWithRecover(f func() ([]byte, error)) (body []byte, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			panicErr, _ := cause.(error)
			err = errors.Join(errors.New("the hook panicked"), panicErr)
		}
	}()
	return f()
}

// callWithTimeout is callWithRecover with a timeout.
func callWithTimeout(limit time.Duration, f func() ([]byte, error)) ([]byte, error) {
	type result struct {
		body []byte
		err  error
	}
	done := make(chan result, 1)
	go func() {
		body, err := callWithRecover(f)
		done <- result{body, err}
	}()
	select {
	case r := <-done:
		return r.body, r.err
	case <-time.After(limit):
		return nil, errors.New("no response within " + limit.String())
	}
}

// respondWithFallback spools the call and prints its fallback. c is nil if the payload could not be read.
func (h Hook) respondWithFallback(client *Client, c *call, start time.Time, cause error) int {
	var request *Request
	var f fallback
	if c != nil {
		request, f = &c.Request, c.fallback
	} else {
		f = chooseFallback(client.Options, nil, nil)
	}

	message := "agentaudit could not record this: " + cause.Error() + "."
	if !isRecorded(cause) {
		if _, err := callWithTimeout(GracePeriod, func() ([]byte, error) { return nil, client.spoolRequest(request, start) }); err != nil {
			message += " Spooling also failed: " + err.Error() + "."
		}
	}
	if f.deny {
		message += " It is denied for that reason. " + getRecoveryAdvice(cause)
	}
	message = replaceUnprintable(message)
	writeText(h.Stderr, message+"\n")

	response := f.event.NoObjectionResponse()
	if f.deny {
		if response = f.event.RenderDenial(message); response == nil {
			return exitBlock
		}
	} else if f.withheld != nil {
		response = f.withheld
	}
	writeText(h.Stdout, string(response))
	return exitResponded
}

func getRecoveryAdvice(cause error) string {
	switch getStatusCode(cause) {
	case 400, 413:
		return "Send a smaller, well-formed payload."
	case 401, 403:
		return "Renew the hook's token, then check with `agentaudit doctor`."
	}
	return "The user can run `agentaudit doctor` in a terminal to diagnose this, and `agentaudit install` to start the collector."
}

// replaceUnprintable removes terminal control characters from a server's text.
func replaceUnprintable(text string) string {
	return strings.Map(func(r rune) rune {
		if !strconv.IsPrint(r) {
			return ' '
		}
		return r
	}, text)
}

func writeText(w io.Writer, text string) { _, _ = io.WriteString(w, text) }

func formatUsage() string {
	text := "Usage: agentaudit-hook AGENT [EVENT] [OPTION...] < PAYLOAD\n\n" +
		"Records one hook payload and prints the response for the agent. `agentaudit install` registers it.\n\nAgents: "
	for _, a := range catalog.All {
		text += a.Name + ", "
	}
	text += draftFormat + "\n\n"
	for _, f := range append(new(Options).Flags(),
		Flag{Name: "fail-open", Usage: "allow critical events when they cannot be recorded"},
		Flag{Name: "drain", Usage: "deliver the spooled events and exit"}) {
		text += "  --" + f.Name + strings.Repeat(" ", 12-len(f.Name)) + strings.ReplaceAll(f.Usage, "`", "") + "\n"
	}
	return text
}
