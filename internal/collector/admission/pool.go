package admission

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"
)

const (
	// maxWait is shorter than the hook's deadline, so that it receives the cause.
	maxWait = 3 * time.Second
	// revokeInterval is how often a pool with waiters looks for leases to revoke.
	revokeInterval = 50 * time.Millisecond
)

// A pool is an amount of memory that is shared fairly between senders:
//
//   - A sender with several leases holds at most three quarters of it.
//   - Waiting senders are served in turn, those that hold the least first.
//   - For a waiter, it revokes the leases of stalled requests, and after stallTimeout
//     those of senders that hold more than the waiter would.
type pool struct {
	size int64

	mu         sync.Mutex
	used       int64
	grantCount uint64
	accounts   map[string]*account
	granted    map[*lease]struct{}
	waiting    []*lease
	timer      *time.Timer
}

// An account exists while its sender has leases, granted or waiting.
type account struct {
	sender     string
	held       int64
	leaseCount int
	// lastGrant is the pool's grantCount at the latest grant, or 0.
	lastGrant uint64
}

type lease struct {
	account *account
	size    int64
	// transfer is nil for a lease that no client can stall.
	transfer  *transfer
	requested time.Time
	ready     chan struct{}
	revoked   bool
}

func newPool(size int64) *pool {
	return &pool{size: size, accounts: map[string]*account{}, granted: map[*lease]struct{}{}}
}

// reserve waits up to maxWait for size bytes, or for the whole pool if that is smaller.
// It charges the sender of the request that ctx belongs to.
func (p *pool) reserve(ctx context.Context, size int64) (release func(), err error) {
	l := &lease{size: min(size, p.size), transfer: getTransfer(ctx), requested: time.Now(), ready: make(chan struct{})}
	release = func() { p.release(l) }
	p.enqueue(l)
	select {
	case <-l.ready:
		return release, nil
	default:
	}
	select {
	case <-l.ready:
		return release, nil
	case <-ctx.Done():
	case <-time.After(maxWait):
	}
	release()
	return nil, ErrBusy
}

func (p *pool) enqueue(l *lease) {
	sender := ""
	if l.transfer != nil {
		sender = l.transfer.sender
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if l.account = p.accounts[sender]; l.account == nil {
		l.account = &account{sender: sender}
		p.accounts[sender] = l.account
	}
	l.account.leaseCount++
	p.waiting = append(p.waiting, l)
	p.dispatch()
}

func (p *pool) release(l *lease) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if _, granted := p.granted[l]; granted {
		delete(p.granted, l)
		p.charge(l, -l.size)
	} else {
		p.removeWaiter(l)
	}
	if l.account.leaseCount--; l.account.leaseCount == 0 {
		delete(p.accounts, l.account.sender)
	}
	p.dispatch()
}

func (p *pool) removeWaiter(l *lease) {
	p.waiting = slices.DeleteFunc(p.waiting, func(other *lease) bool { return other == l })
}

func (p *pool) charge(l *lease, size int64) {
	p.used += size
	l.account.held += size
	if l.transfer != nil {
		l.transfer.reserved.Add(size)
	}
}

// dispatch grants what it can, and revokes leases for the waiters that remain. It needs mu.
func (p *pool) dispatch() {
	for l := p.selectGrant(); l != nil; l = p.selectGrant() {
		p.removeWaiter(l)
		p.grantCount++
		p.granted[l], l.account.lastGrant = struct{}{}, p.grantCount
		p.charge(l, l.size)
		close(l.ready)
	}
	if len(p.waiting) == 0 {
		return
	}
	for _, waiter := range p.listCandidates() {
		p.revokeFor(waiter)
	}
	if p.timer == nil {
		p.timer = time.AfterFunc(revokeInterval, func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.timer = nil
			p.dispatch()
		})
	}
}

// listCandidates returns each sender's oldest waiter, in the order of service.
func (p *pool) listCandidates() (candidates []*lease) {
	seen := map[*account]bool{}
	for _, l := range p.waiting {
		if !seen[l.account] {
			seen[l.account], candidates = true, append(candidates, l)
		}
	}
	slices.SortStableFunc(candidates, func(a, b *lease) int {
		return cmp.Or(cmp.Compare(a.account.held, b.account.held), cmp.Compare(a.account.lastGrant, b.account.lastGrant))
	})
	return candidates
}

// selectGrant returns the next waiter to grant, or nil. Only a sender's first lease
// may overtake one that does not fit yet, or small leases would starve a large one.
func (p *pool) selectGrant() *lease {
	blocked := false
	for _, l := range p.listCandidates() {
		switch {
		case p.getExcess(l) > 0:
		case p.used+l.size > p.size:
			blocked = true
		case !blocked || l.account.lastGrant == 0:
			return l
		}
	}
	return nil
}

// getExcess returns how much l's own sender must release before l can be granted.
func (p *pool) getExcess(l *lease) int64 {
	return min(l.account.held, l.account.held+l.size-p.size/4*3)
}

// revokeFor revokes no more than waiter needs, from the senders that hold the most first.
func (p *pool) revokeFor(waiter *lease) {
	needed, ownOnly := p.used+waiter.size-p.size, false
	if excess := p.getExcess(waiter); excess > 0 {
		needed, ownOnly = excess, true
	}
	var victims []*lease
	for l := range p.granted {
		switch {
		case l.transfer == nil || ownOnly && l.account != waiter.account:
		case l.revoked:
			needed -= l.size
		default:
			victims = append(victims, l)
		}
	}
	slices.SortFunc(victims, func(a, b *lease) int { return cmp.Compare(b.account.held, a.account.held) })
	overdue := time.Since(waiter.requested) > stallTimeout
	for _, l := range victims {
		if needed <= 0 {
			return
		}
		overShare := overdue && l.account.held-l.size >= waiter.account.held+waiter.size
		if l.revoked = l.transfer.interrupt(overShare); l.revoked {
			needed -= l.size
		}
	}
}
