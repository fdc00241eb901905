package rig

import (
	"io"
	"net"
)

// StartHangingServer returns the address of a TCP server that accepts connections and
// never responds. It calls onAccept, which may be nil, for each.
func StartHangingServer(t T, onAccept func()) (address string) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			if onAccept != nil {
				onAccept()
			}
			go func() {
				defer conn.Close()
				_, _ = io.Copy(io.Discard, conn) // It ends when the client disconnects.
			}()
		}
	}()
	return listener.Addr().String()
}
