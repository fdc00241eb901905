package proof

import (
	"bufio"
	"bytes"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/agentaudit/agentaudit/internal/auditlog/chain"
	"github.com/agentaudit/agentaudit/internal/auditlog/reader"
	"github.com/agentaudit/agentaudit/internal/auditlog/segment"
	"github.com/agentaudit/agentaudit/internal/auditlog/signing"
	"github.com/agentaudit/agentaudit/internal/platform/textfile"
)

const (
	// Scope states what a valid bundle proves.
	Scope = "This proves that these records are genuine, not that the selection is complete."

	// Quoting a record can double it.
	maxLine = 2*segment.MaxLines + segment.MaxHeader
	// maxRotations bounds the cost of resolving trust.
	maxRotations = 10000
)

// ErrNotBundle means that the input does not start with a bundle header.
var ErrNotBundle = errors.New("it is not a bundle that this release of `agentaudit prove` writes")

// A Verdict is the result of a bundle check. Its counts and times are valid only if OK is set.
type Verdict struct {
	OK bool `json:"ok"`
	// Failure is the first error, with its line number.
	Failure string              `json:"flaw,omitzero"`
	Session string              `json:"session"`
	Records int64               `json:"records"`
	From    time.Time           `json:"from,omitzero"`
	Until   time.Time           `json:"until,omitzero"`
	Keys    []reader.TrustedKey `json:"keys"`
	Scope   string              `json:"scope"`
}

type checker struct {
	Verdict
	keyring   *reader.Keyring
	rotations int
	// checkpoint must include the following records; expectsRecord is set until the first one.
	checkpoint           chain.Checkpoint
	expectsRecord, ended bool
	seen                 map[chain.Hash]bool
	// latest holds the time of each key's last record, and signer is the checkpoint's key.
	latest map[signing.PublicKey]time.Time
	signer signing.PublicKey
}

// Check checks a bundle against trusted keys. An error means that the check could not run.
func Check(in io.Reader, trusted []signing.PublicKey) (*Verdict, error) {
	c := &checker{
		Verdict: Verdict{Scope: Scope}, keyring: reader.NewKeyring(trusted),
		seen: map[chain.Hash]bool{}, latest: map[signing.PublicKey]time.Time{},
	}
	lines := bufio.NewScanner(textfile.NewReader(in))
	lines.Buffer(nil, maxLine)
	for lineNumber := 1; lines.Scan(); lineNumber++ {
		if len(bytes.TrimSpace(lines.Bytes())) == 0 {
			continue
		}
		var e entry
		err := json.Unmarshal(lines.Bytes(), &e, json.RejectUnknownMembers(true))
		switch {
		case c.Session == "" && (err != nil || e.Version != version || e.Session == "" || e.countGroups() != 1):
			return nil, ErrNotBundle
		case c.Session == "":
			c.Session = e.Session
		case err == nil:
			err = c.addEntry(e)
		}
		if err != nil {
			c.Failure = fmt.Sprintf("line %d: %v", lineNumber, err)
			return &c.Verdict, nil
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return nil, fmt.Errorf("it has a line of over %d bytes, so %w", maxLine, ErrNotBundle)
	}
	if err := lines.Err(); err != nil {
		return nil, err
	}
	if c.Session == "" {
		return nil, ErrNotBundle
	}
	if err := c.checkKeys(); err != nil {
		c.Failure = err.Error()
	}
	c.OK = c.Failure == ""
	return &c.Verdict, nil
}

func (e entry) countGroups() (n int) {
	for _, isSet := range []bool{
		e.Version != 0 || e.Session != "", e.Checkpoint != "" || e.Key != signing.PublicKey{} || e.Rotations != nil,
		e.Record != "" || e.Proof != nil, e.Records != 0,
	} {
		if isSet {
			n++
		}
	}
	return n
}

func (c *checker) addEntry(e entry) error {
	switch {
	case c.ended:
		return errors.New("unexpected entry after the bundle's end")
	case e.countGroups() != 1:
	case e.Record != "":
		return c.addRecord(e)
	case c.expectsRecord:
		return errors.New("the preceding checkpoint has no records")
	case e.Checkpoint != "":
		return c.addCheckpoint(e)
	case e.Records != 0:
		if c.ended = true; e.Records != c.Records {
			return fmt.Errorf("the bundle was written with %d records, and has %d", e.Records, c.Records)
		}
		return nil
	}
	return errors.New("expected a checkpoint, a record or the record count")
}

func (c *checker) addCheckpoint(e entry) (err error) {
	if c.rotations += len(e.Rotations); c.rotations > maxRotations {
		return fmt.Errorf("more than %d key rotations", maxRotations)
	}
	if err := c.keyring.AddRotations(e.Rotations); err != nil {
		return err
	}
	if c.checkpoint, err = chain.OpenCheckpoint(e.Checkpoint, e.Key); err != nil {
		return err
	}
	c.expectsRecord, c.signer = true, e.Key
	if _, seen := c.latest[e.Key]; !seen {
		c.Keys = append(c.Keys, reader.TrustedKey{Key: e.Key})
	}
	return nil
}

func (c *checker) addRecord(e entry) error {
	l, err := c.checkpoint.CheckInclusion([]byte(e.Record), e.Proof)
	switch {
	case err != nil:
		return err
	case decodeSessionID(l) != c.Session:
		return fmt.Errorf("seq %d belongs to another session", l.Seq)
	case c.seen[l.Hash]:
		return fmt.Errorf("seq %d is in the bundle twice", l.Seq)
	}
	when, err := time.Parse(chain.TimeLayout, string(l.When))
	if c.Records == 0 || when.Before(c.From) {
		c.From = when
	}
	if when.After(c.Until) {
		c.Until = when
	}
	if before, seen := c.latest[c.signer]; !seen || when.After(before) {
		c.latest[c.signer] = when
	}
	c.seen[l.Hash], c.expectsRecord = true, false
	c.Records++
	return err
}

// checkKeys runs last, when every rotation is known.
func (c *checker) checkKeys() (err error) {
	if !c.ended {
		return errors.New("the bundle is truncated")
	}
	for i, k := range c.Keys {
		if c.Keys[i].Basis, err = c.keyring.Check(k.Key, c.latest[k.Key]); err != nil {
			return fmt.Errorf("it is %w", err)
		}
	}
	return nil
}
