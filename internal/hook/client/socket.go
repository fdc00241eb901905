package client

import (
	"bytes"
	"errors"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/agentaudit/agentaudit/internal/hook/protocol"
)

// MaxResponseSize bounds a response, which may hold a masked copy of the payload.
const MaxResponseSize = 4 * protocol.MaxPayload

var errNotHTTP = PermanentError{errors.New("invalid HTTP response")}

// newSocketTransport implements the subset of HTTP/1.1 that the agent_hook receiver needs.
func newSocketTransport(path string) Transport {
	return func(r *Request, timeout time.Duration) (int, []byte, error) {
		deadline := time.Now().Add(timeout)
		conn, err := dial(path, deadline)
		if err != nil {
			return 0, nil, wrapError("cannot reach the collector at "+path, err)
		}
		defer conn.Close()
		// A rejection can arrive before the whole body is written, so read in any case.
		_ = writeRequest(conn, r, deadline)
		status, body, err := readResponse(conn, r)
		if err != nil {
			return 0, nil, wrapError("no response from the collector at "+path, err)
		}
		return status, body, nil
	}
}

// wrapError replaces fmt.Errorf with %w, which the hook program does not link.
func wrapError(context string, err error) error {
	wrapped := errors.New(context + ": " + err.Error())
	if !isTransient(err) {
		return PermanentError{wrapped}
	}
	return wrapped
}

func writeRequest(w io.Writer, r *Request, deadline time.Time) error {
	head := r.Method() + " " + r.Path + " HTTP/1.1\r\nHost: agentaudit\r\nConnection: close\r\nContent-Length: " + strconv.Itoa(len(r.Body)) + "\r\n" +
		protocol.HeaderDeadline + ": " + strconv.FormatInt(deadline.UnixNano(), 10) + "\r\n"
	message := appendHeader([]byte(head), r.Header)
	// One write wakes the collector once.
	joined := min(len(r.Body), 16<<10)
	_, err := w.Write(append(message, r.Body[:joined]...))
	if err == nil && joined < len(r.Body) {
		_, err = w.Write(r.Body[joined:])
	}
	return err
}

func appendHeader(out []byte, header [][2]string) []byte {
	for _, field := range header {
		out = append(out, field[0]+": "+field[1]+"\r\n"...)
	}
	return append(out, "\r\n"...)
}

// splitMessage splits an HTTP message. It returns false until the header is complete.
func splitMessage(message []byte) (startLine string, header [][2]string, body []byte, ok bool) {
	head, body, ok := bytes.Cut(message, []byte("\r\n\r\n"))
	lines := strings.Split(string(head), "\r\n")
	for _, line := range lines[1:] {
		name, value, _ := strings.Cut(line, ": ")
		header = append(header, [2]string{name, value})
	}
	return lines[0], header, body, ok
}

func readResponse(r io.Reader, request *Request) (status int, body []byte, err error) {
	start := make([]byte, 0, 2048)
	for len(start) < cap(start) {
		n, err := io.ReadAtLeast(r, start[len(start):cap(start)], 1)
		if err != nil {
			return 0, nil, err
		}
		start = start[:len(start)+n]
		if startLine, header, body, ok := splitMessage(start); ok {
			for _, field := range header {
				if field[0] == protocol.HeaderGuarded {
					request.Guarded = field[1]
				}
			}
			return finishResponse(r, startLine, header, body)
		}
	}
	return 0, nil, errNotHTTP
}

func finishResponse(r io.Reader, startLine string, header [][2]string, bodyPrefix []byte) (int, []byte, error) {
	rest, isHTTP := strings.CutPrefix(startLine, "HTTP/1.1 ")
	code, _, _ := strings.Cut(rest, " ")
	status, err := strconv.Atoi(code)
	if !isHTTP || err != nil {
		return 0, nil, errNotHTTP
	}
	for _, field := range header {
		if length, err := strconv.Atoi(field[1]); field[0] == "Content-Length" && err == nil && len(bodyPrefix) <= length && length <= MaxResponseSize {
			body := make([]byte, length)
			_, err := io.ReadFull(r, body[copy(body, bodyPrefix):])
			return status, body, err
		}
	}
	if status == 200 {
		// Without a length, a truncated body cannot be detected.
		return 0, nil, errNotHTTP
	}
	return status, nil, nil
}
