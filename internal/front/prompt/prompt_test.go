package prompt

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestWhatIsTypedUnseen(t *testing.T) {
	long := strings.Repeat("x", 5000)
	for want, bursts := range map[string][]string{
		"abcd":   {"ab", "cd", "\r", "late"},
		"ab\ncd": {"ab\rcd", "\r"},
		"ab\rcd": {"\x1b[200~ab\r", "cd\x1b[201~", "\r"},
		"ac":     {"wrong\x15ab\x7f\x1b[D", "\x1b", "c\r"},
		long:     {long + "\r\n"},
		"":       {"ab\x03"},
	} {
		synctest.Test(t, func(t *testing.T) {
			in, keyboard := io.Pipe()
			r := newReader(in, io.Discard)
			go func() {
				defer keyboard.Close()
				for _, burst := range bursts {
					_, _ = io.WriteString(keyboard, burst)
					time.Sleep(time.Second)
				}
			}()
			got, err := r.typed(t.Context())
			if strings.TrimSpace(got) != want || errors.Is(err, context.Canceled) != (want == "") {
				t.Errorf("%q: got %q, %v", bursts, got, err)
			}
			_, _ = r.Rest(t.Context())
		})
	}
}

func TestAPipeInUTF16(t *testing.T) {
	got, err := newReader(strings.NewReader("\xff\xfek\x00e\x00y\x00\r\x00\n\x00"), io.Discard).Rest(t.Context())
	if got != "key\n" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}
