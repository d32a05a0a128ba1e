package units

import (
	"testing"
	"time"
)

func TestDuration(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"0": 0, "1d12h": 36 * time.Hour, "１Ｄ　12H": 36 * time.Hour, "1.5 days": 36 * time.Hour, "1天12小时": 36 * time.Hour,
		"30min": 30 * time.Minute, "2hrs 5mins": 125 * time.Minute, "1h0m0.1s": time.Hour + 100*time.Millisecond,
	} {
		if got, err := Duration(text); got != want || err != nil {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "5", "1h30", "1 2h", "-1m", "1,5h", "1.2.3h", "2 months", "99999999999999999999d"} {
		if got, err := Duration(text); err == nil {
			t.Errorf("%q was read as %v", text, got)
		}
	}
}

func TestZone(t *testing.T) {
	for text, want := range map[string]string{"asia/hong_kong": "Asia/Hong_Kong", "utc": "UTC", "ASIA／SHANGHAI　": "Asia/Shanghai"} {
		// A system whose files ignore case keeps the spelling that was typed.
		if zone, err := Zone(text); err != nil || Word(zone.String()) != Word(want) {
			t.Errorf("%q: got %v, %v", text, zone, err)
		}
	}
	if _, err := Zone("Beijing"); err == nil {
		t.Error("Beijing is no IANA name")
	}
}
