package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/app"
	"github.com/gpu-snipe/snipe/internal/base/atomicfile"
	"github.com/gpu-snipe/snipe/internal/base/suggest"
	"github.com/gpu-snipe/snipe/internal/base/units"
	"github.com/gpu-snipe/snipe/internal/front/prompt"
	"github.com/gpu-snipe/snipe/internal/front/ui"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/state/config"
	"github.com/gpu-snipe/snipe/notifier"
)

func (c setupCommands) initCommand() *cobra.Command {
	var force bool
	cmd := &cobra.Command{
		Use: "init", Short: "Answer a few questions and get a commented configuration", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return c.init(cmd.Context(), force) },
	}
	cmd.Flags().BoolVar(&force, "force", false, "replace a configuration that is there")
	return cmd
}

// initReport is `snipe init --json`.
type initReport struct {
	File string `json:"file"`
}

func (c setupCommands) init(ctx context.Context, force bool) error {
	ctx, stop := untilSignal(ctx) // so that the terminal is put back
	defer stop()
	path := c.app().ConfigPath()
	if _, err := os.Lstat(path); err == nil && !force {
		return msg.ConfigExists.With("file", path)
	}
	talk := interview{Reader: prompt.New(os.Stdin, c.printer.Err), printer: c.printer, providers: c.app().Providers()}
	if err := talk.hold(ctx); err != nil {
		return err
	}
	if err := writeStarter(path, talk.Text(c.printer.Lang)); err != nil {
		return msg.ConfigUnwritable.With("file", path, "detail", err)
	} else if c.printer.JSON {
		return c.printer.Value(initReport{path})
	}
	c.printer.Answer(msg.ConfigWritten.With("file", path))
	for _, market := range talk.Markets {
		fmt.Fprintln(c.printer.Out, "  snipe login", market)
	}
	fmt.Fprintln(c.printer.Out, "  snipe doctor")
	return nil
}

func writeStarter(path, text string) error {
	if target, err := filepath.EvalSymlinks(path); err == nil { // a link into someone's dotfiles stays one
		path = target
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return os.ErrInvalid
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	if err := atomicfile.Write(filepath.Join(filepath.Dir(path), config.SchemaFile), config.FileSchema().JSON()); err != nil {
		return err
	}
	return atomicfile.WriteSynced(path, []byte(text))
}

// interview is the questions of `snipe init`, and the answers so far.
type interview struct {
	*prompt.Reader
	config.Starter
	printer   *ui.Printer
	providers app.Providers
}

// question is one of them. take refuses an answer that is no good.
type question struct {
	text *msg.Message
	read func(context.Context, string) (string, error)
	take func(string) error
}

func (i *interview) hold(ctx context.Context) error {
	err := i.ask(ctx,
		question{msg.AskMarkets.With("markets", i.providers.Markets()), i.Line, i.takeMarkets},
		question{msg.AskHosts.With(), i.Line, func(answer string) error { i.Hosts = wordsOf(answer); return nil }},
		question{msg.AskMaxPrice.With(), i.Line, takeAmount(&i.MaxPrice)},
		question{msg.AskWebhook.With(), i.Secret, i.takeWebhook},
	)
	if err == nil && i.Webhook != "" {
		i.WebhookSecret, err = i.Secret(ctx, msg.AskWebhookSecret.With().In(i.printer.Lang))
	}
	if err == nil {
		err = i.offerStore(ctx)
	}
	if err != nil || len(i.Markets) == 0 {
		return err
	}
	return i.ask(ctx, question{msg.AskMonthly.With(), i.Line, takeAmount(&i.Monthly)}, question{msg.AskMachines.With(), i.Line, i.takeMachines},
		question{msg.AskEager.With(), i.Line, func(answer string) error { i.Eager = isYes(answer); return nil }})
}

// ask asks a person again after a bad answer.
func (i *interview) ask(ctx context.Context, questions ...question) error {
	for _, q := range questions {
		for {
			answer, err := q.read(ctx, q.text.In(i.printer.Lang))
			if err != nil {
				return err
			} else if err = q.take(answer); err == nil {
				break
			} else if !i.Terminal {
				return err
			}
			fmt.Fprintln(i.printer.Err, msg.From(err).In(i.printer.Lang))
		}
	}
	return nil
}

// offerStore asks only a user who has no other place, because a default store has to serve every run.
func (i *interview) offerStore(ctx context.Context) error {
	if !slices.Equal(i.Markets, []string{"autodl"}) || len(i.Hosts) > 0 {
		return nil
	}
	answer, err := i.Line(ctx, msg.AskAutoDLStore.With().In(i.printer.Lang))
	if isYes(answer) {
		i.Store = config.AutoDLStore
	}
	return err
}

func isYes(answer string) bool {
	return slices.Contains([]string{"y", "yes", "是"}, strings.ToLower(units.FoldWidth(answer)))
}

func wordsOf(answer string) (words []string) {
	for word := range strings.FieldsFuncSeq(answer, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(",，、", r) }) {
		if !slices.Contains(words, word) {
			words = append(words, word)
		}
	}
	return words
}

func (i *interview) takeMarkets(answer string) error {
	i.Markets = slices.DeleteFunc(wordsOf(strings.ToLower(cmp.Or(answer, "autodl"))), func(word string) bool { return word == "none" })
	for _, name := range i.Markets {
		if !i.providers.IsMarket(name) {
			return msg.NoSuchMarket.With("name", name, "near", suggest.Near(name, i.providers.Markets())[0])
		}
	}
	return nil
}

func takeAmount(target *string) func(string) error {
	return func(answer string) error {
		*target = answer
		if _, err := bidding.ParseMoney(answer); err != nil && answer != "" {
			return msg.BadAnswer.With("detail", err)
		}
		return nil
	}
}

func (i *interview) takeMachines(answer string) error {
	i.Machines = units.FoldWidth(answer)
	if n, err := strconv.ParseUint(i.Machines, 10, 16); answer != "" && (err != nil || n == 0) {
		return msg.BadAnswer.With("detail", msg.WantPositive.With())
	}
	return nil
}

func (i *interview) takeWebhook(answer string) error {
	i.Webhook = strings.Trim(strings.Join(strings.Fields(answer), ""), `"'`)
	if i.Webhook == "" || strings.HasPrefix(i.Webhook, "${") {
		return nil
	} else if _, err := notifier.New(notifier.Config{URL: i.Webhook}); err != nil {
		return msg.BadAnswer.With("detail", err)
	}
	return nil
}
