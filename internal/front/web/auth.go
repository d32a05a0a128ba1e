package web

import (
	"crypto/subtle"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/gpu-snipe/snipe/internal/msg"
)

// authorize stands before every route.
func (s *handlers) authorize(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentPolicy())
		header.Set("Cross-Origin-Opener-Policy", "same-origin")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "strict-origin") // hides the token in the address; no-referrer would make Origin null
		header.Set("Cache-Control", "no-store")

		switch origin := r.Header.Get("Origin"); {
		case !isLoopback((&url.URL{Host: r.Host}).Hostname()): // any port, because a tunnel's may differ
			s.fail(w, r, msg.PageWrongHost.With())
		case origin != "" && origin != "http://"+r.Host:
			s.fail(w, r, msg.PageWrongOrigin.With())
		case subtle.ConstantTimeCompare([]byte(tokenOf(r)), []byte(s.token)) != 1:
			s.fail(w, r, msg.PageNeedsToken.With())
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// tokenOf reads the bearer token, or the one in the page's own address. There is no cookie:
// a browser would send it to every port of localhost, where other people's servers may be.
func tokenOf(r *http.Request) string {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return token
	} else if r.URL.Path == "/" {
		return r.URL.Query().Get("token")
	}
	return ""
}

// isLoopback looks up no names, so a name that is made to resolve to this computer gains nothing.
func isLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && address.IsLoopback()
}
