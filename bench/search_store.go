package main

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"time"

	"github.com/agentaudit/agentaudit/internal/analysis/query/querytest"
	"github.com/agentaudit/agentaudit/internal/auditlog/chain"
	"github.com/agentaudit/agentaudit/internal/auditlog/segment/segmenttest"
	"github.com/agentaudit/agentaudit/internal/schema"
)

// The searched store is that of two sites in different time zones, each with a
// collector. For eight hours a day, ten sessions at a time make two tool calls a
// second between them. As by default, a segment is sealed after 5 seconds and a
// chain after a day.
const (
	workday            = 8 * time.Hour
	callInterval       = 500 * time.Millisecond
	sealInterval       = 5 * time.Second
	concurrentSessions = 10
	callsPerSession    = 100
)

var firstDay = time.Date(2026, 11, 2, 0, 0, 0, 0, time.UTC)

// A siteWriter writes one collector's chains.
type siteWriter struct {
	*segmenttest.Chain
	store  *querytest.Store
	random *rand.Rand
	text   []byte
	values [len(placeholders)][]byte

	records, segments, bytes int
	// session is the id of a completed session.
	session string
}

// writeSites fills a store with about n records.
func writeSites(store *querytest.Store, n int) (sites [2]*siteWriter) {
	var group sync.WaitGroup
	for i := range sites {
		dayStart := firstDay.Add(time.Duration(1+12*i) * time.Hour)
		sites[i] = &siteWriter{Chain: store.NewChain(fmt.Sprint("office-", i), dayStart), store: store, random: rand.New(rand.NewPCG(1, uint64(i)))}
	}
	for _, o := range sites {
		group.Go(func() { o.writeDays(n / len(sites)) })
	}
	group.Wait()
	return sites
}

func (o *siteWriter) writeDays(records int) {
	var sessions [concurrentSessions]string
	var calls [concurrentSessions]int
	for dayStart := o.Now; ; dayStart = dayStart.AddDate(0, 0, 1) {
		for turn := 0; o.records < records && o.Now.Sub(dayStart) < workday; turn++ {
			o.Now = dayStart.Add(time.Duration(turn) * callInterval)
			sessionIndex := turn % concurrentSessions
			if calls[sessionIndex]%callsPerSession == 0 {
				id := o.randomHex(nil, 32)
				o.session, sessions[sessionIndex] = sessions[sessionIndex], fmt.Sprintf("%s-%s-4%s-a%s-%s", id[:8], id[8:12], id[12:15], id[15:18], id[20:])
			}
			o.writeTurn(sessions[sessionIndex], sessionIndex, calls[sessionIndex]%callsPerSession)
			if calls[sessionIndex]++; (turn+1)%int(sealInterval/callInterval) == 0 {
				o.seal()
			}
		}
		if o.records >= records {
			break
		}
		o.writeHeartbeats(dayStart.Truncate(24*time.Hour).AddDate(0, 0, 1))
		o.AddLifecycle(schema.Stop, chain.LifecycleClaims{Cause: chain.CauseDay})
		o.seal()
		o.Chain = o.Next(o.Now)
		o.writeHeartbeats(dayStart.AddDate(0, 0, 1))
	}
	o.AddLifecycle(schema.Stop, chain.LifecycleClaims{Cause: chain.CauseShutdown})
	o.seal()
}

func (o *siteWriter) seal() {
	if len(o.Lines) > 0 {
		o.segments, o.bytes = o.segments+1, o.bytes+len(o.Lines)
		o.store.Seal(o.Chain)
	}
}

// writeHeartbeats writes only heartbeats until the given time.
func (o *siteWriter) writeHeartbeats(until time.Time) {
	for o.seal(); until.Sub(o.Now) > time.Hour; o.seal() {
		o.Now = o.Now.Add(time.Hour)
		o.AddLifecycle(schema.Heartbeat, chain.LifecycleClaims{})
	}
	o.Now = until
}

func (o *siteWriter) randomHex(dst []byte, digits int) []byte {
	var random [16]byte
	for i := range digits / 2 {
		random[i] = byte(o.random.Uint32())
	}
	return hex.AppendEncode(dst[:0], random[:digits/2])
}

// writeTurn writes a session's nth call, with its related records.
func (o *siteWriter) writeTurn(session string, sessionIndex, n int) {
	o.values[sessionPlaceholder] = append(o.values[sessionPlaceholder][:0], session...)
	o.values[userPlaceholder] = fmt.Appendf(o.values[userPlaceholder][:0], "user-%02d", sessionIndex)
	for _, placeholder := range []int{callPlaceholder, inputPlaceholder, namePlaceholder} {
		o.values[placeholder] = o.randomHex(o.values[placeholder], len(placeholders[placeholder]))
	}
	o.values[pidPlaceholder] = fmt.Append(o.values[pidPlaceholder][:0], 100_000+o.random.IntN(900_000))
	o.writeRecords(n == 0, sessionStart)
	o.writeRecords(n%10 == 0, promptSubmit)
	o.writeRecords(true, modelRequest)
	o.writeRecords(n%3 != 0, shellCall)
	o.writeRecords(n%3 == 0, mcpCall)
	o.writeRecords(n == callsPerSession-1, sessionEnd)
}

func (o *siteWriter) writeRecords(enabled bool, templates []recordTemplate) {
	for i := 0; enabled && i < len(templates); i++ {
		f := &templates[i]
		if !f.derived {
			o.Now = o.Now.Add(time.Duration(o.random.Int64N(int64(20 * time.Millisecond))))
			o.values[idPlaceholder] = o.randomHex(o.values[idPlaceholder], len(placeholders[idPlaceholder]))
			o.values[outputPlaceholder] = o.randomHex(o.values[outputPlaceholder], len(placeholders[outputPlaceholder]))
			o.values[timePlaceholder] = chain.AppendTime(o.values[timePlaceholder][:0], o.Now)
		}
		e := f.Entry
		o.text = append(o.text[:0], e.Text...)
		for _, position := range f.slots {
			copy(o.text[position.offset:], o.values[position.placeholder])
		}
		e.Text = o.text
		o.Lines = o.State.Link(o.Lines, e, chain.AppendTime(nil, o.Now))
		o.records++
	}
}

// A recordTemplate is an encoded record with placeholders, which are overwritten in place.
type recordTemplate struct {
	chain.Entry
	derived bool
	slots   []slot
}

type slot struct{ offset, placeholder int }

const (
	sessionPlaceholder = iota
	userPlaceholder
	callPlaceholder
	idPlaceholder
	inputPlaceholder
	outputPlaceholder
	namePlaceholder
	pidPlaceholder
	timePlaceholder
)

var placeholders = [...]string{
	strings.Repeat("S", 36), "UUUUUUU", strings.Repeat("C", 24), strings.Repeat("I", 24), strings.Repeat("A", 32),
	strings.Repeat("R", 32), "NNNNNN", "987654", "2001-02-03T04:05:06.123456789Z",
}

func newRecordTemplate(e chain.Entry) recordTemplate {
	f := recordTemplate{Entry: e, derived: bytes.Contains(e.Text, []byte(`"derived": true`))}
	for placeholder, text := range placeholders {
		for at := 0; ; at += len(text) {
			next := bytes.Index(e.Text[at:], []byte(text))
			if next < 0 {
				break
			}
			at += next
			f.slots = append(f.slots, slot{at, placeholder})
		}
	}
	return f
}
