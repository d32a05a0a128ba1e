package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/gpu-snipe/snipe/internal/app"
	"github.com/gpu-snipe/snipe/internal/msg"
)

func (c marketCommands) instancesCommand() *cobra.Command {
	var on []string
	var forget string
	cmd := &cobra.Command{
		Use: "instances", Short: "Show my instances, their hosts' idle cards, and the balance", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if forget == "" {
				return c.listInstances(cmd.Context(), on)
			}
			partial, err := c.app().Markets().ForgetHostKey(cmd.Context(), on, forget)
			c.failIf(partial)
			return err
		},
	}
	cmd.Flags().StringSliceVar(&on, "on", nil, "only these `accounts`")
	cmd.Flags().StringVar(&forget, "forget-key", "", "forget the SSH host key of this `instance`, after changing its image")
	return cmd
}

func (c marketCommands) listInstances(ctx context.Context, on []string) error {
	held, err := c.app().Markets().Instances(ctx, app.InstancesRequest{On: on, Balances: !c.printer.JSON})
	if err != nil {
		return err
	}
	c.failIf(held.Partial)
	for _, balance := range held.Balances {
		c.printer.Answer(msg.Balance.With("account", balance.Account, "balance", balance.Amount))
	}
	var rows [][]any
	for _, i := range held.Instances {
		status := i.Status
		if i.WithoutGPU {
			status = msg.StatusWithoutGPU.With("status", status).In(c.printer.Lang)
		}
		idle := fmt.Sprint(i.HostIdle)
		if i.HostIdle < 0 {
			idle = "?"
		}
		rows = append(rows, []any{i.Account, i.ID, cmp.Or(i.Name, "-"), status, fmt.Sprintf("%d × %s", i.GPUs, i.GPU), idle, i.Written(), i.Region})
	}
	return c.listing(held.Instances, msg.InstancesHeader.With(), rows, msg.NoInstances.With())
}
