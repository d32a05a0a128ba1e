package params

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/gpu-snipe/snipe/internal/msg"
)

func gridOf(t *testing.T, params ...string) (grid Grid) {
	t.Helper()
	for _, text := range params {
		axis, err := ParseAxis(text)
		if err != nil {
			t.Fatal(err)
		}
		grid = append(grid, axis)
	}
	return grid
}

func written(trials []Values) string {
	var all []string
	for _, trial := range trials {
		all = append(all, trial.String())
	}
	return strings.Join(all, " ")
}

func TestTheGridKeepsValuesAsTyped(t *testing.T) {
	trials, err := gridOf(t, "lr=1e-4, 0.10", "layers=[1,2],007").Trials(0, "")
	if want := "lr=1e-4,layers=[1,2] lr=1e-4,layers=007 lr=0.10,layers=[1,2] lr=0.10,layers=007"; err != nil || written(trials) != want {
		t.Errorf("%s, %v", written(trials), err)
	}
}

func TestBadParametersAreNamed(t *testing.T) {
	for text, want := range map[string]*msg.Template{
		"lr": msg.BadParam, "lr=": msg.BadParam, "lr=1,,2": msg.BadParam, "lr=1，2": msg.WideParam, "lr＝1": msg.WideParam, "lr=1,1": msg.TrialTwice, "1 x=1": msg.BadParamName,
	} {
		if _, err := ParseAxis(text); !want.Is(err) {
			t.Errorf("%s: %v", text, err)
		}
	}
	if _, err := gridOf(t, "a.b=1", "A_B=2").Trials(0, ""); !msg.ParamTwice.Is(err) {
		t.Errorf("two names with one variable: %v", err)
	}
}

func TestAHugeGridIsRefusedOrSampled(t *testing.T) {
	var params []string
	for _, name := range "abcdefghijklmnopqrstuvwxyz" {
		params = append(params, string(name)+"=0,1,2,3,4,5,6,7,8,9")
	}
	grid := gridOf(t, params...)
	if _, err := grid.Trials(0, ""); !msg.TooManyTrials.Is(err) {
		t.Error(err)
	}
	if all, err := grid[:4].Trials(0, ""); len(all) != MaxTrials {
		t.Errorf("%d, %v", len(all), err)
	}
	few, _ := grid.Trials(5, "name")
	more, _ := grid.Trials(8, "name")
	other, _ := grid.Trials(5, "other")
	if len(more) != 8 || written(few) != written(more[:5]) || written(few) == written(other) {
		t.Errorf("samples:\n%v\n%v\n%v", few, more, other)
	}
}

func TestAFileIsReadAsSpreadsheetsSaveIt(t *testing.T) {
	const clean = "lr,name\n1e-4,\"a, 甲\"\n0.10,b\n"
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune("lr\tname\r\n1e-4\ta, 甲\r\n0.10\tb\r\n")) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	read := func(text string) (Axis, error) {
		path := filepath.Join(t.TempDir(), "trials.csv")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return ReadAxis(path)
	}
	for _, text := range []string{
		clean, "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"), string(wide), "lr;name\n1e-4;a, 甲\n0.10;b", "\nlr, name,,\n1e-4, \"a, 甲\",,\n,,,\n0.10 ,b,,\n\n",
	} {
		if axis, err := read(text); err != nil || written(axis) != "lr=1e-4,name=a, 甲 lr=0.10,name=b" {
			t.Errorf("%q: %s, %v", text, written(axis), err)
		}
	}
	for text, want := range map[string]string{"lr,seed\n1,2\n3\n": "line 3", "lr\n1\n1\n": "line 3", "lr\n": "trials.csv", "0.1,2\n0.2,3\n": "line 1", "lr\n\xbc\xd7\n": "UTF-8"} {
		if _, err := read(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestAValueStaysTextInAShell(t *testing.T) {
	if _, err := exec.LookPath("sh"); err != nil {
		t.Skip(err)
	}
	for _, text := range []string{"1e-4", "a  b", `$(echo x); 'q' "r" \n *`, "`id`", "{v}", "甲"} {
		values := Values{{"v", text}}
		for _, command := range [][]string{
			{"printf %s {v}"}, {`printf %s "{v}"`}, {"printf %s '{v}'"}, {`printf %s "$(printf %s {v})"`}, {"# it's\nprintf %s {v}"},
			{"printf", "%s", "{v}"}, {"env", "sh", "-ec", "printf %s {v}"},
		} {
			argv := values.Command(command)
			if len(argv) == 1 {
				argv = []string{"sh", "-c", argv[0]}
			}
			cmd := exec.CommandContext(t.Context(), argv[0], argv[1:]...)
			cmd.Env = append(values.Variables(), "PATH="+os.Getenv("PATH"))
			if got, err := cmd.Output(); err != nil || string(got) != text {
				t.Errorf("%q with %q printed %q, %v", command, text, got, err)
			}
		}
	}
}

func TestOtherBracesAreLeftAlone(t *testing.T) {
	values := Values{{"lr", "1"}, {"seed", "2"}, {"size", "3"}}
	const line = `awk '{print $1}' ${lr} {a,b} {"x":{lr}} {lr $SNIPE_PARAM_SEED {`
	if got := values.Line(line); got != strings.Replace(line, ":{lr}", ":1", 1) {
		t.Error(got)
	}
	if unused := values.Unused(line); !slices.Equal(unused, []string{"size"}) {
		t.Error(unused)
	}
}

func TestEachTrialHasAFolderNameThatAnySystemTakes(t *testing.T) {
	seen := map[string]bool{}
	for _, text := range []string{"1e-4", "a/b", "a_b", `a\b`, "../..", "x.", strings.Repeat("甲", 200), strings.Repeat("甲", 201)} {
		name := Values{{"v", text}}.FolderName(false)
		if seen[name] || len(name) > 130 || strings.ContainsAny(name, `/\`) || strings.HasSuffix(name, ".") || strings.ToValidUTF8(name, "") != name {
			t.Errorf("%q", name)
		}
		seen[name] = true
	}
	if !seen["v=1e-4"] {
		t.Error(seen)
	}
}
