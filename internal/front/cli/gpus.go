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

	"github.com/gpu-snipe/snipe/internal/app"
	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/base/gpu"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
)

func (c serverCommands) gpusCommand() *cobra.Command {
	draft := job.NewDraft()
	var watch bool
	cmd := &cobra.Command{
		Use: "gpus", Short: "Show who has which card on shared servers, and the queue", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			servers, err := c.app().Servers(draft.On)
			if err != nil {
				return err
			}
			if watch {
				return c.watchCards(cmd.Context(), servers, draft.Idleness)
			}
			return c.showCards(cmd.Context(), servers, draft.Idleness)
		},
	}
	cmd.Flags().StringSliceVar(&draft.On, "on", nil, "these `accounts` (default: local)")
	cmd.Flags().BoolVarP(&watch, "watch", "w", false, "refresh every two seconds")
	bindSettings(cmd, draft, idlenessSettings...)
	cmd.AddCommand(c.pickCommand())
	return cmd
}

// showCards prints the hosts in order for as long as they answer promptly, and the slow ones as they come.
func (c serverCommands) showCards(ctx context.Context, servers app.Servers, idleness gpu.Idleness) error {
	const prompt = time.Second
	reports, done := make([]app.ServerReport, len(servers)), make([]chan struct{}, len(servers))
	slow, cancel := context.WithTimeout(ctx, prompt)
	defer cancel()
	for i, s := range servers {
		done[i] = make(chan struct{})
		go func() {
			defer close(done[i])
			reports[i] = s.Report(ctx, idleness)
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
				c.status = msg.StatusFailed
			}
			if !c.printer.JSON {
				c.printReport(reports[i], len(servers) > 1)
			}
		}
		select {
		case <-done[i]:
			show()
		case <-slow.Done():
			stragglers.Go(show)
		}
	}
	stragglers.Wait()
	if c.printer.JSON {
		return c.printer.Value(reports)
	}
	return nil
}

// watchCards redraws the latest answers. Each host is asked at its own pace.
func (c serverCommands) watchCards(ctx context.Context, servers app.Servers, idleness gpu.Idleness) error {
	const every = 2 * time.Second
	ctx, stop := untilSignal(ctx)
	defer stop()
	var mu sync.Mutex
	reports := make([]*app.ServerReport, len(servers))
	for i, s := range servers {
		go func() {
			for err := error(nil); err == nil; err = clock.Sleep(ctx, every) {
				report := s.Report(ctx, idleness)
				mu.Lock()
				reports[i] = &report
				mu.Unlock()
			}
		}()
	}
	for wait := every / 4; clock.Sleep(ctx, wait) == nil; wait = every {
		known := []app.ServerReport{}
		mu.Lock()
		for _, report := range reports {
			if report != nil {
				known = append(known, *report)
			}
		}
		mu.Unlock()
		if c.printer.JSON {
			if err := c.printer.Line(known); err != nil {
				return err
			}
			continue
		}
		if terminalWidth(os.Stdout) != nil {
			fmt.Fprint(c.printer.Out, ansi.CursorHomePosition+ansi.EraseEntireScreen)
		}
		if _, err := fmt.Fprintln(c.printer.Out, time.Now().Format(time.DateTime)); err != nil {
			return err
		}
		for _, report := range known {
			c.printReport(report, len(servers) > 1)
		}
	}
	return nil
}

func (c serverCommands) printReport(r app.ServerReport, titled bool) {
	p := c.printer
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
		} else if card.Reservation != "" {
			state = msg.CardReserved.With("label", card.Reservation)
		}
		rows = append(rows, []any{
			card.Index, cmp.Or(card.Name, "?"), figure(card.MemoryUsedMiB, "") + "/" + figure(card.MemoryTotalMiB, ""),
			figure(card.LoadPercent, "%"), figure(card.TemperatureC, "°C"), figure(card.PowerW, "W"),
			cmp.Or(card.Fault, state.In(p.Lang)), cmp.Or(card.Owner, "-"), brief(card.Command),
		})
		for i := 1; i < len(card.Users); i++ {
			rows = append(rows, []any{"", "", "", "", "", "", "", cmp.Or(card.Users[i].Name, "?"), brief(card.Users[i].Command)})
		}
	}
	p.Table(msg.CardsHeader.With(), rows)
	for i, w := range r.Queue {
		p.Answer(msg.QueueLine.With("place", i+1, "user", w.User, "label", w.Label, "gpus", w.GPUs, "duration", max(time.Since(w.Since), time.Second)))
	}
	for _, h := range r.IdleHolders {
		p.Answer(msg.HolderLine.With("user", h.User, "memory", h.MemoryMiB, "index", h.Index, "duration", time.Since(h.Since)))
	}
}

func brief(command string) string { return ansi.Truncate(msg.Plain(command), 40, "…") }

func figure(value *int, unit string) string {
	if value == nil {
		return "?"
	}
	return fmt.Sprint(*value, unit)
}
