package query

import (
	"bufio"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/agentaudit/agentaudit/internal/auditlog/chain"
	"github.com/agentaudit/agentaudit/internal/auditlog/reader"
	"github.com/agentaudit/agentaudit/internal/auditlog/segment"
	"github.com/agentaudit/agentaudit/internal/schema"
)

// A headerCache is a local file with the summaries of one chain's verified headers, in listing order.
// Verifying a signature costs far more than a listing, and a busy collector seals thousands of
// segments a day. I/O errors are ignored: the store is still listed on each scan, and every segment
// that is read is verified again.
type headerCache struct {
	path  string
	file  *os.File
	input *bufio.Reader
	buf   []byte
	// current is the entry that was read last, or else the one written last.
	current cacheEntry
	// pendingEntries are encoded but not yet written.
	pendingEntries []byte
}

// A cacheEntry is stored after its length and its CRC.
type cacheEntry struct {
	first, size, stored int64
	version             string
	summary             *summary
}

// minCachedSegments is the minimum segment count at which a chain is cached.
const minCachedSegments = 32

// EnableHeaderCache makes the reader cache verified header summaries in the private directory dir.
func (rd *Reader) EnableHeaderCache(dir string) *Reader {
	// A summary identifies events by their index in schema.Events.
	id := sha256.New()
	fmt.Fprintln(id, 1, rd.storeReader.Store)
	for _, e := range schema.Events() {
		fmt.Fprintln(id, e.Name)
	}
	rd.cacheDirectory = filepath.Join(dir, fmt.Sprintf("%.12x", id.Sum(nil)))
	return rd
}

func formatCacheName(id chain.ID) string { return id.Collector + "@" + id.Chain }

// newDisabledCache returns a cache that always misses and stores nothing.
func newDisabledCache() *headerCache { return &headerCache{current: cacheEntry{first: -1}} }

func (rd *Reader) openHeaderCache(id chain.ID) *headerCache {
	m := newDisabledCache()
	if rd.cacheDirectory != "" {
		m.path = filepath.Join(rd.cacheDirectory, formatCacheName(id))
		if m.file, _ = os.Open(m.path); m.file != nil {
			m.input = bufio.NewReaderSize(m.file, 64<<10)
		}
	}
	return m
}

// removeStaleCaches deletes the cache files of chains that are not in chains.
func (rd *Reader) removeStaleCaches(chains []chain.ID) {
	files, _ := os.ReadDir(rd.cacheDirectory) // A missing directory has no cache files.
	current := map[string]bool{}
	for _, id := range chains {
		current[formatCacheName(id)] = true
	}
	for _, file := range files {
		if !current[file.Name()] {
			_ = os.Remove(filepath.Join(rd.cacheDirectory, file.Name()))
		}
	}
}

func (m *headerCache) close() {
	if m.file != nil {
		m.file.Close()
	}
	m.file, m.input = nil, nil
}

// discard deletes a corrupt or stale cache file. The next query recreates it.
func (m *headerCache) discard() {
	m.close()
	_ = os.Remove(m.path)
	m.path = ""
}

// lookup returns the cached summary of ref, or nil. Calls must be in listing order.
func (m *headerCache) lookup(ref reader.Ref) *summary {
	for m.input != nil && m.current.first < ref.Name.First {
		m.readNext()
	}
	switch e := m.current; {
	case e.first != ref.Name.First || ref.Name.Conflict != "":
	case e.size == ref.Size && e.stored == ref.Stored.UnixNano() && e.version == ref.Version:
		return e.summary
	default:
		m.discard()
	}
	return nil
}

func (m *headerCache) readNext() {
	var frame [8]byte
	_, err := io.ReadFull(m.input, frame[:])
	if err == io.EOF {
		m.close()
		return
	}
	length := int(min(binary.BigEndian.Uint32(frame[:]), segment.MaxHeader))
	m.buf = slices.Grow(m.buf[:0], length)[:length]
	if err == nil {
		_, err = io.ReadFull(m.input, m.buf)
	}
	d := decoder{text: string(m.buf)}
	e := cacheEntry{d.readInt(), d.readInt(), d.readInt(), d.readString(d.readInt()), d.readSummary()}
	if err != nil || d.corrupt || crc32.ChecksumIEEE(m.buf) != binary.BigEndian.Uint32(frame[4:]) {
		m.discard()
	} else if e.first > m.current.first { // Concurrent readers can append duplicate entries.
		m.current = e
	}
}

// add buffers an entry for ref if it follows every cached segment.
func (m *headerCache) add(ref reader.Ref, s *summary) {
	if m.path == "" || m.input != nil || s == nil || ref.Name.Conflict != "" || ref.Name.First <= m.current.first {
		return
	}
	m.current, m.buf = cacheEntry{first: ref.Name.First}, m.buf[:0]
	for _, n := range [...]int64{ref.Name.First, ref.Size, ref.Stored.UnixNano(), int64(len(ref.Version))} {
		m.buf = binary.AppendVarint(m.buf, n)
	}
	m.buf = s.appendTo(append(m.buf, ref.Version...))
	m.pendingEntries = binary.BigEndian.AppendUint32(m.pendingEntries, uint32(len(m.buf)))
	m.pendingEntries = append(binary.BigEndian.AppendUint32(m.pendingEntries, crc32.ChecksumIEEE(m.buf)), m.buf...)
}

// save appends in one write, so that concurrent readers' entries do not interleave.
func (m *headerCache) save() {
	if m.path != "" && len(m.pendingEntries) > 0 && os.MkdirAll(filepath.Dir(m.path), 0o700) == nil {
		if file, err := os.OpenFile(m.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600); err == nil {
			_, _ = file.Write(m.pendingEntries)
			file.Close()
		}
	}
	m.pendingEntries = m.pendingEntries[:0]
}
