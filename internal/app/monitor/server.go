package monitor

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/agent/lab"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/gpu"
	"github.com/gpu-snipe/snipe/internal/engine/account"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

const (
	surveyEvery = 2 * time.Minute
	// A server that fails is asked ever less often, down to this: repeated failed logins get an address banned.
	slowestSurvey = 16 * time.Minute
	// surveyTime allows for sending the agent first.
	surveyTime = 10 * time.Minute
	// longestGap is how far apart two polls may be for the time between them to count as idle.
	longestGap     = 5 * time.Minute
	defaultIdleFor = time.Hour
)

// server is one shared machine.
type server struct {
	*Monitor
	account.SharedAccount
	caller agent.Caller
	pause  time.Duration

	// idleSince is zero unless it was idle at the last poll, which was at seen, in that boot.
	idleSince, seen time.Time
	boot            string
}

func (k *Monitor) watchServer(ctx context.Context, shared account.SharedAccount) {
	s := &server{Monitor: k, SharedAccount: shared}
	s.caller.Reach = func(ctx context.Context) (agent.Link, error) { return k.env.Reach(ctx, shared, func(_, _ int64) {}) }
	defer s.caller.HangUp()
	k.repeat(ctx, s.poll)
}

// poll surveys the server, which records a sample of its use there.
func (s *server) poll(parent context.Context) time.Duration {
	ctx, cancel := context.WithTimeout(parent, surveyTime)
	defer cancel()
	var survey lab.Survey
	var rest protocol.Rest
	err := s.caller.Ask(ctx, func(client agent.Client) (err error) {
		if survey, err = client.Survey(ctx, gpu.Idleness{}); err == nil && s.Config.WhenIdle != "" && survey.Unused() {
			rest, err = client.Rest(ctx, longestGap)
		}
		return err
	})
	latest := Lab{Account: s.Account, Host: s.Host, At: s.env.Now(), Survey: survey}
	s.pause = min(max(2*s.pause, surveyEvery), slowestSurvey)
	if err != nil {
		latest.Survey, latest.Error = lab.Survey{}, msg.SharedFailed.With("place", s.SharedAccount, "detail", err)
	} else {
		s.pause = surveyEvery
	}
	if s.publish(parent, latest) {
		s.tellOfHolders(latest.IdleHolders)
		s.followIdleness(ctx, rest)
	}
	return s.pause
}

// publish drops an answer that comes after the watch has ended, so that a server that is no longer configured stays forgotten.
func (s *server) publish(ctx context.Context, latest Lab) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if ctx.Err() == nil {
		s.labs[place{s.Account, s.Host}] = latest
	}
	return ctx.Err() == nil
}

// tellOfHolders names each user once for each spell, with all the cards that are new in it.
func (s *server) tellOfHolders(holders []lab.IdleHolder) {
	fresh := map[string][]lab.IdleHolder{}
	for _, h := range holders {
		outgrown := s.env.Now().Sub(h.Since) > lab.LookBack-day && s.announcer.isMarked(s.holderKey(h))
		if !outgrown && !s.announcer.isMarked(s.spellKey(h)) {
			fresh[h.User] = append(fresh[h.User], h)
		}
	}
	for _, user := range slices.Sorted(maps.Keys(fresh)) {
		var cards, keys []string
		memory, shortest := 0, anyTime
		for _, h := range fresh[user] {
			cards, keys = append(cards, strconv.Itoa(h.Index)), append(keys, s.holderKey(h), s.spellKey(h))
			memory, shortest = memory+h.MemoryMiB, min(shortest, max(s.env.Now().Sub(h.Since), time.Minute))
		}
		s.announcer.once(s.String(), msg.IdleHolder.With("user", user, "memory", memory, "index", cards, "duration", shortest), keys...)
	}
}

// holderKey names the mark of any spell of that user on that card, and spellKey the mark of this one.
func (s *server) holderKey(h lab.IdleHolder) string {
	return key("holder", s.Account, s.Host, h.User, h.Index)
}

func (s *server) spellKey(h lab.IdleHolder) string {
	return key("spell", s.Account, s.Host, h.User, h.Index, h.Since.Unix())
}

// followIdleness runs when_idle once in each idle spell. Whatever is not known to be idle ends a spell: a poll that
// fails, a gap between polls, another boot. So a machine that has slept gets the whole of idle_for again.
func (s *server) followIdleness(ctx context.Context, rest protocol.Rest) {
	now, done := s.env.Now(), key("idle", s.Account, s.Host)
	first := s.seen.IsZero()
	unbroken := !s.idleSince.IsZero() && rest.Boot == s.boot && !now.Before(s.seen) && now.Sub(s.seen) <= longestGap
	s.seen, s.boot = now, rest.Boot
	switch {
	case !rest.Resting || s.needed():
		s.idleSince = time.Time{}
		s.announcer.unmark(done)
		return
	case !unbroken:
		// The mark is renewed at each poll, so that only a daemon that restarts at once counts this as the same idle spell.
		s.idleSince = now
		if !first || !s.announcer.markedWithin(done, longestGap) {
			s.announcer.unmark(done)
		}
	}
	if idle := now.Sub(s.idleSince); s.announcer.isMarked(done) {
		s.announcer.mark(done)
	} else if idle >= cmp.Or(time.Duration(s.Config.IdleFor), defaultIdleFor) {
		s.announcer.mark(done)
		s.announcer.say(s.String(), &event.Notice{Message: msg.RunningWhenIdle.With("duration", idle)})
		s.runWhenIdle(ctx)
	}
}

// needed reports whether an open run may want the server. Every run needs the computer that drives it.
func (s *server) needed() bool {
	open, err := s.env.Ledger.Recent(0)
	return err != nil || slices.ContainsFunc(open, func(state model.State) bool {
		elsewhere := state.Live() != nil && (state.Live().Account != s.Account || state.Live().Host != s.Host)
		return s.Host == "" || slices.Contains(state.Pool.SharedAccounts, s.Account) && !elsewhere
	})
}

func (s *server) runWhenIdle(ctx context.Context) {
	var out provider.Output
	// A command that puts the machine to sleep takes the connection with it, so no answer is no failure.
	err := s.caller.Ask(ctx, func(client agent.Client) (err error) {
		out, err = client.Exec(ctx, protocol.Line{Text: s.Config.WhenIdle, Login: s.Host != ""})
		return err
	})
	if err == nil && out.Status != 0 {
		detail := ansi.Truncate(strings.TrimSpace(msg.Plain(out.Stderr)), 300, "…")
		s.announcer.say(s.String(), &event.Warning{Message: msg.WhenIdleFailed.With("status", out.Status, "detail", detail)})
	}
}
