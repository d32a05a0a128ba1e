package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/spf13/cobra"

	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/agent/lab"
	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/base/gpu"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// hostReport is a host in `snipe gpus --json`.
type hostReport struct {
	Account string `json:"account"`
	Host    string `json:"host"`
	lab.Survey
	Error *msg.Message `json:"error,omitempty"`
}

func (s *server) report(ctx context.Context, idleness gpu.Idleness) hostReport {
	report := hostReport{Account: s.Account, Host: s.Host}
	err := s.Ask(ctx, func(client agent.Client) (err error) {
		report.Survey, err = client.Survey(ctx, idleness)
		return err
	})
	if err != nil {
		report.Error = msg.SiteFailed.With("place", s.Site, "detail", err)
	}
	return report
}

func (a *app) gpusCommand() *cobra.Command {
	draft := job.NewDraft()
	var watch bool
	cmd := &cobra.Command{
		Use: "gpus", Short: "Show who has which card on shared servers, and the queue", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			servers, err := a.servers(draft.On)
			if err != nil {
				return err
			}
			if watch {
				return a.watchCards(cmd.Context(), servers, draft.Idleness)
			}
			return a.showCards(cmd.Context(), servers, draft.Idleness)
		},
	}
	cmd.Flags().StringSliceVar(&draft.On, "on", nil, "these `accounts` (default: local)")
	cmd.Flags().BoolVarP(&watch, "watch", "w", false, "refresh every two seconds")
	bindSettings(cmd, draft, idlenessSettings...)
	cmd.AddCommand(a.pickCommand())
	return cmd
}

// showCards prints the hosts in order for as long as they answer promptly, and the slow ones as they come.
func (a *app) showCards(ctx context.Context, servers []*server, idleness gpu.Idleness) error {
	const prompt = time.Second
	reports, done := make([]hostReport, len(servers)), make([]chan struct{}, len(servers))
	slow, cancel := context.WithTimeout(ctx, prompt)
	defer cancel()
	for i, s := range servers {
		done[i] = make(chan struct{})
		go func() {
			defer close(done[i])
			reports[i] = s.report(ctx, idleness)
		}()
	}
	var printing sync.Mutex
	var stragglers sync.WaitGroup
	for i := range servers {
		show := func() {
			<-done[i]
			printing.Lock()
			defer printing.Unlock()
			if reports[i].Error != nil {
				a.status = msg.StatusFailed
			}
			if !a.printer.JSON {
				a.printReport(reports[i], len(servers) > 1)
			}
		}
		select {
		case <-done[i]:
			show()
		case <-slow.Done():
			stragglers.Go(show)
		}
	}
	if stragglers.Wait(); a.printer.JSON {
		return a.printer.Value(reports)
	}
	return nil
}

// watchCards redraws the latest answers. Each host is asked at its own pace.
func (a *app) watchCards(ctx context.Context, servers []*server, idleness gpu.Idleness) error {
	const every = 2 * time.Second
	ctx, stop := untilSignal(ctx)
	defer stop()
	var mu sync.Mutex
	reports := make([]*hostReport, len(servers))
	for i, s := range servers {
		go func() {
			for err := error(nil); err == nil; err = clock.Sleep(ctx, every) {
				report := s.report(ctx, idleness)
				mu.Lock()
				reports[i] = &report
				mu.Unlock()
			}
		}()
	}
	for wait := every / 4; clock.Sleep(ctx, wait) == nil; wait = every {
		known := []hostReport{}
		mu.Lock()
		for _, report := range reports {
			if report != nil {
				known = append(known, *report)
			}
		}
		mu.Unlock()
		if a.printer.JSON {
			if err := a.printer.Line(known); err != nil {
				return err
			}
			continue
		}
		if terminalWidth(os.Stdout) != nil {
			fmt.Fprint(a.printer.Out, ansi.CursorHomePosition+ansi.EraseEntireScreen)
		}
		if _, err := fmt.Fprintln(a.printer.Out, time.Now().Format(time.DateTime)); err != nil {
			return err
		}
		for _, report := range known {
			a.printReport(report, len(servers) > 1)
		}
	}
	return nil
}

func (a *app) printReport(r hostReport, titled bool) {
	p := a.printer
	if r.Error != nil {
		fmt.Fprintln(p.Err, r.Error.In(p.Lang))
		return
	}
	if titled {
		fmt.Fprintf(p.Out, "\n%s\n", strings.TrimSpace(r.Account+" "+r.Host))
	}
	var rows [][]any
	for _, card := range r.Cards {
		state := msg.CardBusy.With()
		if card.Idle {
			state = msg.CardIdle.With()
		} else if card.Claim != "" {
			state = msg.CardClaimed.With("label", card.Claim)
		}
		rows = append(rows, []any{
			card.Index, cmp.Or(card.Name, "?"), figure(card.MemoryUsedMiB, "") + "/" + figure(card.MemoryTotalMiB, ""),
			figure(card.LoadPercent, "%"), figure(card.TemperatureC, "°C"), figure(card.PowerW, "W"),
			cmp.Or(card.Fault, state.In(p.Lang)), cmp.Or(card.Owner, "-"), ansi.Truncate(msg.Plain(card.Command), 40, "…"),
		})
	}
	p.Table(msg.CardsHeader.With(), rows)
	for i, w := range r.Queue {
		p.Answer(msg.QueueLine.With("place", i+1, "user", w.User, "label", w.Label, "gpus", w.GPUs, "duration", max(time.Since(w.Since), time.Second)))
	}
	for _, h := range r.IdleHolders {
		p.Answer(msg.HolderLine.With("user", h.User, "memory", h.MemoryMiB, "index", h.Index, "duration", time.Since(h.Since)))
	}
}

func figure(value *int, unit string) string {
	if value == nil {
		return "?"
	}
	return fmt.Sprint(*value, unit)
}
