package web

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/VictoriaMetrics/metrics"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/agent/lab"
	"github.com/gpu-snipe/snipe/internal/app"
	"github.com/gpu-snipe/snipe/internal/app/control"
	"github.com/gpu-snipe/snipe/internal/app/monitor"
	"github.com/gpu-snipe/snipe/internal/app/schedule"
	"github.com/gpu-snipe/snipe/internal/base/gpu"
	"github.com/gpu-snipe/snipe/internal/engine"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/model/metric"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/state/config"
	"github.com/gpu-snipe/snipe/internal/state/ledger"
	"github.com/gpu-snipe/snipe/provider"
)

// hostile stands wherever a user, a job or a market chooses the text.
const hostile = `"\</script><img src=x onerror="window.owned=1">{name}`

var (
	noon  = time.Date(2027, 1, 5, 12, 0, 0, 0, time.UTC)
	price = bidding.Money{Amount: 1_880_000, Currency: "CNY"}
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type fixture struct {
	*Server
	testing.TB
	options Options
	book    *ledger.Ledger
}

// serveEmpty makes a fixture with an empty ledger and no account. It does not listen yet.
func serveEmpty(t testing.TB) *fixture {
	book, err := ledger.Open(t.TempDir())
	must(t, err)
	t.Cleanup(func() { _ = book.Close() })
	cfg, err := config.Load(filepath.Join(t.TempDir(), "config.yaml"), true, provider.Registry{}, func(string) string { return "" })
	must(t, err)
	env := &engine.Env{Ledger: book, Now: func() time.Time { return noon }, Config: func(string) (*config.Config, error) { return cfg, nil }}
	runs := app.NewService(env, nil)
	return &fixture{TB: t, book: book, options: Options{
		Runs: runs, StateDir: book.Home(), Schedules: func() []schedule.Status { return nil },
		Remote: func() control.Remote {
			return control.Remote{Control: control.New(env, runs, control.Caller{}), Proposals: &control.Proposals{}}
		},
	}}
}

// serve serves a ledger whose one run, "live", has been running for an hour.
func serve(t testing.TB) *fixture {
	f := serveEmpty(t)
	book := f.book
	f.options.Schedules = func() []schedule.Status {
		trouble := msg.ScheduleLacksFolder.With("name", "night", "dir", hostile)
		return []schedule.Status{{Name: hostile, Cron: "0 1 * * *", Window: 3600, State: schedule.Waiting, Next: []time.Time{noon}, Trouble: trouble}}
	}
	f.options.Labs = func() []monitor.Lab {
		held := lab.CardView{Card: gpu.Card{Name: hostile}, Owner: hostile, Command: hostile}
		survey := lab.Survey{Cards: []lab.CardView{held, held, {Idle: true}}, Queue: []lab.Waiter{{User: hostile}}}
		return []monitor.Lab{
			{Account: "lab", Host: "gpu01", At: noon, Survey: survey},
			{Account: "lab", Host: "gpu02", At: noon, Error: msg.Unexpected.With("detail", hostile)},
		}
	}
	live := rented("live", noon.Add(-time.Hour))
	live.Name, live.Job, live.Live().GPU, live.Attempt().LastCheckpoint = hostile, job.Job{Command: []string{hostile}}, hostile, noon
	var events []event.Event
	for _, body := range []event.Body{
		&event.Warning{Message: msg.Unexpected.With("detail", hostile)}, &event.Checkpoint{Generation: 1}, &event.Checkpoint{Generation: 2},
	} {
		events = append(events, event.Event{Time: noon, Run: "live", Body: body})
	}
	must(t, book.Save(live, events...))
	driver, err := book.Files().TryLock("live") // so that no market is asked about it
	must(t, err)
	t.Cleanup(func() { _ = driver.Close() })
	must(t, book.History().RecordPoll(ledger.Poll{Account: "autodl", At: noon, Stock: []ledger.Stock{{GPU: hostile, Idle: 3, Price: price}}}))
	f.writeLog("live-1", hostile+"\n")
	f.listen()
	return f
}

func (f *fixture) listen() {
	server, err := Listen(f.Context(), "0", f.options)
	must(f, err)
	f.Cleanup(func() { _ = server.Close() })
	f.Server = server
}

func rented(id string, began time.Time) *model.State {
	rental := model.Rental{GPU: "RTX 4090", GPUs: 1, Price: price}
	run := &model.State{Run: model.Run{ID: id, Name: id, Created: began}}
	run.Assign(&model.Lease{Number: 1, State: model.Ready, Account: "autodl", Began: began, Rental: rental}).State = model.Running
	return run
}

// addFinished adds runs of a minute each, the last of which ends at noon.
func (f *fixture) addFinished(n int) {
	for i := range n {
		run := rented(fmt.Sprint("run", i), noon.Add(time.Duration(i-n)*time.Minute))
		run.Closed, run.Outcome = run.Created.Add(time.Minute), &model.Outcome{}
		l := run.Pool.Lease()
		l.State, l.Ended, l.Instance, l.Ownership = model.Closed, run.Closed, run.ID, model.Created
		must(f, f.book.Save(run))
	}
}

// addStops has the disks of the first finished runs' machines bill for a week.
func (f *fixture) addStops(n int) {
	for i := range n {
		run, err := f.book.Find(fmt.Sprint("run", i))
		must(f, err)
		must(f, f.book.ChangeMachine("autodl", run.ID, func(m *model.Machine) error {
			m.Stops = []model.Stop{{Pool: run.ID, GPU: "RTX 4090", Price: bidding.Money{Amount: 10_000, Currency: "CNY"}, From: run.Closed.AddDate(0, 0, -7), Until: run.Closed}}
			return nil
		}))
	}
}

// writeMetrics has the live run report that many losses.
func (f *fixture) writeMetrics(reports int) {
	var record metric.Record
	for step := 1; step <= reports; step++ {
		record.Of("loss", metric.FromLog).Add(metric.Point{Step: metric.Value(step), Value: 1 / metric.Value(step)})
	}
	record.Of("gpu0/load_percent", metric.FromCards).Add(metric.Point{Step: 30, Value: 90})
	run, err := f.book.Find("live")
	must(f, err)
	data, err := json.Marshal(record)
	must(f, cmp.Or(err, os.WriteFile(f.book.Files().MetricsPath(run.ID, run.Folder(run.Attempt())), data, 0o600)))
}

func (f *fixture) writeLog(folder, text string) {
	path := f.book.Files().LogPath("live", folder)
	must(f, os.MkdirAll(filepath.Dir(path), 0o700))
	must(f, os.WriteFile(path, []byte(text), 0o600))
}

// ask sends "METHOD /path" with the token, and then these headers' names and values.
func (f *fixture) ask(route string, headers ...string) (status int, body string) {
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(f.Context(), method, f.Origin+path, nil)
	must(f, err)
	request.Header.Set("Authorization", "Bearer "+f.Token)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := http.DefaultClient.Do(request)
	must(f, err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	must(f, err)
	return response.StatusCode, string(data)
}

func get[View any](f *fixture, path string) (view View) {
	f.Helper()
	if status, body := f.ask("GET /api/v1/" + path); status != http.StatusOK || json.Unmarshal([]byte(body), &view) != nil {
		f.Fatalf("%s: %d %s", path, status, body)
	}
	return view
}

func (f *fixture) stopRequested() bool {
	requested, err := f.book.StopFlags().StopRequested("live")
	must(f, err)
	return requested
}

func TestEveryRouteNeedsAuthorization(t *testing.T) {
	f := serve(t)
	routes := []string{"GET /", "GET /metrics"}
	for _, path := range strings.Fields("runs runs/live runs/live/log runs/live/charts sweeps machines history labs schedules spending") {
		routes = append(routes, "GET /api/v1/"+path)
	}
	for _, route := range append(routes, "POST /api/v1/runs/live/stop") {
		for _, c := range []struct {
			want    int
			headers []string
		}{
			{401, []string{"Authorization", ""}},
			{401, []string{"Authorization", "Bearer " + f.Token[1:]}},
			{403, []string{"Host", "localhost.example.com:7647"}},
			{403, []string{"Origin", "null"}},
			{403, []string{"Origin", "http://127.0.0.1:1"}},
			{200, []string{"Host", "localhost:9000", "Origin", "http://localhost:9000"}}, // through a tunnel
			{200, []string{"Host", "[::1]:9000"}},
		} {
			if status, body := f.ask(route, c.headers...); status != c.want || strings.Contains(body, f.Token) {
				t.Errorf("%s with %q: %d %.80s", route, c.headers, status, body)
			} else if status != http.StatusOK && f.stopRequested() {
				t.Fatalf("a refused request stopped the run: %q", c.headers)
			}
		}
	}
	for _, path := range strings.Fields("stop sweeps/s/stop machines/m/down schedules/s/pause schedules/s/resume quotes quotes/k/confirm") {
		withoutToken, _ := f.ask("POST /api/v1/"+path, "Authorization", "")
		if fromElsewhere, _ := f.ask("POST /api/v1/"+path, "Origin", "null"); withoutToken != 401 || fromElsewhere != 403 {
			t.Errorf("%s: %d, %d", path, withoutToken, fromElsewhere)
		}
	}
	for path, want := range map[string]int{"/": 200, "/metrics": 401} {
		if status, _ := f.ask("GET "+path+"?token="+f.Token, "Authorization", ""); status != want {
			t.Errorf("%s with the token in its address: %d", path, status)
		}
	}
}

func TestOnlyLoopbackIsListenedOn(t *testing.T) {
	for address, want := range map[string]string{"80": "127.0.0.1:80", "LocalHost:1": "127.0.0.1:1", "[::1]:2": "[::1]:2"} {
		if got, err := loopbackAddress(address); got != want {
			t.Errorf("%s: %s, %v", address, got, err)
		}
	}
	for address, want := range map[string]*msg.Template{
		":80": msg.ListenNotLoopback, "0.0.0.0:80": msg.ListenNotLoopback, "[::]:80": msg.ListenNotLoopback, "example.com:80": msg.ListenNotLoopback,
		"": msg.ListenInvalid, "localhost": msg.ListenInvalid, "70000": msg.ListenInvalid, "http://localhost:80": msg.ListenInvalid,
	} {
		if _, err := loopbackAddress(address); !want.Is(err) {
			t.Errorf("%q: %v", address, err)
		}
	}
	f := serve(t)
	if _, err := Listen(t.Context(), strings.TrimPrefix(f.Origin, "http://"), f.options); !msg.ListenFailed.Is(err) {
		t.Errorf("a port in use: %v", err)
	}
}

func TestTheTokenIsPrivateAndOutlivesARestart(t *testing.T) {
	f := serve(t)
	first := f.Token
	must(t, f.Close())
	f.listen()
	if access, err := LoadAccess(f.book.Home()); err != nil || access != (Access{f.Origin, first}) || first == serve(t).Token {
		t.Errorf("got %+v, %v", access, err)
	}
	if info, err := os.Stat(accessPath(f.book.Home())); err != nil || info.Mode().Perm() != 0o600 && runtime.GOOS != "windows" {
		t.Errorf("got %v, %v", info, err)
	}
}

func TestANewerSnipesTokenIsNotReplaced(t *testing.T) {
	home := t.TempDir()
	must(t, os.WriteFile(accessPath(home), []byte(`{"version": 2}`), 0o600))
	if _, err := grantAccess(home, "http://127.0.0.1:1"); !msg.NewerStateFile.Is(err) {
		t.Error(err)
	}
}

func TestPagesOfRunsLeaveNoneOut(t *testing.T) {
	f := serve(t)
	f.addFinished(2 * runsAtOnce)
	page := get[runsView](f, "runs")
	if last := page.Runs[len(page.Runs)-1]; len(page.Runs) != runsAtOnce+1 || last.ID != "live" || last.CostText != "¥1.88" {
		t.Fatalf("the first page has %d runs, and ends in %+v", len(page.Runs), last)
	}
	seen := map[string]bool{}
	for ; ; page = get[runsView](f, "runs?before="+page.Older) {
		for _, run := range page.Runs {
			if seen[run.ID] {
				t.Errorf("%s is on two pages", run.ID)
			}
			seen[run.ID] = true
		}
		if page.Older == "" {
			break
		}
	}
	if len(seen) != 2*runsAtOnce+1 {
		t.Errorf("saw %d runs", len(seen))
	}
	if spending := get[spendingView](f, "spending"); len(spending.Today) != 1 || spending.Today[0].Text() != "¥3.68" { // ¥0.03 a minute
		t.Errorf("spent %+v", spending.Today)
	}
	for route, want := range map[string]int{"POST /api/v1/runs/run0/stop": 409, "POST /api/v1/runs/none/stop": 404, "GET /api/v1/runs/live/stop": 405} {
		if status, body := f.ask(route); status != want || f.stopRequested() {
			t.Errorf("%s: %d %s", route, status, body)
		}
	}
}

func TestSpendingIsSplitByMonthAndAccount(t *testing.T) {
	f := serve(t)
	f.addFinished(1)
	f.addStops(1)
	for range 2 { // nothing is counted twice
		var got []string
		for _, cost := range get[spendingView](f, "spending").ByMonthAndAccount {
			got = append(got, cost.Key+" "+cost.Name+" "+cost.Text())
		}
		// The disk bills ¥0.01 an hour: 60 hours in December, and 108 in January, beside ¥1.88 and ¥0.03 for the two runs.
		if want := []string{"2026-12 autodl ¥0.60", "2027-01 autodl ¥2.99"}; !slices.Equal(got, want) {
			t.Errorf("got %q", got)
		}
	}
}

func TestTheLogIsItsEndAsATerminalWouldShowIt(t *testing.T) {
	f := serve(t)
	run := rented("live", noon)
	run.Assign(&model.Lease{Number: 2, State: model.Ready}).State = model.Running
	must(t, f.book.Save(run))
	f.writeLog("live-1", "\x1b[31mred\x1b[0m\r\n\x1b]0;never ended\n")
	f.writeLog("live-2", " 10%\r 50%\r\xff\a\n 1/3\r 2/3\r\x1b[K")
	if log := get[logView](f, "runs/live/log"); log != (logView{Text: "red\n\n\uFFFD\n 2/3"}) {
		t.Errorf("got %+v", log)
	}
	f.writeLog("live-2", strings.Repeat("一二三\n", logBytes)+"end")
	if log := get[logView](f, "runs/live/log"); !log.Cut || len(log.Text) > logBytes || strings.ReplaceAll(log.Text, "一二三\n", "") != "end" {
		t.Errorf("got %d bytes, from %.20q", len(log.Text), log.Text)
	}
}

func TestHistoryIsInTheBrowsersZone(t *testing.T) {
	f := serve(t)
	must(t, f.book.History().RecordPoll(ledger.Poll{Account: "vast", At: noon.Add(-time.Hour), Spot: true, Stock: []ledger.Stock{{GPU: "A100", Idle: 7}}}))
	for query, want := range map[string]struct{ hour, idle int }{
		"timezone=Asia/Shanghai": {20, 3}, "timezone=../nowhere": {12, 3}, "account=vast&gpu=A100&spot=true": {11, 7},
	} {
		if view := get[app.PriceOverview](f, "history?"+query); len(view.Series) != 2 || view.Shown.Week[time.Tuesday][want.hour].Idle != float64(want.idle) {
			t.Errorf("%s: %+v", query, view.Shown)
		}
	}
}

func TestMetrics(t *testing.T) {
	f := serve(t)
	f.addFinished(2)
	must(t, f.book.History().RecordPoll(ledger.Poll{Account: "stale", At: noon.Add(-time.Hour), Stock: []ledger.Stock{{GPU: "A100\nup 1"}}}))
	must(t, f.book.History().RecordPoll(ledger.Poll{Account: "vast", At: noon, Stock: []ledger.Stock{{GPU: "A100\nup 1"}}}))
	_, body := f.ask("GET /metrics")
	values := map[string]string{}
	for line := range strings.Lines(body) {
		at := strings.LastIndexByte(line, ' ')
		must(t, metrics.ValidateMetric(line[:at]))
		values[line[:at]] = strings.TrimSpace(line[at:])
	}
	const escaped = `"\"\\</script><img src=x onerror=\"window.owned=1\">{name}"`
	for series, want := range map[string]string{
		`snipe_runs{state="running"}`: "1", `snipe_runs{state="succeeded"}`: "2", `snipe_runs{state="failed"}`: "0", `snipe_machines_billing`: "1",
		`snipe_spent{gpu="RTX 4090",currency="CNY"}`:                                           "0.06",
		`snipe_run_checkpoint_timestamp_seconds{run="live",name=` + escaped + `}`:              "1.7991504e+09",
		`snipe_market_price{account="autodl",gpu=` + escaped + `,spot="false",currency="CNY"}`: "1.88",
		`snipe_market_idle_cards{account="vast",gpu="A100\nup 1",spot="false"}`:                "0",
		`snipe_market_idle_cards{account="stale",gpu="A100\nup 1",spot="false"}`:               "",
		`snipe_lab_held_cards{account="lab",host="gpu01",owner=` + escaped + `}`:               "2",
		`snipe_lab_up{account="lab",host="gpu02"}`:                                             "0",
	} {
		if values[series] != want {
			t.Errorf("%s is %q, want %q", series, values[series], want)
		}
	}
}
