package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/gpu-snipe/snipe/internal/app/view"
	"github.com/gpu-snipe/snipe/internal/engine"
	"github.com/gpu-snipe/snipe/internal/engine/pool"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// runStatus is a run in `snipe status --json`.
type runStatus struct {
	view.Status
	// Attached is set while a snipe process drives the run.
	Attached  bool            `json:"attached"`
	Leftovers []pool.Leftover `json:"leftovers,omitempty"`
	// Reminder is set if its machine bills until the user does something.
	Reminder *msg.Message  `json:"reminder,omitempty"`
	Events   []event.Event `json:"events,omitempty"`
}

func statusOf(s pool.Sighting, now time.Time) runStatus {
	return runStatus{Status: view.StatusOf(s.State, now), Attached: s.Driven, Reminder: s.NeedsAHand()}
}

func (s runStatus) row(lang msg.Lang, now time.Time) []any {
	state, gpu, checkpoint := s.StateText(lang), "-", "-"
	if !s.Attached && (s.Reminder != nil || slices.Contains([]string{"hunting", "ordering", "starting", "off"}, s.State)) {
		state = msg.StateOrphaned.With("state", state).In(lang)
	}
	if s.GPUs > 0 {
		gpu = fmt.Sprintf("%d × %s", s.GPUs, s.GPU)
	}
	if !s.LastCheckpoint.IsZero() {
		checkpoint = msg.Ago.With("duration", max(now.Sub(s.LastCheckpoint), time.Second)).In(lang)
	}
	return []any{s.ID, s.Name, state, s.Created.Local().Format("01-02 15:04"), gpu, cmp.Or(s.Instance, "-"), s.CostText(), checkpoint}
}

func (a *app) statusCommand() *cobra.Command {
	var last int
	cmd := &cobra.Command{
		Use: "status [RUN]", Short: "List runs, or show one with its history", Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			a.readingWillDo = true
			env, err := a.env()
			if err != nil {
				return err
			}
			if len(args) == 1 {
				return a.showRun(cmd.Context(), env, args[0])
			}
			return a.listRuns(cmd.Context(), env, last)
		},
	}
	cmd.Flags().IntVarP(&last, "last", "n", 10, "list this many of the latest runs, besides all that are open")
	return cmd
}

func (a *app) sight(ctx context.Context, env *engine.Env, state *model.State) pool.Sighting {
	sighting := pool.Refresh(ctx, env, state)
	if sighting.Stale != nil {
		a.printer.Say(msg.NotFresh.With("run", state.Name, "detail", sighting.Stale))
	}
	return sighting
}

// listRuns also lists older runs that have left something behind.
func (a *app) listRuns(ctx context.Context, env *engine.Env, last int) error {
	const checkedForLeftovers = 500
	states, err := env.Ledger.Recent(max(last, checkedForLeftovers))
	if err != nil {
		return err
	}
	all := make([]runStatus, len(states))
	wasOpen := make([]bool, len(states))
	for i := range states {
		sighting := a.sight(ctx, env, &states[i])
		wasOpen[i], states[i], all[i] = states[i].Closed.IsZero(), *sighting.State, statusOf(sighting, env.Now())
	}
	leftovers := a.leftovers(ctx, env, states)
	statuses, rows := []runStatus{}, [][]any{}
	for i, status := range all {
		status.Leftovers = slices.DeleteFunc(slices.Clone(leftovers), func(l pool.Leftover) bool { return l.Run != status.ID })
		if i < last || wasOpen[i] || len(status.Leftovers) > 0 {
			statuses, rows = append(statuses, status), append(rows, status.row(env.Lang, env.Now()))
		}
	}
	defer a.remind(statuses...)
	return a.listing(statuses, msg.RunsHeader.With(), rows, msg.NoRuns.With())
}

func (a *app) leftovers(ctx context.Context, env *engine.Env, states []model.State) []pool.Leftover {
	aside := *env // standard output is the listing's
	aside.Show = a.sayAside
	return pool.Leftovers(ctx, &aside, states, a.printer.Say)
}

// remind says what those runs still need.
func (a *app) remind(statuses ...runStatus) {
	var notes []*msg.Message
	for _, status := range statuses {
		if status.Reminder != nil {
			notes = append(notes, status.Reminder)
		}
		for _, left := range status.Leftovers {
			notes = append(notes, left.Notes...)
		}
	}
	if a.printer.JSON || len(notes) == 0 {
		return
	}
	fmt.Fprintln(a.printer.Out)
	for _, note := range notes {
		a.printer.Answer(note)
	}
}

func (a *app) showRun(ctx context.Context, env *engine.Env, ref string) error {
	state, err := env.Ledger.Find(ref)
	if err != nil {
		return err
	}
	sighting := a.sight(ctx, env, state)
	status := statusOf(sighting, env.Now())
	status.Leftovers = a.leftovers(ctx, env, []model.State{*sighting.State})
	if status.Events, err = env.Ledger.Events(state.ID); err != nil {
		return err
	}
	if a.printer.JSON {
		return a.printer.Value(status)
	}
	a.printer.Table(msg.RunsHeader.With(), [][]any{status.row(env.Lang, env.Now())})
	fmt.Fprintln(a.printer.Out)
	a.printer.History(status.Events)
	a.remind(status)
	return nil
}
