package main

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/agentaudit/agentaudit/internal/record/jsonvalue"
)

const jsonContentType = "Content-Type: application/json"

// sendLoad sends each body in a request of its own, and returns how many were acknowledged
// a second. It shares the cores with the server, so it avoids the overhead of http.Client.
func (b *B) sendLoad(connections int, network, address, path string, bodies []string, headers ...string) float64 {
	head := "POST " + path + " HTTP/1.1\r\nHost: localhost\r\n" + strings.Join(headers, "\r\n") + "\r\nContent-Length: "
	var next atomic.Int64
	var senders sync.WaitGroup
	elapsed := measureSeconds(func() {
		for range connections {
			senders.Go(func() {
				conn, err := net.Dial(network, address)
				b.check(err)
				defer conn.Close()
				responses := bufio.NewReader(conn)
				for i := next.Add(1) - 1; int(i) < len(bodies); i = next.Add(1) - 1 {
					request := net.Buffers{fmt.Appendf(nil, "%s%d\r\n\r\n", head, len(bodies[i])), jsonvalue.Bytes(bodies[i])}
					_, err := request.WriteTo(conn)
					b.check(err)
					response, err := http.ReadResponse(responses, nil)
					b.check(err)
					b.check(response.Body.Close())
					if response.StatusCode != http.StatusOK {
						b.Fatalf("%s returned %s", address, response.Status)
					}
				}
			})
		}
		senders.Wait()
	})
	if b.failed.Load() {
		b.Fatalf("some requests failed")
	}
	return float64(len(bodies)) / elapsed
}
