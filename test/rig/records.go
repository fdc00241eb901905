package rig

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/klauspost/compress/zstd"

	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
)

// ReadTree returns the files under dir as one text, in the order of their names, with
// segments decompressed. It uses none of the product's readers.
func ReadTree(t T, dir string, match func(path string) bool) string {
	t.Helper()
	decoder, err := zstd.NewReader(nil)
	check(t, err)
	defer decoder.Close()
	var text strings.Builder
	check(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() || !match(path) {
			return err
		}
		data, err := os.ReadFile(path)
		if err == nil && isSegment(path) {
			data, err = decoder.DecodeAll(data, nil)
		}
		text.Write(data)
		return err
	}))
	return text.String()
}

func isSegment(path string) bool { return strings.HasSuffix(path, ".jsonl.zst") }

// Records are stored records.
type Records []jsonvalue.Value

// ParseRecords reads a record from each line.
func ParseRecords(t T, lines string) (records Records) {
	t.Helper()
	for line := range strings.Lines(lines) {
		r, err := jsonvalue.ParseDepth(line, 3*jsonvalue.MaxDepth)
		check(t, err)
		records = append(records, r)
	}
	return records
}

// ReadStore returns the records in a directory store.
func ReadStore(t T, dir string) Records {
	t.Helper()
	return ParseRecords(t, ReadTree(t, dir, isSegment))
}

// Records stops the collector if it is running, and returns what is in its default store.
func (c *Collector) Records() Records {
	c.t.Helper()
	if c.Running() {
		c.Stop()
	}
	return ReadStore(c.t, c.Store())
}

// ReadAllFiles returns all that a stopped collector has left in its home and its log.
func (c *Collector) ReadAllFiles() string {
	c.t.Helper()
	all := func(string) bool { return true }
	return ReadTree(c.t, c.Home, all) + c.Log()
}

// WithEvent returns the records whose event starts with prefix.
func (rs Records) WithEvent(prefix string) Records {
	return slices.DeleteFunc(slices.Clone(rs), func(r jsonvalue.Value) bool { return !strings.HasPrefix(r.Get("event").Str(), prefix) })
}

// Texts returns the text of one member of each record.
func (rs Records) Texts(path ...string) (texts []string) {
	for _, r := range rs {
		texts = append(texts, r.Get(path...).Text())
	}
	return texts
}
