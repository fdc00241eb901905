package verify

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agentaudit/agentaudit/internal/auditlog/chain"
	"github.com/agentaudit/agentaudit/internal/auditlog/reader"
	"github.com/agentaudit/agentaudit/internal/auditlog/signing"
	"github.com/agentaudit/agentaudit/internal/platform/atomicfile"
	"github.com/agentaudit/agentaudit/internal/platform/textfile"
)

// A pinnedCheckpoint is a checkpoint from outside the store, which the store must still contain.
type pinnedCheckpoint struct {
	chain.Checkpoint
	signed string
	cached bool
	// matched and mismatched are both set if the chain has forked, and neither is if the adjacent records
	// are missing.
	matched, mismatched, expired bool
}

// ReadCheckpoints reads a file of signed checkpoints, one after another.
func ReadCheckpoints(path string) ([]string, error) {
	data, err := textfile.Read(path)
	if err != nil {
		return nil, fmt.Errorf("checkpoints: %w", err)
	}
	notes, err := parseCheckpoints(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return notes, nil
}

func parseCheckpoints(data []byte) (notes []string, err error) {
	const signature = "— "
	var text []string
	for lineIndex, line := range strings.Split(string(data), "\n") {
		switch line = strings.Trim(line, " \t\r"+textfile.BOM); {
		case line == "" || line[0] == '#':
		case strings.HasPrefix(line, signature) && len(text) == 0 && len(notes) > 0:
			// A evidence has added its own signature, which is not verified here.
		case strings.HasPrefix(line, signature) || len(text) == 3:
			signed := strings.Join(text, "\n") + "\n\n" + line + "\n"
			if _, err := chain.ParseCheckpoint(signed); err != nil || !strings.HasPrefix(line, signature) {
				return nil, fmt.Errorf("line %d: not a signed checkpoint, as `agentaudit verify --save-checkpoints` writes them", lineIndex+1)
			}
			notes, text = append(notes, signed), nil
		default:
			text = append(text, line)
		}
	}
	if len(text) > 0 {
		return nil, errors.New("it does not end with a complete signed checkpoint")
	}
	return notes, nil
}

// SaveCheckpoints writes each chain's last checkpoint to a file.
func (r *Report) SaveCheckpoints(path string) error {
	var notes []string
	for _, c := range r.Chains {
		notes = append(notes, c.Checkpoint)
	}
	return writeCheckpoints(path, notes)
}

func writeCheckpoints(path string, notes []string) error {
	return atomicfile.Replace(path, []byte(strings.Join(notes, "\n")))
}

func (v *verifier) loadPinned() error {
	dir, err := reader.TrustDir(v.reader.Store)
	if err != nil {
		return err
	}
	file := filepath.Join(dir, cacheFileName)
	cached, err := ReadCheckpoints(file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	v.cached = cached
	v.report.Checkpoints = Checkpoints{Given: len(v.options.Checkpoints), Cached: len(cached), File: file}
	for i, signed := range slices.Concat(cached, v.options.Checkpoints) {
		checkpoint, err := chain.ParseCheckpoint(signed)
		if err != nil {
			return err
		}
		v.pinned[checkpoint.ID] = append(v.pinned[checkpoint.ID], &pinnedCheckpoint{Checkpoint: checkpoint, signed: signed, cached: i < len(cached)})
	}
	return nil
}

func (v *verifier) checkPinned() {
	for _, id := range slices.SortedFunc(maps.Keys(v.pinned), compareIDs) {
		c := v.getChain(id)
		for _, p := range v.pinned[id] {
			switch {
			case p.matched:
			case p.mismatched:
				v.addFailure(newFinding(Rewritten, id.String(), "its first %s not those of %s, though a trusted key signed them",
					FormatCount(p.Size, "record is", "records are"), v.describeCheckpoint(p)))
			case p.Size > c.nextSeq && !c.invalidAtEnd:
				v.missingRanges = append(v.missingRanges, missingRange{id: id, from: c.nextSeq, to: p.Size, evidence: v.describeCheckpoint(p), checkpoint: p})
			}
		}
	}
}

func (v *verifier) describeCheckpoint(p *pinnedCheckpoint) string {
	if p.cached {
		return "the checkpoint remembered from an earlier run"
	}
	isSigner := func(key signing.PublicKey) bool {
		_, err := chain.OpenCheckpoint(p.signed, key)
		return err == nil
	}
	if slices.ContainsFunc(v.reader.TrustedKeys(p.Collector), isSigner) {
		return "the given checkpoint"
	}
	return "the given checkpoint (which no trusted key signed)"
}

// savePinned advances a cached checkpoint only if the chain still contains it, so that a repeated run
// reports the same failure.
func (v *verifier) savePinned() error {
	var notes []string
	for _, c := range v.sortChains() {
		keep := c.Checkpoint
		for _, p := range v.pinned[c.ID] {
			if p.cached && !p.matched && !p.expired && (p.mismatched || p.Size > c.nextSeq) {
				keep = p.signed
			}
		}
		if keep != "" {
			notes = append(notes, keep)
		}
	}
	if slices.Equal(notes, v.cached) {
		return nil
	}
	return writeCheckpoints(v.report.Checkpoints.File, notes)
}
