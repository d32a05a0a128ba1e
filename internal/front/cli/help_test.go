package cli

import (
	"os"
	"strings"
	"testing"
	"unicode"

	"github.com/charmbracelet/x/ansi"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/gpu-snipe/snipe/internal/front/help"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/tools/gendocs/manual"
)

func chineseCommands() *cobra.Command {
	root := Commands()
	help.Translate(root, msg.Chinese)
	return root
}

func TestAllHelpIsInChineseToo(t *testing.T) {
	help.Walk(chineseCommands(), func(cmd *cobra.Command) {
		check := func(what, text string) {
			if !strings.ContainsFunc(text, func(r rune) bool { return unicode.Is(unicode.Han, r) }) {
				t.Errorf("%s: %s needs its Chinese in internal/msg/help.go: %s", cmd.CommandPath(), what, text)
			}
		}
		check("Short", cmd.Short)
		if cmd.Long != "" {
			check("Long", cmd.Long)
		}
		cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			check("--"+flag.Name, flag.Usage)
			if named := strings.Count(flag.Usage, "`") == 2; named == (flag.Value.Type() == "bool") {
				t.Errorf("%s --%s: a flag has a word in backquotes if it takes a value", cmd.CommandPath(), flag.Name)
			}
		})
		page := help.Of(cmd, msg.Chinese)
		for _, section := range append(page.Commands, page.Flags...) {
			check("a heading", section.Title)
		}
	})
}

func TestNoChineseHelpOutlivesItsCommandOrFlag(t *testing.T) {
	exists := map[string]bool{}
	help.Walk(Commands(), func(cmd *cobra.Command) {
		exists[cmd.CommandPath()] = true
		cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			exists[cmd.CommandPath()+" --"+flag.Name] = true
			if cmd.HasParent() && cmd.Parent().HasParent() {
				exists[cmd.Parent().CommandPath()+" --"+flag.Name] = true
			}
		})
	})
	for path, chinese := range msg.ChineseHelp {
		if !exists[path] {
			t.Errorf("there is no %s", path)
		}
		for name := range chinese.Flags {
			if !exists[path+" --"+name] {
				t.Errorf("there is no %s --%s", path, name)
			}
		}
	}
}

func TestEveryFlagOfARunHasAHeading(t *testing.T) {
	var loose []string
	for _, entry := range help.Of(Commands(), msg.English).Flags[0].Entries {
		loose = append(loose, entry.Term)
	}
	if got := strings.Join(loose, "; "); got != "-f, --file file; --dry-run; --demo" {
		t.Errorf("internal/front/help/groups.go has no place for some of %s", got)
	}
}

func TestHelpFitsTheScreenAndItsColumnsLineUp(t *testing.T) {
	root := chineseCommands()
	for _, width := range []int{50, 80} {
		_, flags, _ := strings.Cut(help.Screen{Width: width}.Text(help.Of(root, msg.Chinese), msg.Chinese), "\n参数：\n")
		columns := map[int]bool{}
		for line := range strings.SplitSeq(flags, "\n") {
			if ansi.StringWidth(line) > width || strings.HasSuffix(line, "--") {
				t.Errorf("at %d columns: %s", width, line)
			}
			if gap := strings.LastIndex(line, "  "); gap > 0 {
				columns[ansi.StringWidth(line[:gap])] = true
			}
		}
		if len(columns) != 1 {
			t.Errorf("at %d columns the texts start at %v", width, columns)
		}
	}
}

func TestTheFirstHelpFitsOneScreenAndLeadsToTheRest(t *testing.T) {
	for _, lang := range []string{"en", "zh"} {
		first, _, _ := typeIn(nil, "--help", "--lang", lang)
		if lines := strings.Count(first, "\n"); lines > 50 || !strings.Contains(first, "snipe run --help") || strings.Contains(first, Commands().Short) {
			t.Errorf("%d lines:\n%s", lines, first)
		}
		for line, want := range map[string]string{
			"run --help": "--max-util", "help commands": "backtest", "help bills": "snipe stop --all", "help environment": "SNIPE_HOME", "help exit-status": "124",
		} {
			if out, errs, status := typeIn(nil, strings.Fields(line+" --lang "+lang)...); status != 0 || !strings.Contains(out, want) {
				t.Errorf("%s: status %d, %s%s", line, status, out, errs)
			}
		}
	}
}

func TestTheReferenceIsCurrent(t *testing.T) {
	for lang, file := range manual.ReferenceFiles {
		committed, err := os.ReadFile("../../../docs/reference/" + file)
		if err != nil || string(committed) != manual.Markdown(Commands(), lang) {
			t.Errorf("docs/reference/%s is out of date: run `task docs`. %v", file, err)
		}
	}
}
