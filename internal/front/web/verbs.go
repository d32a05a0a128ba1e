package web

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/app"
	"github.com/gpu-snipe/snipe/internal/app/control"
	"github.com/gpu-snipe/snipe/internal/app/schedule"
	"github.com/gpu-snipe/snipe/internal/base/suggest"
	"github.com/gpu-snipe/snipe/internal/base/units"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// visitor stands for whoever has the token: the page cannot tell people apart.
const visitor = "visitor"

// stop returns at once, except for a trial, which only its sweep can end.
func (s *handlers) stop(r *http.Request) (runView, error) {
	run, err := s.records.Run(r.PathValue("run"))
	switch {
	case err != nil:
	case run.IsTrial && run.Closed.IsZero():
		_, err = s.await(r, func(ctx context.Context, c *control.Control) error { return c.Stop(ctx, run.ID) })
	default:
		run, err = s.Runs.RequestStop(run.ID)
	}
	if err != nil {
		return runView{}, err
	}
	return viewOf(run, s.lang(r)), nil
}

func (s *handlers) stopSweep(r *http.Request) (struct{}, error) {
	return s.await(r, func(ctx context.Context, c *control.Control) error { return c.Stop(ctx, r.PathValue("sweep")) })
}

func (s *handlers) stopAll(r *http.Request) (struct{}, error) {
	return s.await(r, func(ctx context.Context, c *control.Control) error { return c.Runs().StopAll(ctx, app.StopRequest{}) })
}

func (s *handlers) down(r *http.Request) (struct{}, error) {
	return s.await(r, func(ctx context.Context, c *control.Control) error {
		return c.Runs().Down(ctx, app.DownRequest{Names: []string{r.PathValue("name")}})
	})
}

// await waits for work that goes on even if the browser leaves.
func (s *handlers) await(r *http.Request, work func(context.Context, *control.Control) error) (struct{}, error) {
	defer s.inventory.Expire()
	return struct{}{}, s.Remote().Await(r.Context(), work)
}

func (s *handlers) pausing(paused bool) func(*http.Request) (schedule.Status, error) {
	return func(r *http.Request) (schedule.Status, error) {
		return s.Runs.Schedules().Pause(r.PathValue("name"), paused)
	}
}

// wish is what the visitor wants a price for. Time and Budget are as typed, and only for extend.
type wish struct {
	Verb   string `json:"verb"`
	Name   string `json:"name"`
	Time   string `json:"time"`
	Budget string `json:"budget"`
}

func (w wish) action(ctx context.Context, remote control.Remote) (control.Action, error) {
	if w.Name == "" { // an empty name would mean the latest run
		return control.Action{}, msg.FlagNeeds.With("flag", "verb", "need", "name")
	}
	switch w.Verb {
	case "run":
		return remote.RunSaved(w.Name)
	case "schedule":
		return remote.RunSchedule(w.Name)
	case "retry":
		return remote.Retry(ctx, w.Name)
	case "up":
		return control.Action{Up: w.Name}, nil
	case "extend":
		more, err := w.extension()
		if err != nil {
			return control.Action{}, err
		}
		return remote.Extend(w.Name, more)
	}
	return control.Action{}, msg.BadArgument.With("name", "verb", "detail", suggest.OneOf(w.Verb, strings.Fields("run schedule retry up extend")))
}

func (w wish) extension() (more job.Extension, err error) {
	if typed := strings.TrimSpace(w.Time); typed != "" {
		more.Time, err = units.Duration(typed)
	}
	if typed := strings.TrimSpace(w.Budget); typed != "" && err == nil {
		more.Budget, err = bidding.ParseMoney(typed)
	}
	if err != nil || more == (job.Extension{}) {
		return more, msg.SayHowMuch.With()
	}
	return more, nil
}

type quoteView struct {
	Text string `json:"text"`
	// Key confirms it, once.
	Key string `json:"key"`
}

func (s *handlers) quote(r *http.Request) (quoteView, error) {
	var w wish
	if err := json.NewDecoder(r.Body).Decode(&w); err != nil {
		return quoteView{}, msg.BadArgument.With("name", "JSON", "detail", err)
	}
	remote := s.Remote()
	action, err := w.action(r.Context(), remote)
	if err != nil {
		return quoteView{}, err
	}
	proposal, err := remote.Propose(r.Context(), visitor, action)
	return quoteView{proposal.In(s.lang(r)), proposal.Key}, err
}

type resultView struct {
	Text string `json:"text"`
	// ID is that of the run or the sweep, if there is one.
	ID      string `json:"id,omitempty"`
	IsSweep bool   `json:"is_sweep,omitempty"`
}

func (s *handlers) confirm(r *http.Request) (resultView, error) {
	step, err := s.Remote().Confirm(visitor, r.PathValue("key"))
	if err != nil {
		return resultView{}, err
	}
	defer s.inventory.Expire()
	said, id, err := step(r.Context())
	if err != nil {
		return resultView{}, err
	}
	result := resultView{Text: said.In(s.lang(r)), ID: id}
	if id != "" {
		sweep, _, _ := s.records.Sweep(id) // only the link depends on it
		result.IsSweep = sweep.ID != ""
	}
	return result, nil
}
