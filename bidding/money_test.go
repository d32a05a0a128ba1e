package bidding

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"testing"
	"time"
)

func yuan(thousandths Decimal) Money { return Money{thousandths * 1000, "CNY"} }

func TestParseMoney(t *testing.T) {
	for text, want := range map[string]Money{
		"2.2": {2_200_000, ""}, ".5": {500_000, ""}, "0.000001": {1, ""},
		"¥2.2": yuan(2200), "￥ 2.2": yuan(2200), " 2.2元": yuan(2200), "2.2 rmb": yuan(2200),
		"$0.40": {400_000, "USD"},
	} {
		if got, err := ParseMoney(text); err != nil || got != want {
			t.Errorf("ParseMoney(%q) = %v, %v; want %v", text, got, err, want)
		}
	}
	for _, text := range []string{"", ".", "0", "-1", "2,2", "1e3", "NaN", "0.0000001", "99999999999", "$2元"} {
		if got, err := ParseMoney(text); err == nil {
			t.Errorf("ParseMoney(%q) = %v, want an error", text, got)
		}
	}
}

func TestMoneyString(t *testing.T) {
	for want, m := range map[string]Money{
		"¥1.88": yuan(1880), "¥2.00": yuan(2000), "¥1.976": yuan(1976), "$0.40": {400_000, "USD"}, "3.00 EUR": {3 * One, "EUR"},
	} {
		if got := m.String(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestCost(t *testing.T) {
	if got := yuan(1880).Cost(2, 90*time.Minute); got != yuan(5640) {
		t.Errorf("two cards for 90 minutes cost %v", got)
	}
	if got := yuan(50_000).Cost(8, 365*24*time.Hour); got != yuan(50_000*8*365*24) {
		t.Errorf("a year overflowed: %v", got)
	}
}

func TestDecimalSurvivesJSON(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		want := Decimal(random.Int64N(2e12) - 1e12)
		data, err := json.Marshal(want)
		var got Decimal
		if err != nil || json.Unmarshal(data, &got) != nil || got != want {
			t.Fatalf("%d became %s and then %d", want, data, got)
		}
	}
}

func TestDecimalReadsAllThatItWrites(t *testing.T) {
	for _, want := range []Decimal{2_500_000_000 * One, math.MaxInt64, -math.MaxInt64} {
		var got Decimal
		if err := json.Unmarshal([]byte(want.String()), &got); err != nil || got != want {
			t.Errorf("%v became %v, %v", want, got, err)
		}
	}
	kept := One
	if err := json.Unmarshal([]byte("null"), &kept); err != nil || kept != One {
		t.Errorf("null made it %v, %v", kept, err)
	}
	if err := json.Unmarshal([]byte("9999999999999"), &kept); err == nil || kept != One {
		t.Errorf("a number out of range made it %v, %v", kept, err)
	}
}
