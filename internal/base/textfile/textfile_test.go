package textfile

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/gpu-snipe/snipe/internal/msg"
)

func TestDecode(t *testing.T) {
	for saved, want := range map[string]string{
		"中\r\na\r":                     "中\na\n",
		"\ufeff中\n":                    "中\n",
		"\xff\xfe\x2d\x4e\r\x00\n\x00": "中\n",
		"\xfe\xff\x4e\x2d\x00\n":       "中\n",
		"3 Сб, 2Ԫ, café":               "3 Сб, 2Ԫ, café",
	} {
		if got := Decode([]byte(saved)); got != want || Undecodable(got) {
			t.Errorf("%q: got %q, want %q", saved, got, want)
		}
	}
}

func TestOtherEncodingsAreNotGuessed(t *testing.T) {
	for name, saved := range map[string]string{
		"GBK": "\xd1\xb5\xc1\xb7", "Latin-1": "caf\xe9s", "Shift JIS": "\x8a\x77\x8f\x4b", "GBK after a mark": "\ufeff\xd6\xd0",
		"UTF-16 without a mark": "a\x00b\x00", "half a character of UTF-16": "\xff\xfe\x00\xd8",
	} {
		if got := Decode([]byte(saved)); !Undecodable(got) {
			t.Errorf("%s passes as %q", name, got)
		}
	}
}

func TestAHugeFileIsRefusedUnread(t *testing.T) {
	path := filepath.Join(t.TempDir(), "huge")
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.Truncate(path, 64<<20); err != nil {
		t.Fatal(err)
	}
	if data, err := Read(path, 1<<10); data != nil || !msg.FileTooLarge.Is(err) {
		t.Errorf("got %d bytes, %v", len(data), err)
	}
}
