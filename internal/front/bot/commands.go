package bot

import (
	"context"
	"slices"

	"github.com/gpu-snipe/snipe/internal/app"
	"github.com/gpu-snipe/snipe/internal/app/control"
	"github.com/gpu-snipe/snipe/internal/chat"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/notifier"
)

// request is one command of an allowed sender's.
type request struct {
	control.Remote
	command
	person string
	// pressed is set for a button, which may be old or hit by mistake, and so only ever leads to a question.
	pressed bool
	lang    msg.Lang
}

func (r request) say(m *msg.Message) notifier.Message { return notifier.Message{Text: m.In(r.lang)} }

func (r request) carryOut(ctx context.Context) (notifier.Message, error) {
	switch r.verb {
	case "status":
		return r.status()
	case "logs":
		return r.logs()
	case "plot":
		return r.plot()
	case "stop":
		return r.stop(ctx)
	case "down":
		return r.down(ctx)
	case "run", "up", "retry", "extend":
		return r.spend(ctx)
	case "yes", "no":
		return r.confirm(ctx)
	}
	return r.say(msg.ChatHelp.With()), nil
}

func (r request) spend(ctx context.Context) (_ notifier.Message, err error) {
	var action control.Action
	switch {
	case r.verb == "run" && r.name() == "":
		return r.choose(msg.ChatWhichJob.With(), msg.NoSavedJobs.With(), r.SavedJobs()), nil
	case r.verb == "up" && r.name() == "":
		return r.choose(msg.ChatWhichMachine.With(), msg.NoNamedMachines.With(), r.Runs().MachineNames()), nil
	case r.verb == "run":
		action, err = r.RunSaved(r.name())
	case r.verb == "up":
		action.Up = r.name()
	case r.verb == "retry":
		action, err = r.Retry(ctx, r.name())
	default:
		action, err = r.extend()
	}
	if err != nil {
		return notifier.Message{}, err
	}
	proposal, err := r.Propose(ctx, r.person, action)
	return r.question(proposal.In(r.lang), proposal.Key), err
}

func (r request) extend() (control.Action, error) {
	run, more, err := r.extension()
	if err != nil {
		return control.Action{}, err
	}
	return r.Extend(run, more)
}

// choose offers the same command for each of those names.
func (r request) choose(question, none *msg.Message, names []string) notifier.Message {
	const longestData, mostButtons = 64, 12
	if len(names) == 0 {
		return r.say(none)
	}
	answer := notifier.Message{Text: question.In(r.lang) + "\n" + msg.Format(names)}
	for _, name := range names[:min(len(names), mostButtons)] {
		if data := r.verb + " " + name; len(data) <= longestData {
			answer.Buttons = append(answer.Buttons, notifier.Button{Label: name, Data: data})
		}
	}
	return answer
}

func (r request) question(text, key string) notifier.Message {
	return notifier.Message{Text: text + "\n" + msg.ChatSayYes.With().In(r.lang), Buttons: []notifier.Button{
		{Label: msg.ButtonYes.With().In(r.lang), Data: "yes " + key}, {Label: msg.ButtonNo.With().In(r.lang), Data: "no " + key},
	}}
}

func (r request) confirm(ctx context.Context) (notifier.Message, error) {
	if r.pressed && r.name() == "" { // each of snipe's own buttons names what it confirms
		return r.say(msg.ChatCancelled.With()), nil
	}
	step, err := r.Confirm(r.person, r.name())
	switch {
	case err != nil:
		return notifier.Message{}, err
	case r.verb == "no":
		return r.say(msg.ChatCancelled.With()), nil
	}
	return r.take(ctx, step)
}

func (r request) take(ctx context.Context, step control.Step) (notifier.Message, error) {
	said, id, err := step(ctx)
	if err != nil {
		return notifier.Message{}, err
	}
	answer := r.say(said)
	if id != "" {
		answer.Buttons = chat.Buttons(id, r.lang, chat.StatusButton, chat.LogsButton, chat.StopButton)
	}
	return answer, nil
}

// stop asks first, unless the sender has typed the run's name.
func (r request) stop(ctx context.Context) (notifier.Message, error) {
	if slices.Contains([]string{"all", "--all", "全部"}, r.name()) {
		return r.ask(msg.ChatAskStopAll.With(), r.ending(msg.ChatAllStopped.With(), func(ctx context.Context, c *control.Control) error {
			return c.Runs().StopAll(ctx, app.StopRequest{})
		})), nil
	}
	id, name, err := r.Runs().Records().Identify(r.name())
	if err != nil {
		return notifier.Message{}, err
	}
	step := r.ending(msg.ChatStopped.With("run", name), func(ctx context.Context, c *control.Control) error { return c.Stop(ctx, id) })
	if r.pressed || len(r.args) != 1 {
		return r.ask(msg.ChatAskStop.With("run", name), step), nil
	}
	return r.take(ctx, step)
}

func (r request) down(ctx context.Context) (notifier.Message, error) {
	if r.name() == "" {
		return r.choose(msg.ChatWhichMachine.With(), msg.NoNamedMachines.With(), r.Runs().MachineNames()), nil
	}
	step := r.ending(msg.ChatStopped.With("run", r.name()), func(ctx context.Context, c *control.Control) error {
		return c.Runs().Down(ctx, app.DownRequest{Names: []string{r.name()}})
	})
	if r.pressed {
		return r.ask(msg.ChatAskDown.With("name", r.name()), step), nil
	}
	return r.take(ctx, step)
}

// ending returns a step that says done once the bill has ended.
func (r request) ending(done *msg.Message, work func(context.Context, *control.Control) error) control.Step {
	return func(ctx context.Context) (*msg.Message, string, error) { return done, "", r.Await(ctx, work) }
}

func (r request) ask(question *msg.Message, step control.Step) notifier.Message {
	return r.question(question.In(r.lang), r.Ask(r.person, step))
}
