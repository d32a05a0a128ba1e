// Package web is the daemon's page, the JSON that it reads, and /metrics.
// It reads [app.Records] and what the daemon already knows, so no view waits for a market or a machine. It acts through [control.Remote].
package web

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/fnv"
	"net/http"
	"strings"
	"time"

	"github.com/gpu-snipe/snipe/internal/app"
	"github.com/gpu-snipe/snipe/internal/app/control"
	"github.com/gpu-snipe/snipe/internal/app/monitor"
	"github.com/gpu-snipe/snipe/internal/app/schedule"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// Options are what the page shows and does. Its functions are called concurrently, and return at once.
type Options struct {
	Runs *app.Service
	// Remote returns the page's control, with the rights that it has now.
	Remote func() control.Remote
	// StateDir is where the page's address and token are kept.
	StateDir string
	// Lang, if Chinese, overrides what the browser prefers.
	Lang      msg.Lang
	Schedules func() []schedule.Status
	Labs      func() []monitor.Lab
	// Simulated has the page say that it is a demo.
	Simulated bool
}

type handlers struct {
	Options
	token     string
	records   *app.Records
	inventory *app.Inventory
}

func (s *handlers) handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", s.page)
	mux.HandleFunc("GET /metrics", s.metrics)
	mux.Handle("GET /api/v1/runs", answer(s, s.runs))
	mux.Handle("GET /api/v1/runs/{run}", answer(s, s.run))
	mux.Handle("GET /api/v1/runs/{run}/log", answer(s, s.log))
	mux.Handle("GET /api/v1/runs/{run}/charts", answer(s, s.charts))
	mux.Handle("GET /api/v1/sweeps", answer(s, s.sweeps))
	mux.Handle("GET /api/v1/sweeps/{sweep}", answer(s, s.sweep))
	mux.Handle("GET /api/v1/machines", answer(s, s.machines))
	mux.Handle("GET /api/v1/history", answer(s, s.history))
	mux.Handle("GET /api/v1/labs", answer(s, s.labs))
	mux.Handle("GET /api/v1/schedules", answer(s, s.schedules))
	mux.Handle("GET /api/v1/spending", answer(s, s.spending))

	mux.Handle("POST /api/v1/runs/{run}/stop", act(s, s.stop))
	mux.Handle("POST /api/v1/sweeps/{sweep}/stop", act(s, s.stopSweep))
	mux.Handle("POST /api/v1/stop", act(s, s.stopAll))
	mux.Handle("POST /api/v1/machines/{name}/down", act(s, s.down))
	mux.Handle("POST /api/v1/schedules/{name}/pause", act(s, s.pausing(true)))
	mux.Handle("POST /api/v1/schedules/{name}/resume", act(s, s.pausing(false)))
	mux.Handle("POST /api/v1/quotes", act(s, s.quote))
	mux.Handle("POST /api/v1/quotes/{key}/confirm", act(s, s.confirm))
	return s.authorize(mux)
}

// lang is the language asked for, or else Chinese if the daemon or the browser prefers it:
// a service seldom has its user's locale.
func (s *handlers) lang(r *http.Request) msg.Lang {
	switch asked := msg.Lang(r.URL.Query().Get("lang")); {
	case asked == msg.English, asked == msg.Chinese:
		return asked
	case s.Lang == msg.Chinese, strings.HasPrefix(r.Header.Get("Accept-Language"), "zh"):
		return msg.Chinese
	}
	return msg.English
}

// answer serves a view as JSON. The page polls, so a view that has not changed is not sent again.
func answer[View any](s *handlers, view func(*http.Request) (View, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		value, err := view(r)
		data, encodeErr := json.Marshal(value)
		if err = errors.Join(err, encodeErr); err != nil {
			s.fail(w, r, err)
			return
		}
		hash := fnv.New64a()
		hash.Write(data)
		tag := fmt.Sprintf(`"%x"`, hash.Sum64())
		w.Header().Set("ETag", tag)
		if r.Header.Get("If-None-Match") == tag {
			w.WriteHeader(http.StatusNotModified)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(data) // the browser may have left
	}
}

// act serves a verb, which may have to wait for a market.
func act[Result any](s *handlers, verb func(*http.Request) (Result, error)) http.HandlerFunc {
	const largestBody, longestWait = 4 << 10, 15 * time.Minute
	return func(w http.ResponseWriter, r *http.Request) {
		deadlines := http.NewResponseController(w)
		// Both fail only on a connection that is gone.
		_, _ = deadlines.SetReadDeadline(time.Now().Add(longestWait)), deadlines.SetWriteDeadline(time.Now().Add(longestWait))
		r.Body = http.MaxBytesReader(w, r.Body, largestBody)
		answer(s, verb)(w, r)
	}
}

func (s *handlers) fail(w http.ResponseWriter, r *http.Request, err error) {
	status := http.StatusInternalServerError
	switch {
	case msg.UnknownRun.Is(err), msg.UnknownMachine.Is(err), msg.UnknownSchedule.Is(err):
		status = http.StatusNotFound
	case msg.RunIsOver.Is(err), msg.NothingToConfirm.Is(err):
		status = http.StatusConflict
	case msg.PageNeedsToken.Is(err):
		status = http.StatusUnauthorized
		w.Header().Set("WWW-Authenticate", "Bearer")
	case msg.PageWrongHost.Is(err), msg.PageWrongOrigin.Is(err):
		status = http.StatusForbidden
	case msg.From(err).Status() == msg.StatusUsage:
		status = http.StatusBadRequest
	}
	http.Error(w, msg.From(err).In(s.lang(r)), status)
}
