package cli

import (
	"context"
	"fmt"

	"github.com/skip2/go-qrcode"

	"github.com/gpu-snipe/snipe/internal/state/config"

	"github.com/spf13/cobra"

	"github.com/gpu-snipe/snipe/internal/msg"
)

func (c setupCommands) notifyCommand() *cobra.Command {
	var refs []string
	test := &cobra.Command{
		Use: "test [NAME-or-URL...]", Short: "Send a test message, by default to every configured channel",
		RunE: func(cmd *cobra.Command, args []string) error {
			return c.testChannels(cmd.Context(), append(refs, args...))
		},
	}
	test.Flags().StringArrayVar(&refs, "notify", nil, "a channel's `name or URL`, as for a run")
	return parent("notify", "Work with chat channels", test, c.feishuCommand())
}

func (c setupCommands) feishuCommand() *cobra.Command {
	var forget bool
	var server string
	cmd := &cobra.Command{
		Use: "feishu", Short: "Make a Feishu bot that takes your commands, by scanning a code", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var err error
			done := msg.BotForgotten.With()
			if forget {
				err = c.app().ForgetFeishuBot()
			} else {
				done, err = msg.BotMade.With("channel", config.ScannedBot), c.app().MakeFeishuBot(cmd.Context(), server, c.showCode)
			}
			if err == nil {
				c.printer.Say(done)
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&forget, "forget", false, "remove the bot's credentials from this computer")
	cmd.Flags().StringVar(&server, "server", "", "the `address` of a stand-in for Feishu")
	_ = cmd.Flags().MarkHidden("server") // cannot fail: the flag exists
	return cmd
}

func (c setupCommands) showCode(address string) {
	if code, err := qrcode.New(address, qrcode.Low); err == nil { // an address that is too long can still be opened
		fmt.Fprint(c.printer.Err, code.ToSmallString(false))
	}
	c.printer.Say(msg.ScanToMakeBot.With("url", address))
}

func (c setupCommands) testChannels(ctx context.Context, refs []string) error {
	results, err := c.app().TestChannels(ctx, refs)
	if err != nil {
		return err
	}
	var rows [][]any
	for _, result := range results {
		outcome := msg.Delivered.With().In(c.printer.Lang)
		if !result.Delivered {
			outcome, c.status = result.Error, msg.StatusFailed
		}
		rows = append(rows, []any{result.Channel, result.Kind, outcome})
	}
	return c.listing(results, msg.ChannelsHeader.With(), rows, nil)
}
