package bot

import (
	"strings"
	"unicode"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/base/units"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// command is a verb with names and amounts. Nothing in it ever reaches a shell.
type command struct {
	// verb is the English one. It and lang are empty for a text that is no command.
	verb string
	args []string
	lang msg.Lang
}

// verbs has each verb's other spellings.
var verbs = map[string][]string{
	"status": {"状态"}, "logs": {"log", "日志"}, "plot": {"曲线", "画图"}, "stop": {"停止"}, "extend": {"延长", "追加"}, "retry": {"重试"},
	"up": {"开机"}, "down": {"关机"}, "run": {"运行"}, "yes": {"确认"}, "no": {"cancel", "取消"}, "help": {"start", "帮助"},
}

// parse also takes /verb@bot, a leading "snipe", and a Chinese verb with no space after it.
func parse(text string) command {
	words := strings.Fields(strings.TrimRight(units.FoldWidth(text), "。.!?"))
	if len(words) > 1 && strings.EqualFold(words[0], "snipe") {
		words = words[1:]
	}
	if len(words) == 0 {
		return command{}
	}
	first, _, _ := strings.Cut(strings.TrimPrefix(words[0], "/"), "@")
	for verb, spellings := range verbs {
		for _, spelling := range append([]string{verb}, spellings...) {
			rest, begins := strings.CutPrefix(first, spelling)
			switch chinese := spelling[0] > unicode.MaxASCII; {
			case chinese && begins:
				return command{verb, append(strings.Fields(rest), words[1:]...), msg.Chinese}
			case strings.EqualFold(first, spelling):
				return command{verb, words[1:], msg.English}
			}
		}
	}
	return command{}
}

// name is the run, the machine or the job that the command is about, or "".
func (c command) name() string {
	if len(c.args) == 0 {
		return ""
	}
	return c.args[0]
}

// extension reads `RUN 2h`, `RUN 10`, or both. A single word is an amount for the latest run.
func (c command) extension() (run string, more job.Extension, err error) {
	amounts := c.args
	if len(amounts) > 1 {
		run, amounts = amounts[0], amounts[1:]
	}
	for _, word := range amounts {
		if money, err := bidding.ParseMoney(word); err == nil && more.Budget.IsZero() {
			more.Budget = money
		} else if time, err := units.Duration(word); err == nil && more.Time == 0 {
			more.Time = time
		} else if word != "--time" && word != "--budget" {
			return run, more, msg.SayHowMuch.With()
		}
	}
	if more == (job.Extension{}) {
		err = msg.SayHowMuch.With()
	}
	return run, more, err
}
