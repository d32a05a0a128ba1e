package bot

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/gpu-snipe/snipe/internal/app"
	"github.com/gpu-snipe/snipe/internal/chat"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/model/plot"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/notifier"
)

// These answer from the ledger, which the daemon keeps fresh, and so wait for no market.

func (r request) status() (notifier.Message, error) {
	const latest = 3
	records := r.Runs().Records()
	if r.name() != "" {
		return r.statusOf(records, r.name())
	}
	page, err := records.Page("", latest)
	if err != nil || len(page.Runs) == 0 {
		return r.say(msg.NoRuns.With()), err
	}
	var answer notifier.Message
	var parts, shown []string
	for _, run := range page.Runs {
		id := cmp.Or(run.Sweep, run.ID)
		if slices.Contains(shown, id) {
			continue
		}
		one, err := r.statusOf(records, id)
		if err != nil {
			return answer, err
		}
		shown, parts = append(shown, id), append(parts, one.Text)
		answer.Buttons = append(answer.Buttons, notifier.Button{Label: run.Name, Data: "status " + id})
	}
	answer.Text = strings.Join(parts, "\n\n")
	return answer, nil
}

func (r request) statusOf(records *app.Records, ref string) (notifier.Message, error) {
	sweep, results, err := records.Sweep(ref)
	if err != nil {
		return notifier.Message{}, err
	}
	if sweep.ID != "" {
		lines := []string{msg.SweepStatus.With("name", sweep.Sweep, "counts", sweep.Counts(), "cost", cmp.Or(event.Sum(sweep.Costs), "-")).In(r.lang)}
		for i, row := range results.Rows[:min(len(results.Rows), event.BestRows)] {
			if row.Best != nil && row.State != "diverged" {
				lines = append(lines, msg.Plain(fmt.Sprintf("%d. %s  %s %v", i+1, row.Label(), row.Metric, *row.Best)))
			}
		}
		return notifier.Message{Text: strings.Join(lines, "\n"), Buttons: r.buttons(sweep.ID, sweep.ExitCode == nil, sweep.CanRetry, chat.PlotButton)}, nil
	}
	run, err := records.History(ref)
	if err != nil {
		return notifier.Message{}, err
	}
	lines := []string{fmt.Sprintf("%s: %s · %s", run.Name, run.StateText(r.lang), run.CostText())}
	if run.Billing {
		lines[0] += fmt.Sprintf(" · %d × %s", run.GPUs, run.GPU)
	}
	if run.Waiting != nil {
		lines = append(lines, run.Waiting.Text(r.lang))
	}
	if run.Progress != nil {
		lines = append(lines, run.Progress.Text(r.lang))
	}
	buttons := []chat.Button{chat.LogsButton, chat.PlotButton}
	if run.CanExtendTime {
		buttons = append(buttons, chat.OneHourButton)
	}
	return notifier.Message{Text: msg.Plain(strings.Join(lines, "\n")), Buttons: r.buttons(run.ID, run.Closed.IsZero(), run.CanRetry, buttons...)}, nil
}

func (r request) buttons(id string, open, canRetry bool, others ...chat.Button) []notifier.Button {
	if open {
		others = append(others, chat.StopButton)
	}
	if canRetry {
		others = append(others, chat.RetryButton)
	}
	return chat.Buttons(id, r.lang, others...)
}

func (r request) logs() (notifier.Message, error) {
	const lines = 20
	records := r.Runs().Records()
	sweep, _, err := records.Sweep(r.name())
	if sweep.ID != "" || err != nil {
		return r.say(msg.LogsOfTrials.With("name", sweep.Sweep)), err
	}
	text, _, err := records.LastLines(r.name(), lines)
	if text == "" {
		return r.say(msg.PageNoLog.With()), err
	}
	return r.say(msg.LogTail.With("tail", r.WithoutSecrets(r.name(), text))), err
}

func (r request) plot() (notifier.Message, error) {
	curves, err := r.Runs().Records().Curves(r.name())
	if err != nil {
		return notifier.Message{}, err
	}
	charts, err := curves.Charts(r.args[min(len(r.args), 1):]...)
	if err != nil {
		return notifier.Message{}, err
	}
	var names []string
	for _, chart := range charts {
		names = append(names, chart.Metric)
	}
	picture, err := plot.PNG(charts)
	return notifier.Message{Text: msg.Plain(msg.Format(names)), Picture: picture}, err
}
