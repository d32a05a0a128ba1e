package app

import (
	"context"
	"sync"
	"time"

	"github.com/gpu-snipe/snipe/internal/app/doctor"
	"github.com/gpu-snipe/snipe/internal/app/validate"
	"github.com/gpu-snipe/snipe/internal/chat"
	"github.com/gpu-snipe/snipe/internal/engine/account"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// Validate finds the mistakes in the configuration and in those job files. It makes no request.
func (a *App) Validate(jobFiles []string) ([]validate.Finding, error) {
	cfg, err := a.Config()
	if err != nil {
		return []validate.Finding{validate.Judge("file", "", err)}, nil
	}
	env, err := a.Env()
	if err != nil {
		return nil, err
	}
	subject := validate.Subject{Config: cfg, Drivers: a.options.Drivers, Open: func(name string) (*account.Account, error) {
		return env.OpenAccount(cfg, name, a.options.Say)
	}}
	findings := subject.All()
	for _, path := range jobFiles {
		findings = append(findings, subject.JobFile(path))
	}
	return findings, nil
}

// DoctorRequest says how to try what is configured.
type DoctorRequest struct {
	// Send also sends each channel a test message.
	Send bool
	// Begun is called before the slow part, unless there is nothing that can be tried.
	Begun func()
}

// Doctor tries the accounts, channels, stores and hosts, and this computer. It spends nothing.
func (a *App) Doctor(ctx context.Context, request DoctorRequest) []validate.Finding {
	cfg, err := a.Config()
	if err != nil {
		return []validate.Finding{validate.Judge("file", "", err)}
	}
	env, err := a.Env()
	if err != nil {
		return []validate.Finding{validate.Judge("state", "", err)}
	}
	request.Begun()
	return doctor.Examine(ctx, doctor.Options{Env: *env, Config: cfg, Send: request.Send})
}

// ChannelResult is how a test message fared. Its JSON is that of `snipe notify test --json`.
type ChannelResult struct {
	Channel   string `json:"channel"`
	Kind      string `json:"kind"`
	Delivered bool   `json:"delivered"`
	Error     string `json:"error,omitempty"`
}

// TestChannels sends a test message to channels, given by name or URL. Without any, it goes to all that are configured.
func (a *App) TestChannels(ctx context.Context, refs []string) ([]ChannelResult, error) {
	cfg, err := a.Config()
	if err != nil {
		return nil, err
	}
	channels, err := cfg.Channels(refs)
	if err != nil {
		return nil, err
	}
	if len(channels) == 0 {
		return nil, msg.NoChannels.With("file", cfg.Path)
	}
	results := make([]ChannelResult, len(channels))
	var sending sync.WaitGroup
	for i, channel := range channels {
		sending.Go(func() {
			kind, err := chat.SendTest(ctx, channel.Config, time.Now(), a.options.Lang)
			results[i] = ChannelResult{Channel: channel.Name, Kind: kind, Delivered: err == nil}
			if err != nil {
				results[i].Error = err.Error()
			}
		})
	}
	sending.Wait()
	return results, nil
}
