package bidding

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
)

func instant(t *testing.T, text string) time.Time {
	t.Helper()
	at, err := time.Parse(time.RFC3339, text)
	if err != nil {
		t.Fatal(err)
	}
	return at
}

func mustParse(t *testing.T, text string) *Tariff {
	t.Helper()
	tariff, err := ParseTariff([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return tariff
}

func TestBuiltinTariffsFollowShanghaiTime(t *testing.T) {
	for at, want := range map[string][2]Money{
		"2027-01-05T00:00:00+08:00": {yuan(1320), yuan(1100)},
		"2027-01-05T07:59:59+08:00": {yuan(1320), yuan(1100)},
		"2027-01-05T08:00:00+08:00": {yuan(3640), yuan(1300)},
		"2027-01-05T19:00:00+08:00": {yuan(2400), yuan(1200)},
		"2027-01-05T15:59:59Z":      {yuan(2400), yuan(1200)},
		"2027-01-05T16:00:00Z":      {yuan(1320), yuan(1100)},
		"2027-07-05T17:00:00-07:00": {yuan(3640), yuan(1300)},
	} {
		for i, name := range BuiltinNames() {
			if got := Builtin(name).At(instant(t, at)).Price(yuan(1000)); got != want[i] {
				t.Errorf("%s at %s = %v, want %v", name, at, got, want[i])
			}
		}
	}
}

func TestShippedFilesEqualTheBuiltins(t *testing.T) {
	for _, name := range BuiltinNames() {
		data, err := os.ReadFile("../configs/tariffs/" + name + ".yaml")
		if err != nil {
			t.Fatal(err)
		}
		if got := mustParse(t, string(data)); !slices.Equal(got.periods, Builtin(name).periods) {
			t.Errorf("%s: the file has %v", name, got.periods)
		}
	}
}

func TestPeriodsCrossMidnightAndClockChanges(t *testing.T) {
	tariff := mustParse(t, `
timezone: America/New_York
currency: usd
periods:
  - {from: 22:30, base: 1}
  - {from: "2:30", base: 2}
`)
	for _, c := range []struct{ at, price, until string }{
		{"2027-01-05T01:00:00-05:00", "$1.00", "2027-01-05T02:30:00-05:00"},
		{"2027-01-05T23:00:00-05:00", "$1.00", "2027-01-06T02:30:00-05:00"},
		{"2027-03-14T01:59:00-05:00", "$1.00", "2027-03-14T03:00:00-04:00"}, // 02:30 is skipped
		{"2027-11-07T01:30:00-04:00", "$1.00", "2027-11-07T02:30:00-05:00"}, // 01:30 comes twice
		{"2027-07-01T12:00:00Z", "$2.00", "2027-07-01T22:30:00-04:00"},
	} {
		at := instant(t, c.at)
		price, until := tariff.At(at).Price(Money{}).String(), tariff.NextChange(at).Format(time.RFC3339)
		if price != c.price || until != c.until {
			t.Errorf("at %s: %s until %s, want %s until %s", c.at, price, until, c.price, c.until)
		}
	}
}

func TestEachPeriodStartsOnItsOwnClockInAnyZone(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for _, name := range []string{"UTC", "Asia/Kathmandu", "Pacific/Kiritimati", "America/St_Johns", "Australia/Lord_Howe"} {
		starts := random.Perm(24 * 60)[:5]
		text := "timezone: " + name + "\ncurrency: CNY\nperiods:\n"
		for i, start := range starts {
			text += fmt.Sprintf("  - {from: '%d:%02d', base: %d}\n", start/60, start%60, i+1)
		}
		tariff := mustParse(t, text)
		for i, start := range starts {
			at := time.Date(2027, 1, 1+random.IntN(60), 0, start, 0, 0, tariff.zone).UTC()
			if got := tariff.At(at).Base.Amount; got != Decimal(i+1)*One {
				t.Errorf("%s at %v: base %v, want %d", name, at, got, i+1)
			}
			if got := tariff.NextChange(at.Add(-time.Second)); !got.Equal(at) {
				t.Errorf("%s: the change at %v was put at %v", name, at, got)
			}
		}
	}
}

func TestLimit(t *testing.T) {
	night, day := instant(t, "2027-01-05T03:00:00+08:00"), instant(t, "2027-01-05T12:00:00+08:00")
	both := Limit{Max: yuan(2200), Tariff: Builtin("autodl-4090")}
	for name, c := range map[string]struct {
		limit Limit
		at    time.Time
		price Money
		want  bool
	}{
		"no limit":             {Limit{}, day, yuan(99_000), true},
		"exactly the maximum":  {both, day, yuan(2200), true},
		"maximum is the lower": {both, day, yuan(2201), false},
		"tariff is the lower":  {both, night, yuan(1321), false},
		"unknown price":        {both, day, Money{}, false},
		"unknown, relative":    {Limit{Tariff: Builtin("spot")}, day, Money{}, false},
		"another currency":     {both, day, Money{One, "USD"}, false},
	} {
		if got := c.limit.Allows(c.at, c.price); got != c.want {
			t.Errorf("%s: allowed = %v", name, got)
		}
	}
}

func TestBadTariffsNameTheCause(t *testing.T) {
	const head = "timezone: UTC\ncurrency: CNY\nperiods:\n"
	for text, want := range map[string]string{
		"":                                     "no periods",
		"periods: [{from: '0:00', factor: 1}]": "timezone is missing",
		"timezone: Mars\nperiods: [{from: '0:00', factor: 1}]":              "IANA",
		"timezone: UTC\nperiods: [{from: '0:00', base: 1}]":                 "no currency",
		"timezone: UTC\ncurrency: yuan\nperiods: [{from: '0:00', base: 1}]": "three-letter",
		"weekends: []\nversion: 2":                                          "newer snipe",
		"version: 2\nweekends: []":                                          "newer snipe",
		"version: 2":                                                        "newer snipe",
		head + "- {from: '24:00', base: 1}":                                 "between 00:00 and 23:59",
		head + "- {from: '1:00'}":                                           "base price, a factor or both",
		head + "- {from: '1:00', base: $1}":                                 "in USD",
		head + "- {from: '1:00', factor: -1}":                               "factor",
		head + "- {from: '1:00', prize: 1}":                                 `line 4: there is no key "prize". Nearest: base`,
		head + "- {from: '1:00', base: 1}\n- {from: '01:00', base: 2}":      "both start at",
	} {
		if _, err := ParseTariff([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}
