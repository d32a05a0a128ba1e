package yamlfile

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/gpu-snipe/snipe/internal/msg"
)

func TestValuesStayAsTyped(t *testing.T) {
	const text = "a: 1.10\nb: [007, 'x y', true, null]\nc: {LR: 1e-4, KEY: }\nd: |\n  训练\n  two\n"
	saved := func(e encoding.Encoding) string {
		text, _ := e.NewEncoder().String(strings.ReplaceAll(text, "\n", "\r\n"))
		return text
	}
	for _, saved := range []string{text, "\ufeff" + text, saved(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM))} {
		var got map[string]Values
		if err := Decode([]byte(saved), &got); err != nil {
			t.Fatal(err)
		}
		for key, want := range map[string][]string{
			"a": {"1.10"}, "b": {"007", "x y", "true", "null"}, "c": {"LR=1e-4", "KEY"}, "d": {"训练\ntwo"},
		} {
			if !slices.Equal(got[key].Items, want) {
				t.Errorf("%s = %q, want %q", key, got[key].Items, want)
			}
		}
	}
}

func TestPunctuationIsRepairedAndTextIsNot(t *testing.T) {
	for text, want := range map[string][]string{
		"a：echo 注意：一，二　三":                        {"echo 注意：一，二　三"},
		"a　：　x　# note：y":                         {"x"},
		"a : 第　#1　":                              {"第　#1"},
		"a:08:00":                                {"08:00"},
		"a：echo 'x: y'z":                         nil,
		"a: 'x：y'　# note":                        {"x：y"},
		"a: ~":                                   {"~"},
		"a: one\n  cuda:0\n  二：2\nb：x":           {"one cuda:0 二：2"},
		"a: |\n  x：1\n\n  　y:2\n  \t\"C:\\z\"\n": {"x：1\n\n　y:2\n\t\"C:\\z\""},
		"a: \"x\n  y：1\"":                        {"x y：1"},
		"a:\n  https://x.test/":                  {"https://x.test/"},
		"a：\n　-　注意：x\n　- host:22\n　- C:\\d":     {"注意：x", "host:22", `C:\d`},
		"a: [echo, 你好，世界, b：c, h:22]":           {"echo", "你好，世界", "b：c", "h:22"},
		"a：[　\"x\"，'y'　， # one\n  z　]":          {"x", "y", "z"},
		"a: {X: ${V}/y, Y: h:22}":               {"X=${V}/y", "Y=h:22"},
		`{"a":["x,y：z","w"]}`:                   {"x,y：z", "w"},
		"a：|\n　x：1\n　\n　y\nb: 1":                {"x：1\n\ny"},
		"a: {MSG: 一，二：三}":                       {"MSG=一，二：三"},
		"a: {X：1，Y：二，三，Z: 3}":                   {"X=1", "Y=二，三", "Z=3"},
		`a: "C:\Users\new\it's\"`:               {`C:\Users\new\it's\`},
		`a: ["..\data", "\\nas\b", "D:\\x"]`:    {`..\data`, `\\nas\b`, `D:\x`},
		`a: "echo \"x\"\n"`:                     {"echo \"x\"\n"},
		"---\nb: &x [1, 2]\na: *x":              {"1", "2"},
		"b: &x {K: 1, L: 2}\na: {<<: *x, L: 3}": {"L=3", "K=1"},
	} {
		var got map[string]Values
		if err := Decode([]byte(text), &got); (err != nil) != (want == nil) || !slices.Equal(got["a"].Items, want) {
			t.Errorf("%q: got %q, %v; want %q", text, got["a"].Items, err, want)
		}
	}
}

type sample struct {
	Token   string            `yaml:"token"`
	PerDay  uint8             `yaml:"per_day"`
	Awake   *bool             `yaml:"awake"`
	Hosts   []string          `yaml:"hosts"`
	Options map[string]string `yaml:"options"`
	Periods []period          `yaml:"periods"`
}

type period struct {
	From string `yaml:"from"`
	Base string `yaml:"base"`
}

func TestKeysAndWordsInAnyCase(t *testing.T) {
	var got sample
	err := Decode([]byte("TOKEN: 1.10\nPer-Day：１０\nawake: No\nhosts: one\noptions:\nperiods：\n- From：8：00\n  base：¥2\n- {from: 9:00，base：3元}\n"), &got)
	want := sample{"1.10", 10, new(false), []string{"one"}, nil, []period{{"8：00", "¥2"}, {"9:00", "3元"}}}
	if diff := cmp.Diff(want, got); diff != "" || err != nil {
		t.Error(err, diff)
	}
}

func TestUndecodableBytesInCommentsDoNoHarm(t *testing.T) {
	const gbk = "\xd1\xb5\xc1\xb7\xa3\xba\xd5\x5c"
	text := strings.ReplaceAll("# GBK\ntoken: 007 # GBK \nhosts: [a, # GBK\n  'b'] # GBK\noptions: # GBK\n  # GBK # GBK\n"+
		"  one: | # GBK\n    x\n\n# GBK\n  two: \"x\n    y\"\n  three: x\n    y\n\n#GBK\nper_day: 010\t# caf\xe9", "GBK", gbk)
	want := sample{Token: "007", PerDay: 10, Hosts: []string{"a", "b"}, Options: map[string]string{"one": "x", "two": "x y", "three": "x y"}}
	for _, saved := range []string{text, "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")} {
		var got sample
		err := Decode([]byte(saved), &got)
		if diff := cmp.Diff(want, got); diff != "" || err != nil {
			t.Error(err, diff)
		}
	}
}

func TestAnAnchorServesAStructAndAMap(t *testing.T) {
	var got sample
	err := Decode([]byte("options: &a {From: '<<', Base: ~}\nperiods: [*a, {BASE: 1e3, <<: *a}]\nhosts: []"), &got)
	want := sample{Hosts: []string{}, Options: map[string]string{"From": "<<", "Base": "~"}, Periods: []period{{"<<", "~"}, {"<<", "1e3"}}}
	if diff := cmp.Diff(want, got); diff != "" || err != nil {
		t.Error(err, diff)
	}
}

func TestErrorsGiveTheLineButNoSecret(t *testing.T) {
	laughs := "a0: &a0 [x, x, x, x]\n"
	chain, long := "a0: &a0 x\n", strings.Repeat("x", 200_000)
	for i := 1; i < 40; i++ {
		laughs += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d, *a%[2]d, *a%[2]d]\n", i, i-1)
		chain += fmt.Sprintf("a%d: &a%[1]d [*a%d]\n", i, i-1)
	}
	for text, want := range map[string]string{
		"\ntokne: hunter2":                    `line 2: there is no key "tokne". Nearest: token`,
		"periods:\n- {form: hunter2}":         "line 2: there is no key \"form\". Nearest: from",
		"{token: abc,hunter2}":                "line 1: there is no key",
		"x9hunter2: y":                        "line 1: there is no key",
		"token: hunter2\nToken: hunter2":      "line 2: Token: it is given twice, first on line 1",
		"token: hunter2\n---\ntoken: hunter2": "line 3: there is a second document",
		"\ntoken: hunter2\xff":                "line 2: this is not UTF-8",
		"# \xd6\xd0\ntoken: 'a #\xd6\xd0'":    "line 2: this is not UTF-8",
		"token: |\n  a\n  # \xd6\xd0":         "line 3: this is not UTF-8",
		"awake: no\ntoken\xa3\xbahunter2":     "line 2: this is not UTF-8",
		"t\x00o\x00":                          "line 1: this is not UTF-8",
		"token:\nawake: yes":                  "line 1: token: it has no value",
		"hosts:\n- a\n-\n":                    "hosts: it has no value",
		"token: “hunter2”":                    "curly",
		"token: *hunter2":                     "leading *",
		"token: !hunter2":                     "leading !",
		"token: &a [*a]":                      "leading *",
		"token: [hunter2]":                    "expected one value",
		"token: 'hunter2":                     "line 1: this is not YAML",
		`token: "hunter2\key"`:                "single quotes",
		"options:\n\ta: hunter2":              "line 2: it is indented with a tab",
		"token: hunter2\n  per_day：2":         "line 2: it is indented",
		"token: hunter2\n\n　awake: no":        "line 3: it is indented",
		"per_day: 2.5":                        "whole number",
		"per_day: 256":                        "whole number",
		"awake: hunter2":                      "true or false",
		"hunter2":                             "expected keys",

		strings.Repeat("[", 100_000):                                                  "nested more than 32",
		strings.Repeat("- ", 100_000):                                                 "nested more than 32",
		strings.Repeat("#", largestFile+1):                                            "256 KiB",
		strings.Repeat("a:\n", 80_000):                                                "line 10001",
		"token: &a " + long + "\nhosts: [" + strings.Repeat("*a,", 9000) + "]":        "line 2: with its aliases written out it is larger than 1024 KiB",
		"token: &a |\n  " + long + "\nhosts:\n" + strings.Repeat("- *a\n", 9000):      "larger than 1024 KiB",
		"options: &a {" + long + ": x}\nhosts: [" + strings.Repeat("*a,", 4000) + "]": "larger than 1024 KiB",
		chain:  "nested more than 32",
		laughs: "more than 10000 values",
	} {
		err := Decode([]byte(text), new(sample))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.40q: got %v, want %q", text, err, want)
		}
	}
}

func TestErrorsAreInChineseToo(t *testing.T) {
	if got := msg.From(Decode([]byte("awake: maybe"), new(sample))).In(msg.Chinese); got != "第 1 行：awake：请写 true 或 false" {
		t.Errorf("got %s", got)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add("token：'a'\nperiods:\n- {from: &a 1，base：*a}\nhosts: [a，\"C:\\b\"]\noptions:\n  <<: {a: b}\n  c: |\n    d\n")
	f.Fuzz(func(t *testing.T, text string) {
		for _, target := range []any{new(sample), new(map[string]Values)} {
			if err := Decode([]byte(text), target); err != nil && msg.From(err).Status() != msg.StatusUsage {
				t.Errorf("%v is not worded for people", err)
			}
		}
	})
}
