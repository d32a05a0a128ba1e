package cli

import (
	"strings"
	"testing"

	"github.com/gpu-snipe/snipe/internal/app"
	"github.com/gpu-snipe/snipe/internal/engine/drivers"
	"github.com/gpu-snipe/snipe/internal/front/ui"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// typeIn runs a command line in English, with those variables and no others.
func typeIn(env map[string]string, args ...string) (stdout, stderr string, status int) {
	var out, errs strings.Builder
	options := app.Options{Drivers: drivers.Builtin(), Getenv: func(name string) string { return env[name] }}
	a := newSession(&ui.Printer{Out: &out, Err: &errs, Lang: msg.English}, options)
	status = a.execute(args)
	a.close()
	return out.String(), errs.String(), status
}

func TestAWrongCommandLineIsExplainedInItsLanguage(t *testing.T) {
	for line, want := range map[string]string{
		"--tpye 4090":                     "no flag --tpye. Nearest: --t",
		"--price=2":                       "no flag --price. Nearest: --max-price\n",
		"-type 4090":                      "no flag -type. Nearest: --type\n",
		"--bogus -- echo --lang zh":       "no flag --bogus",
		"--bugdet 5 --lang zh":            "没有 --bugdet 这个参数。最接近的：--budget",
		"--lang=zh_CN status --last":      "--last 后面缺少值。\n用法见 `snipe status --help`。",
		"status -n x --lang zh":           "--last 不能是“x”：请给出整数",
		"--lang zh --every 5":             "--every 不能是“5”：请给出",
		"--lang zh --max-price 2,2":       "请给出大于零的价格",
		"--lang zh --spot=maybe":          "--spot 是开关",
		"--lang zh --until 25:00":         "24 小时制",
		"--lang zh --deadline soon":       "请给出时长",
		"--lang zh --timezone Beijing":    "请给出 IANA 时区名",
		"--lang zh login vast --option x": "请写成 KEY=VALUE",
		"--lang fr":                       `--lang cannot be "fr": give one of en, zh`,
		"backtest --lang zh":              "`snipe backtest` 需要给出 --deadline, --work。",
		"schedule --lang zh remove":       "缺少参数：snipe schedule remove NAME",
		"status a b --lang zh":            "参数太多",
		"checkpoint restor --lang zh":     "没有“restor”这个命令。最接近的：restore",
		"help checkpoint lst --lang zh":   "没有“lst”这个命令。最接近的：list",
		"python train.py":                 "snipe --type 4090 -- python …",
		"bash train.sh --lr 1":            "snipe --type 4090 -- bash …",
		"exec":                            "Did you mean `snipe run`?",
		"stauts --lang zh":                "是不是 `snipe status`？",
		"completion csh":                  "give one of bash, zsh, fish, powershell",
	} {
		if out, got, status := typeIn(nil, strings.Fields(line)...); !strings.Contains(got, want) || out != "" || status != msg.StatusUsage {
			t.Errorf("%s: status %d, %s%s", line, status, out, got)
		}
	}
}

func TestLangWorksWhereverItStands(t *testing.T) {
	for _, line := range []string{"--lang zh logs -h", "logs --help --lang=zh", "help --lang zh logs"} {
		if out, errs, status := typeIn(nil, strings.Fields(line)...); !strings.HasPrefix(out, "显示任务的输出\n") || status != 0 {
			t.Errorf("%s: status %d, %s%s", line, status, out, errs)
		}
	}
}
