package bot

import (
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/internal/app"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/testkit/chatbots"
)

const savedJobs = `jobs:
  long: {max_time: 1h, budget: 10, checkpoint: out, store: cloud, env: [SNIPE_PARAM_LOSS=0.5], command: [train, 600]}
  short: {budget: 3, command: [train, 2]}
  open-ended: {command: [train, 600]}
  broken: {env: [KEY=a-private-value], command: [train, 1, 3]}
  grid: {budget: 5, metric: loss, param: {loss: [1, 2]}, command: [train, 3]}
`

func TestARunIsStartedWatchedExtendedAndStoppedFromThePhone(t *testing.T) {
	simulate(t, savedJobs, func(w *world) {
		quote := w.press(w.ask("run", "Which saved job?"), "long", "1 × RTX 4090 on sandbox, at ¥1.88 an hour")
		if w.wantMachines(0, 0); !strings.Contains(quote.Text, "at most ¥10.00") {
			t.Errorf("got %q", quote.Text)
		}
		w.press(quote, "Yes", "Started as")
		w.press(quote, "Yes", "nothing to confirm")
		time.Sleep(10 * time.Minute)

		status := w.ask("status long", "long: running")
		w.press(status, "Log", "loss: 0.7")
		w.press(status, "Curves", "loss")
		time.Sleep(3 * time.Second)
		if !slices.ContainsFunc(w.telegram.Sent(), func(sent chatbots.Sent) bool { return sent.Picture }) {
			t.Error("no picture has come")
		}

		warning := w.hears("the job is stopped and saved, because of --max-time 1h")
		w.press(w.press(warning, "One more hour", "That costs up to ¥1.88"), "Yes", "may now go on for")
		time.Sleep(30 * time.Minute)
		w.wantMachines(1, 1)

		w.press(w.press(status, "Stop", "Stop long?"), "No", "Nothing was done")
		w.wantMachines(1, 1)
		w.ask("stop long", "Stopped: long")
		w.wantMachines(1, 0)
	})
}

func TestCommandsInChineseAreAnsweredInChinese(t *testing.T) {
	simulate(t, savedJobs, func(w *world) {
		w.ask("运行long", "每小时 ¥1.88")
		w.ask("确认。", "已启动")
		time.Sleep(5 * time.Minute)
		w.ask("延长　long　５", "追加 ¥5.00")
		w.ask("确认", "还可以运行")
		w.ask("停止 全部", "停止所有运行")
		w.ask("确认", "所有运行都已停止")
		w.wantMachines(1, 0)
	})
}

func TestOnlyFreshCommandsOfAllowedSendersAreObeyedOnce(t *testing.T) {
	simulate(t, savedJobs, func(w *world) {
		quote := w.ask("run short", "Answer yes or no")
		before := len(w.telegram.Sent())
		w.telegram.Write(chatbots.TelegramMessage{From: stranger, Text: "yes"})
		w.telegram.Press(stranger, quote.Buttons["Yes"])
		w.telegram.Write(chatbots.TelegramMessage{From: owner, Text: "yes", Group: -100}) // said to someone else
		if time.Sleep(5 * time.Second); len(w.telegram.Sent()) > before || strings.Count(w.log(), "Ignoring 99") != 1 {
			t.Errorf("it answered %+v", w.telegram.Sent()[before:])
		}
		w.telegram.Press(friend, quote.Buttons["Yes"]) // the question was not theirs
		w.hears("nothing to confirm")
		w.telegram.Write(chatbots.TelegramMessage{From: owner, Text: "yes", Age: time.Hour})
		w.hears("was sent 1h ago")
		time.Sleep(6 * time.Minute)
		w.press(quote, "Yes", "nothing to confirm")

		for _, line := range []string{"run short; rm -rf /", "run $(reboot)", "run -- train 1"} {
			if answer := w.ask(line, "[snipe]"); len(answer.Buttons) > 0 {
				t.Errorf("%s: %+v", line, answer)
			}
		}
		w.ask("bash -c id", "extend RUN 2h")
		w.wantMachines(0, 0)

		w.ask("/status@snipe_bot", "no runs yet")
		w.start()
		before = len(w.telegram.Sent())
		w.telegram.Redeliver(chatbots.TelegramMessage{From: owner, Text: "/status@snipe_bot"})
		if time.Sleep(5 * time.Second); len(w.telegram.Sent()) > before {
			t.Errorf("it answered again: %+v", w.telegram.Sent()[before:])
		}
	})
}

func TestAFailedRunIsRetriedFromItsMessage(t *testing.T) {
	simulate(t, savedJobs, func(w *world) {
		w.run("broken")
		failure := w.hears("CUDA out of memory")
		time.Sleep(3 * time.Minute)
		w.press(w.press(failure, "Retry", "Run: train 1 3"), "Yes", "Started as")
		w.hears("CUDA out of memory")
		w.ask("retry nothing", "There is no run")
	})
}

func TestASweepIsStartedAndRankedFromThePhone(t *testing.T) {
	simulate(t, savedJobs, func(w *world) {
		w.press(w.ask("run grid", "2 trials"), "Yes", "Started as")
		time.Sleep(20 * time.Minute)
		w.ask("status grid", "1. loss=1")
		w.wantMachines(1, 0)
	})
}

func TestANamedMachineIsSwitchedOffAndOn(t *testing.T) {
	simulate(t, "", func(w *world) {
		_, err := w.daemon.Runs().Up(w.Context(), app.UpRequest{Name: "dev", Draft: draftOf(w, "--hold 1h")})
		w.must(err)
		w.ask("down dev", "Stopped: dev")
		w.wantMachines(1, 0)
		quote := w.ask("up dev", "¥1.88 an hour")
		w.wantMachines(1, 0)
		w.press(quote, "Yes", "Started as")
		time.Sleep(3 * time.Minute)
		w.wantMachines(1, 1)
		w.press(w.press(w.ask("down", "Which machine?"), "dev", "switch it off?"), "Yes", "Stopped: dev")
		w.wantMachines(1, 0)
	})
}

func draftOf(w *world, line string) *job.Draft {
	draft, err := job.Parse(line)
	w.must(err)
	return draft
}

func TestAChannelKeepsToItsAllowance(t *testing.T) {
	simulate(t, savedJobs+"rights: {phone: {spend: 4}}", func(w *world) {
		w.ask("run long", "more than the ¥4.00")
		w.run("short")
		w.ask("run grid", "more than the ¥1.00")
		w.ask("extend short 2", "more than the ¥1.00")
		time.Sleep(10 * time.Minute)
		w.ask("run open-ended", "It costs at most ¥3.")
		w.ask("yes", "Started as")
		w.end() // the machine keeps to it alone
		time.Sleep(5 * time.Hour)
		w.start()
		time.Sleep(10 * time.Minute)
		w.ask("run short", "more than")
		w.wantMachines(2, 0)
	})
}

func TestAChannelKeepsToItsAccountsAndFolders(t *testing.T) {
	simulate(t, savedJobs+"  here: {workdir: store, command: [train, 1]}\nrights: {phone: {folders: [projects]}}", func(w *world) {
		w.ask("run here", "cannot be sent")
		w.configure(savedJobs + "rights: {phone: {accounts: [local]}}")
		w.start()
		w.ask("run short", "The account sandbox cannot be used")
		w.configure(savedJobs + "rights: {phone: {accounts: []}}")
		w.start()
		w.ask("run short", "cannot be used")
	})
}

func TestASecondListenerIsReportedAndOutlasted(t *testing.T) {
	simulate(t, "", func(w *world) {
		for range 30 {
			w.telegram.Displace()
			time.Sleep(time.Second)
		}
		w.ask("status", "no runs yet")
		if log := w.log(); strings.Count(log, "another program is listening") != 1 || strings.Contains(log, chatbots.TelegramToken) {
			t.Error("it was not said once, without the token")
		}
	})
}

func TestParse(t *testing.T) {
	for text, want := range map[string]command{
		"Status":           {"status", []string{}, msg.English},
		"/logs@my_bot  ab": {"logs", []string{"ab"}, msg.English},
		"snipe stop ab":    {"stop", []string{"ab"}, msg.English},
		"停止ab！":            {"stop", []string{"ab"}, msg.Chinese},
		"stopping by":      {},
		" ":                {},
	} {
		if got := parse(text); !reflect.DeepEqual(got, want) {
			t.Errorf("%q: %+v", text, got)
		}
	}
}
