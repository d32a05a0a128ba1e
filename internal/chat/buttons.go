package chat

import (
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/notifier"
)

// A button's data is a command as it could be typed. None does anything without a further question, because a button may be pressed days later, or by mistake.

// ListeningKinds are the kinds of channel from which the daemon can take commands.
var ListeningKinds = []string{"feishu_app", "telegram"}

// Button is a command about one run.
type Button struct {
	label     *msg.Template
	verb, arg string
}

// The buttons.
var (
	StatusButton  = Button{msg.ButtonStatus, "status", ""}
	LogsButton    = Button{msg.ButtonLogs, "logs", ""}
	PlotButton    = Button{msg.ButtonPlot, "plot", ""}
	StopButton    = Button{msg.ButtonStop, "stop", ""}
	RetryButton   = Button{msg.ButtonRetry, "retry", ""}
	OneHourButton = Button{msg.ButtonOneHour, "extend", " 1h"}
)

// Buttons returns those buttons for a run.
func Buttons(run string, lang msg.Lang, buttons ...Button) (all []notifier.Button) {
	for _, b := range buttons {
		all = append(all, notifier.Button{Label: b.label.With().In(lang), Data: b.verb + " " + run + b.arg})
	}
	return all
}

func buttonsFor(e event.Event, lang msg.Lang) []notifier.Button {
	if e.Run == "" {
		return nil
	}
	switch body := e.Body.(type) {
	case *event.Finished:
		if body.Succeeded() {
			return Buttons(e.Run, lang, LogsButton, PlotButton)
		}
		return Buttons(e.Run, lang, LogsButton, RetryButton)
	case *event.GaveUp:
		return Buttons(e.Run, lang, RetryButton)
	case *event.Warning:
		if among([]*msg.Template{msg.LimitNear, msg.MachineLimitNear, msg.IdleWarning}, body.Message) {
			return Buttons(e.Run, lang, OneHourButton, StatusButton, StopButton)
		}
	}
	return Buttons(e.Run, lang, StatusButton, LogsButton, StopButton)
}
