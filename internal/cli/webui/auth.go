package webui

import (
	"crypto/rand"
	"crypto/subtle"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
)

const cookieName = "agentaudit"

// contentSecurityPolicy allows only same-origin resources, and blocks DOM APIs that parse text as
// markup.
const contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

var securityHeaders = map[string]string{
	"Content-Security-Policy":      contentSecurityPolicy,
	"Cache-Control":                "no-store",
	"Cross-Origin-Opener-Policy":   "same-origin",
	"Cross-Origin-Resource-Policy": "same-origin",
	"Referrer-Policy":              "no-referrer",
	"X-Content-Type-Options":       "nosniff",
}

// An authenticator exchanges a single-use token for a session cookie.
type authenticator struct {
	// Browsers send a cookie to every port of its host, including other users' servers. The random prefix
	// is the cookie's path, which prevents that.
	prefix        string
	token, cookie string
	tokenUsed     atomic.Bool
	next          http.Handler
}

func newAuthenticator(next http.Handler) *authenticator {
	prefix := "/" + strings.ToLower(rand.Text()[:12])
	return &authenticator{prefix: prefix, token: rand.Text(), cookie: rand.Text(), next: http.StripPrefix(prefix, next)}
}

// FormatLoginURL returns the single-use login URL for a server listening on address.
func (g *authenticator) FormatLoginURL(address string) string {
	return "http://" + address + g.prefix + "/?token=" + g.token
}

// ServeHTTP implements http.Handler.
func (g *authenticator) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	for name, text := range securityHeaders {
		w.Header().Set(name, text)
	}
	token := r.URL.Query().Get("token")
	authenticated := slices.ContainsFunc(r.CookiesNamed(cookieName), func(c *http.Cookie) bool { return equalSecrets(c.Value, g.cookie) })
	switch {
	case !isLoopback(r.Host):
		http.Error(w, "The Host header must be 127.0.0.1 or localhost.", http.StatusForbidden)
	case r.Method != http.MethodGet:
		w.Header().Set("Allow", http.MethodGet)
		http.Error(w, "The web UI is read-only.", http.StatusMethodNotAllowed)
	case authenticated && token == "":
		g.next.ServeHTTP(w, r)
	case !authenticated && !equalSecrets(token, g.token):
		http.Error(w, "Open the complete link that `agentaudit ui` printed.", http.StatusForbidden)
	case !authenticated && g.tokenUsed.Swap(true):
		http.Error(w, "This link has been used. Start `agentaudit ui` again for a new one.", http.StatusForbidden)
	default:
		//nolint:gosec // Loopback has no TLS.
		http.SetCookie(w, &http.Cookie{Name: cookieName, Value: g.cookie, Path: g.prefix + "/", HttpOnly: true, SameSite: http.SameSiteLaxMode})
		http.Redirect(w, r, g.prefix+"/", http.StatusSeeOther)
	}
}

// isLoopback rejects DNS rebinding. It ignores the port, which a tunnel may change.
func isLoopback(host string) bool {
	return slices.Contains([]string{"127.0.0.1", "localhost", "::1"}, (&url.URL{Host: host}).Hostname())
}

func equalSecrets(a, b string) bool { return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1 }
