package control

import (
	"context"
	"crypto/rand"
	"maps"
	"sync"
	"time"

	"github.com/gpu-snipe/snipe/internal/app"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// Remote is a [Control] for a person at the page or in a chat, inside a process that lasts. Whatever spends is confirmed first.
type Remote struct {
	*Control
	// Launch calls work in the background, with a service that is told to leave when the process ends.
	Launch    func(work func(context.Context, *app.Service))
	Proposals *Proposals
}

// Proposal is an action that waits for a yes.
type Proposal struct {
	Quote
	// Key confirms it, once.
	Key string
}

// Propose quotes an action, and keeps it for that person to confirm.
func (r Remote) Propose(ctx context.Context, person string, action Action) (Proposal, error) {
	quote, err := r.Quote(ctx, action)
	if err != nil {
		return Proposal{}, err
	}
	perform := func(ctx context.Context) (*msg.Message, string, error) {
		result := r.perform(ctx, action)
		return result.Message, result.ID, result.Err()
	}
	return Proposal{quote, r.Ask(person, perform)}, nil
}

// Ask keeps any step for that person to confirm, and returns its key.
func (r Remote) Ask(person string, step Step) string {
	return r.Proposals.add(r.caller.Name+"/"+person, step, r.env.Now())
}

// Confirm takes the step that has that key, or the person's latest if the key is empty.
func (r Remote) Confirm(person, key string) (Step, error) {
	return r.Proposals.take(r.caller.Name+"/"+person, key, r.env.Now())
}

func (r Remote) perform(ctx context.Context, action Action) Result {
	settled := make(chan Result, 1)
	r.Launch(func(ctx context.Context, runs *app.Service) {
		r.Through(runs).Perform(ctx, action, func(result Result) { settled <- result })
	})
	select {
	case result := <-settled:
		return result
	case <-ctx.Done():
		return Result{Refused: true, Message: msg.Interrupted.With()}
	}
}

// Await does work in the background, where it outlasts the caller, and waits for it as long as the context allows.
func (r Remote) Await(ctx context.Context, work func(context.Context, *Control) error) error {
	done := make(chan error, 1)
	r.Launch(func(ctx context.Context, runs *app.Service) { done <- work(ctx, r.Through(runs)) })
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Step is what a yes sets off. It returns what to tell the person, and the run or the sweep that it is about, if any.
type Step func(context.Context) (answer *msg.Message, id string, err error)

// proposalsLast is how long a price may be relied on.
const proposalsLast = 5 * time.Minute

// Proposals are the steps that wait for a yes. The zero value is ready for use.
type Proposals struct {
	mu      sync.Mutex
	waiting map[string]proposal
}

type proposal struct {
	key  string
	step Step
	made time.Time
}

// add replaces the person's earlier proposal, so that a bare yes can only mean the last question.
func (p *Proposals) add(person string, step Step, now time.Time) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.waiting == nil {
		p.waiting = map[string]proposal{}
	}
	maps.DeleteFunc(p.waiting, func(_ string, old proposal) bool { return now.Sub(old.made).Abs() > proposalsLast })
	p.waiting[person] = proposal{rand.Text(), step, now}
	return p.waiting[person].key
}

func (p *Proposals) take(person, key string, now time.Time) (Step, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	found, waits := p.waiting[person]
	if !waits || key != "" && key != found.key || now.Sub(found.made).Abs() > proposalsLast {
		return nil, msg.NothingToConfirm.With("duration", proposalsLast)
	}
	delete(p.waiting, person)
	return found.step, nil
}
