package query

import (
	"bufio"
	"cmp"
	"container/heap"
	"encoding/binary"
	"io"
	"math"
	"strings"
	"time"

	"github.com/klauspost/compress/s2"
)

// A hit is a matching record with its sort and deduplication keys.
type hit struct {
	*Record
	timestamp   int64
	fingerprint fingerprint
}

// toNanoseconds is UnixNano, but saturates instead of overflowing.
func toNanoseconds(t time.Time) int64 { return int64(t.Sub(time.Unix(0, 0))) }

func compareHits(a, b hit) int {
	if a.timestamp != b.timestamp {
		return cmp.Compare(a.timestamp, b.timestamp)
	}
	return cmp.Or(strings.Compare(a.Chain, b.Chain), cmp.Compare(a.Seq, b.Seq))
}

// estimateSize returns the approximate memory use of h in bytes.
func (h hit) estimateSize() int { return len(h.Line) + 384 }

// A sortedRun is a sorted list of hits. Those after the first are in memory or in a file.
type sortedRun struct {
	hits []hit
	file *bufio.Reader
}

type runHeap []*sortedRun

func (h runHeap) Len() int           { return len(h) }
func (h runHeap) Less(i, j int) bool { return compareHits(h[i].hits[0], h[j].hits[0]) < 0 }
func (h runHeap) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *runHeap) Push(r any)        { *h = append(*h, r.(*sortedRun)) }
func (h *runHeap) Pop() any {
	last := (*h)[len(*h)-1]
	(*h)[len(*h)-1], *h = nil, (*h)[:len(*h)-1]
	return last
}

// A merger merge-sorts the hits of overlapping segments. It spills buffered hits to a file once they
// exceed limit bytes.
type merger struct {
	spillFile            *spillFile
	limit, bufferedBytes int
	runs                 runHeap
}

// add buffers one segment's sorted hits.
func (m *merger) add(hits []hit) error {
	if len(hits) == 0 {
		return nil
	}
	if m.bufferedBytes > m.limit {
		if err := m.spill(); err != nil {
			return err
		}
	}
	for _, h := range hits {
		m.bufferedBytes += h.estimateSize()
	}
	heap.Push(&m.runs, &sortedRun{hits: hits})
	return nil
}

// emitBefore yields the hits whose timestamp is less than before, in order.
func (m *merger) emitBefore(before int64, yield func(hit) error) error {
	for len(m.runs) > 0 && (m.runs[0].hits[0].timestamp < before || before == math.MaxInt64) {
		r := m.runs[0]
		h := r.hits[0]
		r.hits[0], r.hits = hit{}, r.hits[1:]
		if r.file == nil {
			m.bufferedBytes -= h.estimateSize()
		} else if err := r.loadNext(); err != nil {
			return err
		}
		if len(r.hits) == 0 {
			heap.Pop(&m.runs)
		} else {
			heap.Fix(&m.runs, 0)
		}
		if err := yield(h); err != nil {
			return err
		}
	}
	return nil
}

const spillBlockSize = 32 << 10

// A spilled hit is encoded as timestamp, fingerprint, chain length, line length, chain and line.
const spillHeaderSize = 8 + len(fingerprint{}) + 4 + 4

// spill merges the runs that are in memory into one run in the file.
func (m *merger) spill() error {
	var inMemory merger
	var inFile runHeap
	for _, r := range m.runs {
		if r.file == nil {
			inMemory.runs = append(inMemory.runs, r)
		} else {
			inFile = append(inFile, r)
		}
	}
	heap.Init(&inMemory.runs)
	start := m.spillFile.size
	out := s2.NewWriter(m.spillFile, s2.WriterBlockSize(spillBlockSize), s2.WriterConcurrency(1))
	var buf []byte
	err := inMemory.emitBefore(math.MaxInt64, func(h hit) error {
		buf = append(binary.BigEndian.AppendUint64(buf[:0], uint64(h.timestamp)), h.fingerprint[:]...)
		buf = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(buf, uint32(len(h.Chain))), uint32(len(h.Line)))
		buf = append(append(buf, h.Chain...), h.Line...)
		_, err := out.Write(buf)
		return err
	})
	if err = cmp.Or(err, out.Close()); err != nil {
		return err
	}
	section := io.NewSectionReader(m.spillFile, start, m.spillFile.size-start)
	r := &sortedRun{file: bufio.NewReader(s2.NewReader(section, s2.ReaderMaxBlockSize(spillBlockSize)))}
	if err := r.loadNext(); err != nil {
		return err
	}
	m.runs, m.bufferedBytes = append(inFile, r), 0
	heap.Init(&m.runs)
	return nil
}

// loadNext reads the run's next hit from its file, if there is one.
func (r *sortedRun) loadNext() error {
	var head [spillHeaderSize]byte
	if _, err := io.ReadFull(r.file, head[:]); err == io.EOF {
		return nil
	} else if err != nil {
		return err
	}
	chain, line := binary.BigEndian.Uint32(head[spillHeaderSize-8:]), binary.BigEndian.Uint32(head[spillHeaderSize-4:])
	buf := make([]byte, chain+line)
	if _, err := io.ReadFull(r.file, buf); err != nil {
		return err
	}
	text := string(buf)
	r.hits = []hit{{Parse(text[:chain], text[chain:]), int64(binary.BigEndian.Uint64(head[:])), fingerprint(head[8:])}}
	return nil
}
