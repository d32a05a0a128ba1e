package sandbox

import (
	"encoding/base64"
	"fmt"
	"time"
)

// AutoDL is the stand-in for AutoDL's console. It is an [net/http.Handler].
type AutoDL struct {
	*Fleet
	logins map[string]time.Time // when each ends
}

// NewAutoDL opens a market whose account holds ¥100.
func NewAutoDL(options FleetOptions) *AutoDL {
	m := &AutoDL{newFleet(options), map[string]time.Time{}}
	m.diskLasts = 15 * 24 * time.Hour
	return m
}

// LogIn returns another token, a JWT like the browser's, which works for that long.
func (m *AutoDL) LogIn(lasts time.Duration) string {
	m.mu.Lock()
	defer m.mu.Unlock()
	encode, ends := base64.RawURLEncoding.EncodeToString, time.Now().Add(lasts)
	token := encode([]byte(`{"typ":"JWT"}`)) + "." + encode(fmt.Appendf(nil, `{"exp":%d}`, ends.Unix())) + "." + Token
	m.logins[token] = ends
	return token
}

func (m *AutoDL) accepts(token string) bool {
	return !m.expired && (token == Token || time.Now().Before(m.logins[token]))
}
