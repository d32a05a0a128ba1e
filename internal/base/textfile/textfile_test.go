package textfile

import (
	"testing"

	"golang.org/x/text/encoding/simplifiedchinese"
)

func TestGBKThatIsValidUTF8Too(t *testing.T) {
	for _, want := range []string{"max_price: 2.5元", "timeout: 3 小时"} {
		saved, _ := simplifiedchinese.GBK.NewEncoder().Bytes([]byte(want))
		if got := Decode(saved); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	if want := "note: ¥2.5, 3 Сб, café"; Decode([]byte(want)) != want {
		t.Errorf("UTF-8 became %q", Decode([]byte(want)))
	}
}
