package cli

import (
	"context"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/gpu-snipe/snipe/internal/chat"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// channelResult is a channel in `snipe notify test --json`.
type channelResult struct {
	Channel   string `json:"channel"`
	Kind      string `json:"kind"`
	Delivered bool   `json:"delivered"`
	Error     string `json:"error,omitempty"`
}

func (a *app) notifyCommand() *cobra.Command {
	var refs []string
	test := &cobra.Command{
		Use: "test [NAME-or-URL...]", Short: "Send a test message, by default to every configured channel",
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.testChannels(cmd.Context(), append(refs, args...))
		},
	}
	test.Flags().StringArrayVar(&refs, "notify", nil, "a channel's `name or URL`, as for a run")
	return parent("notify", "Work with chat channels", test)
}

func (a *app) testChannels(ctx context.Context, refs []string) error {
	cfg, err := a.loadConfig("")
	if err != nil {
		return err
	}
	channels, err := cfg.Channels(refs)
	if err != nil {
		return err
	} else if len(channels) == 0 {
		return msg.NoChannels.With("file", cfg.Path)
	}

	results := make([]channelResult, len(channels))
	var sending sync.WaitGroup
	for i, channel := range channels {
		sending.Go(func() {
			kind, err := chat.SendTest(ctx, channel.Config, time.Now(), a.printer.Lang)
			if results[i] = (channelResult{Channel: channel.Name, Kind: kind, Delivered: err == nil}); err != nil {
				results[i].Error = err.Error()
			}
		})
	}
	sending.Wait()

	var rows [][]any
	for _, result := range results {
		outcome := msg.Delivered.With().In(a.printer.Lang)
		if !result.Delivered {
			outcome, a.status = result.Error, msg.StatusFailed
		}
		rows = append(rows, []any{result.Channel, result.Kind, outcome})
	}
	return a.listing(results, msg.ChannelsHeader.With(), rows, nil)
}
