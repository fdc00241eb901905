package client

import (
	"errors"
	"hash/fnv"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/agentaudit/agentaudit/internal/hook/protocol"
	"github.com/agentaudit/agentaudit/internal/hook/spool"
	"github.com/agentaudit/agentaudit/internal/platform/statedir"
)

// drainTimeout is long because no agent waits for a delayed delivery.
const drainTimeout = time.Minute

// Spool returns the spool of this collector. Each collector has its own, so that no payload is delivered to
// another.
func (c *Client) Spool() (spool.Spool, error) {
	address, err := c.Address()
	if err != nil {
		return spool.Spool{}, err
	}
	dir, err := c.HomeDir()
	if err == nil && isOwnedByOtherUser(dir) {
		dir, err = statedir.UserDir()
	}
	name := "local"
	if address != filepath.Join(dir, statedir.Socket) {
		sum := fnv.New64a()
		sum.Write([]byte(address))
		name = strconv.FormatUint(sum.Sum64(), 16)
	}
	s := spool.New(filepath.Join(dir, statedir.Spool, name))
	s.Owner = c.fingerprint
	return s, err
}

// spoolRequest spools a request, to be sent with later credentials of the same identity.
// r is nil if the payload could not be read.
func (c *Client) spoolRequest(r *Request, at time.Time) error {
	s, err := c.Spool()
	if err != nil {
		return err
	}
	var loss spool.LossCause
	if r == nil {
		loss = protocol.LostIncomplete
	} else if c.URL != "" && c.fingerprint == "" {
		loss = protocol.LostIdentityUnknown
	}
	if loss != "" {
		return errors.Join(loss, s.RecordLoss(loss))
	}
	header := append([][2]string{{protocol.HeaderDelayed, at.UTC().Format(time.RFC3339Nano)}}, r.Header...)
	return s.Put(appendHeader([]byte(r.Path+"\r\n"), header), r.Body)
}

// Drain delivers the spooled entries until stop, which may be nil, is closed.
func (c *Client) Drain(stop <-chan struct{}) error {
	s, err := c.Spool()
	if err != nil {
		return err
	}
	return s.Drain(func(entry []byte) error {
		select {
		case <-stop:
			return os.ErrClosed
		default:
			return c.deliverEntry(entry)
		}
	}, func(id string, cause spool.LossCause, count int64) error {
		_, err := c.Do(&Request{Path: protocol.PathGap, Header: [][2]string{
			{protocol.HeaderID, id}, {protocol.HeaderLost, strconv.FormatInt(count, 10) + " " + string(cause)},
		}})
		return err
	})
}

func (c *Client) deliverEntry(entry []byte) error {
	path, header, body, ok := splitMessage(entry)
	if !ok || !strings.HasPrefix(path, protocol.PathHooks) {
		return spool.LossCause(protocol.LostDamaged)
	}
	_, err := c.send(&Request{Path: path, Header: header, Body: body}, time.Now().Add(drainTimeout), isBusy)
	switch status := getStatusCode(err); {
	case isRecorded(err):
		return nil
	case status/100 == 4 && status != 408 && status != 429:
		// Discard the entry only if the collector accepts the credentials.
		if _, err := c.Do(&Request{Path: protocol.PathStatus}); err != nil {
			return err
		}
		return spool.LossCause(protocol.LostRejected)
	}
	return err
}

// ParseSpooledAgent returns the agent that the start of a spool entry names.
func ParseSpooledAgent(head []byte) string {
	path, _, _ := strings.Cut(string(head), "\r\n")
	name, _, _ := strings.Cut(strings.TrimPrefix(path, protocol.PathHooks), "/")
	return name
}

// startBackgroundDrain drains a backlog in a detached process, so that no agent waits for it.
func startBackgroundDrain(s spool.Spool) {
	if !s.NeedsDrain() {
		return
	}
	self, err := os.Executable()
	if err != nil {
		return
	}
	// An agent waits for every process that inherits its pipes.
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return
	}
	defer null.Close()
	args := append(append([]string{self}, os.Args[1:]...), "--drain")
	// If this fails, the next call tries again.
	_, _ = os.StartProcess(self, args, &os.ProcAttr{Files: []*os.File{null, null, null}, Sys: newDetachedAttributes()})
}
