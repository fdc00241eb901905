package journal

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
)

const sectorSize = 512

// A memDisk is an in-memory directory with the durability of a real one: each unsynced sector may or
// may not survive a power loss.
type memDisk struct {
	mu     sync.Mutex
	random *rand.Rand
	names  map[string]*inode
	// history holds the names as last synced, and after each change since.
	history []map[string]*inode
}

type inode struct {
	cached, durable []byte
	dirty           map[int]bool
}

func newMemDisk(seed uint64) *memDisk {
	return &memDisk{random: rand.New(rand.NewPCG(seed, 0)), names: map[string]*inode{}, history: []map[string]*inode{{}}}
}

func resize(data []byte, size int) []byte {
	return append(data[:min(size, len(data))], make([]byte, max(0, size-len(data)))...)
}

// flush writes the dirty sectors that keep selects. As in Linux, the others count
// as clean from now on, though they never reached the device.
func (n *inode) flush(keep func() bool) {
	if keep() {
		n.durable = resize(n.durable, len(n.cached))
	}
	for _, i := range slices.Sorted(maps.Keys(n.dirty)) {
		if offset := i * sectorSize; keep() && offset < min(len(n.cached), len(n.durable)) {
			copy(n.durable[offset:], n.cached[offset:min(offset+sectorSize, len(n.cached))])
		}
	}
	clear(n.dirty)
}

// newSectorSelector returns a predicate that selects all, no or random sectors.
func (m *memDisk) newSectorSelector() func() bool {
	probability := []float64{0, 0.7, 1}[m.random.IntN(3)]
	return func() bool { return m.random.Float64() < probability }
}

func (m *memDisk) simulatePowerLoss() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.names = m.history[m.random.IntN(len(m.history))]
	m.history = []map[string]*inode{maps.Clone(m.names)}
	for _, name := range slices.Sorted(maps.Keys(m.names)) {
		n := m.names[name]
		n.flush(m.newSectorSelector())
		n.cached = slices.Clone(n.durable)
	}
}

// put sets a file's contents durably.
func (m *memDisk) put(name string, data []byte) {
	m.names[name] = &inode{slices.Clone(data), slices.Clone(data), map[int]bool{}}
	m.history = []map[string]*inode{maps.Clone(m.names)}
}

// clone copies the files as they are now, as a backup would.
func (m *memDisk) clone() *memDisk {
	m.mu.Lock()
	defer m.mu.Unlock()
	c := newMemDisk(0)
	for name, n := range m.names {
		c.put(name, n.cached)
	}
	return c
}

// errKilled is the fault after which a process makes no more calls.
var errKilled = errors.New("killed")

// A fault returns the error to inject into the numbered call, or nil.
type fault func(call int, op string) error

// A mount is one process's view of a memDisk.
type mount struct {
	*memDisk
	fault  fault
	calls  int
	killed bool
}

// call runs do with the injected fault, if any. A failing do may take partial effect.
func (m *mount) call(op string, do func(failing bool) error) (err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.killed {
		return errKilled
	}
	if m.calls++; m.fault != nil {
		err = m.fault(m.calls, op)
	}
	if m.killed = errors.Is(err, errKilled); m.killed && op != "write" && op != "store" {
		return err
	}
	return errors.Join(err, do(err != nil))
}

// callAtomic is like call, for an operation that has no effect if it fails.
func (m *mount) callAtomic(op string, do func() error) error {
	return m.call(op, func(failing bool) error {
		if failing {
			return nil
		}
		return do()
	})
}

func (m *mount) kill() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.killed = true
}

func (m *mount) Open(name string) (f file, err error) {
	err = m.callAtomic("open", func() error {
		if m.names[name] == nil {
			m.names[name] = &inode{dirty: map[int]bool{}}
			m.history = append(m.history, maps.Clone(m.names))
		}
		f = handle{m, m.names[name]}
		return nil
	})
	return f, err
}

func (m *mount) ReadFile(name string) (data []byte, err error) {
	err = m.callAtomic("read", func() error {
		if m.names[name] == nil {
			return fs.ErrNotExist
		}
		data = slices.Clone(m.names[name].cached)
		return nil
	})
	return data, err
}

func (m *mount) List() (map[string]int64, error) {
	sizes := map[string]int64{}
	return sizes, m.callAtomic("list", func() error {
		for name, n := range m.names {
			sizes[name] = int64(len(n.cached))
		}
		return nil
	})
}

func (m *mount) Remove(name string) error { return m.Rename(name, "") }

func (m *mount) Rename(from, to string) error {
	return m.callAtomic("rename", func() error {
		if m.names[from] == nil {
			return fs.ErrNotExist
		}
		m.names[to] = m.names[from]
		delete(m.names, from)
		delete(m.names, "")
		m.history = append(m.history, maps.Clone(m.names))
		return nil
	})
}

func (m *mount) Sync() error {
	return m.callAtomic("sync directory", func() error { m.history = m.history[len(m.history)-1:]; return nil })
}

type handle struct {
	m *mount
	*inode
}

func (h handle) Close() error { return nil }

func (h handle) ReadAt(data []byte, offset int64) (n int, err error) {
	err = h.m.callAtomic("read", func() error {
		if n = copy(data, h.cached[min(int(offset), len(h.cached)):]); n < len(data) {
			return io.EOF
		}
		return nil
	})
	return n, err
}

func (h handle) WriteAt(data []byte, offset int64) (n int, err error) {
	err = h.m.call("write", func(failing bool) error {
		if n = len(data); failing {
			n = h.m.random.IntN(n + 1)
		}
		h.cached = resize(h.cached, max(len(h.cached), int(offset)+n))
		copy(h.cached[offset:], data[:n])
		for i := int(offset) / sectorSize; i*sectorSize < int(offset)+n; i++ {
			h.dirty[i] = true
		}
		return nil
	})
	return n, err
}

func (h handle) Truncate(size int64) error {
	return h.m.callAtomic("truncate", func() error { h.cached = resize(h.cached, int(size)); return nil })
}

func (h handle) Sync() error {
	return h.m.call("sync", func(failing bool) error {
		if failing {
			h.flush(h.m.newSectorSelector())
		} else {
			h.flush(func() bool { return true })
		}
		return nil
	})
}
