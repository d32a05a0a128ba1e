package testrental

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"time"

	"github.com/gpu-snipe/snipe/internal/app/control"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// Report returns the text for a bug report, in English. trace is what --trace has written, which has no token or password.
func (p Plan) Report(outcome Outcome, version, trace string) (string, error) {
	var text strings.Builder
	fmt.Fprintf(&text, "snipe %s on %s/%s\n%s\n\n", version, runtime.GOOS, runtime.GOARCH, p.Cost().In(msg.English))
	for _, finding := range outcome.Findings {
		fmt.Fprintf(&text, "%s  %s", finding.Verdict, finding.Check)
		if finding.Detail != nil {
			fmt.Fprint(&text, ": ", finding.Detail.In(msg.English))
		}
		fmt.Fprintln(&text)
	}
	fmt.Fprintln(&text, "\nEvents:")
	for _, e := range outcome.Events {
		if acquired, ok := e.Body.(*event.Acquired); ok {
			withoutLogin := *acquired
			withoutLogin.SSH = ""
			e.Body = &withoutLogin
		}
		fmt.Fprintln(&text, e.Time.UTC().Format(time.TimeOnly), e.Body.Type(), strings.TrimSpace(e.Body.Text(msg.English)))
	}
	fmt.Fprint(&text, "\nExchanges with the market:\n", trace)

	report := text.String()
	if home, err := os.UserHomeDir(); err == nil && len(home) > 1 {
		report = strings.ReplaceAll(report, home, "~")
	}
	masker, err := control.Open(p.app, control.Caller{}, nil)
	if err != nil {
		return "", err
	}
	return masker.WithoutSecrets("", report), nil
}
