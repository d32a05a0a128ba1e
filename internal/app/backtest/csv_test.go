package backtest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/msg"
)

var withPrices = Reading{Zone: time.FixedZone("", 8*3600), Prices: true}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const plain = "time,available,cny_per_hour\n2027-01-13T15:00:00,1,2.5\n2027-01-13T15:10:00,0,\n"
	encoded := func(e encoding.Encoding, text string) string {
		text, _ = e.NewEncoder().String(text)
		return text
	}
	start := time.Date(2027, 1, 13, 7, 0, 0, 0, time.UTC)
	want := []bidding.Observation{
		{At: start, Price: bidding.Money{Amount: 2_500_000, Currency: "CNY"}, InStock: true},
		{At: start.Add(10 * time.Minute), Price: bidding.Money{Currency: "CNY"}},
	}
	for name, text := range map[string]string{
		"plain":                 plain,
		"BOM and CRLF":          "\ufeff" + strings.ReplaceAll(plain, "\n", "\r\n"),
		"old Mac":               strings.ReplaceAll(plain, "\n", "\r"),
		"UTF-16":                encoded(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), strings.ReplaceAll(plain, ",", "\t")),
		"Chinese":               "库存记录\n时间,可用,价格\n2027年1月13日 15:00,是,￥2.5\n2027/1/13 15:10,否,\n",
		"GBK title and comment": "\xbf\xe2\xb4\xe6\n" + plain + "# \xb1\xb8\xd7\xa2\n",
		"German":                "sep=;\nTime;Available;Price\n13.01.2027 15:00;1;2,50 CNY\n;;\n13.01.2027 15:10;0;\n",
		"American":              "A \"title\", of sorts\n\n TIME , Offers , Price (¥),\n1/13/27 3:00 PM, 4 , \"2.5\",\n1/13/27 3:10 pm,0.0,N/A,\n",
		"newest first":          ",timestamp,price\n0,2027-01-13 07:10:00 UTC,\n1,2027-01-13T15:00:00.000+0800,2.5000000001元\n",
		"Unix":                  "time|available|price\n1799823600|TRUE|¥2.5E+00\n1799824200000|false|\n",
	} {
		traces, err := withPrices.parse("f", []byte(text))
		if err != nil {
			t.Errorf("%s: %v", name, err)
		} else if diff := cmp.Diff(want, traces[0].Rows); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestAColumnForEachZone(t *testing.T) {
	traces, err := withPrices.parse("f", []byte("time,east,west,remarks\n2027-01-13,16,0,full\n2027-01-14,0,0,\n"))
	if err != nil || len(traces) != 2 || traces[1].Name != "f (west)" || !traces[0].Rows[0].InStock || traces[1].Rows[0].InStock || traces[0].stride != 36 {
		t.Errorf("got %+v, %v", traces, err)
	}
}

func TestWhatIsWrongOrAmbiguousIsNamed(t *testing.T) {
	const start = "title\ntime,available,price\n2027-01-13 15:00,1,$2\n"
	for text, want := range map[string]string{
		"":                                   "f has no header",
		start:                                "two rows",
		start + "soon,1,2":                   `f: line 4: time: "soon" is not a time`,
		start + "2027-01-13 15:00,1,2":       "repeats the time on line 3",
		start + "\n2027-01-14,-1,2":          `line 5: available: "-1"`,
		start + "2027-01-14,,2":              `line 4: available: ""`,
		start + "2027-01-14,1,2,5":           "line 4 has 4 cells, and the header 3",
		start + "2027-01-14,1,\"2":           "line 4: a quotation mark",
		start + "2027-01-14,1,\"1,234\"":     `line 4: price: "1,234" is not clearly`,
		start + "2027-01-14,1,¥2":            "line 4: price: prices in CNY among prices in USD",
		start + "2027-01-15,1,\n20270114,1,": "line 5: time",

		start + "2027-01-14,\xca\xc7,2":                "f: line 4: this is not UTF-8 text: save the file as UTF-8",
		"time,available,\xbc\xdb\xb8\xf1\n":            "f: line 1: this is not UTF-8",
		"title\n\xca\xb1\xbc\xe4,available\n":          "f: line 2: this is not UTF-8",
		start + strings.Repeat("1,", longestLine):      "f: line 4: it is longer than the limit of 64 KiB",
		start + strings.Repeat("\"\n\",", longestLine): "f: line 4: a quotation mark",

		"time,available\n01/02/2027 10:00,1\n01/02/2027 11:00,1": "line 2: time: \"01/02/2027 10:00\" may have its day or its month first",
		"date,time,available\n2027-01-13,1,1\n2027-01-14,2,1":    `line 1: time: the column "date"`,
		"time,up_or_not,price\n2027-01-13,1,1\n2027-01-14,0,1":   "line 1: no column says whether",
	} {
		if _, err := withPrices.parse("f", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.90q: got %v, want %s", text, err, want)
		}
	}
}

func TestTheSizeLimit(t *testing.T) {
	path := filepath.Join(t.TempDir(), "large.csv")
	if err := os.WriteFile(path, make([]byte, largestFile+1), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := withPrices.File(path); !msg.TraceTooLarge.Is(err) {
		t.Errorf("got %v", err)
	}
}
