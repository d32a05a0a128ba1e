package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/agent/lab"
	"github.com/gpu-snipe/snipe/internal/app/view"
	"github.com/gpu-snipe/snipe/internal/msg"
)

func (a *app) usageCommand() *cobra.Command {
	var on []string
	var days uint16
	cmd := &cobra.Command{
		Use: "usage", Short: "Show GPU-hours on shared servers, by user and day", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			servers, err := a.servers(on)
			if err != nil {
				return err
			}
			answers, errs := make([][]lab.Use, len(servers)), make([]error, len(servers))
			var asking sync.WaitGroup
			for i, s := range servers {
				asking.Go(func() {
					errs[i] = s.Ask(cmd.Context(), func(client agent.Client) (err error) {
						answers[i], err = client.Usage(cmd.Context(), int(days))
						return err
					})
				})
			}
			asking.Wait()
			for i, err := range errs {
				if err != nil {
					a.printer.Say(msg.SiteFailed.With("place", servers[i].Site, "detail", err))
					a.status = msg.StatusFailed
				}
			}

			uses := addUp(slices.Concat(answers...))
			var rows [][]any
			for _, use := range uses {
				rows = append(rows, []any{use.Day, use.User, fmt.Sprintf("%.2f", use.GPUHours)})
			}
			return a.listing(uses, msg.UsageHeader.With(), rows, msg.NoUsage.With())
		},
	}
	cmd.Flags().StringSliceVar(&on, "on", nil, "add up these `accounts` (default: local)")
	cmd.Flags().Uint16Var(&days, "days", 7, "go back `N` days, today included")
	return cmd
}

// addUp merges the hosts' figures.
func addUp(uses []lab.Use) []lab.Use {
	slices.SortFunc(uses, func(a, b lab.Use) int { return cmp.Or(strings.Compare(a.Day, b.Day), strings.Compare(a.User, b.User)) })
	sums := []lab.Use{}
	for _, use := range uses {
		if last := len(sums) - 1; last >= 0 && sums[last].Day == use.Day && sums[last].User == use.User {
			sums[last].GPUHours += use.GPUHours
		} else {
			sums = append(sums, use)
		}
	}
	for i := range sums {
		sums[i].GPUHours = view.RoundHours(sums[i].GPUHours)
	}
	return sums
}
