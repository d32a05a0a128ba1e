package monitor

import (
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/sandbox"
)

const pathBalance = "/api/v1/wallet/balance"

func TestATokensEndIsToldOnceAtEachStep(t *testing.T) {
	simulate(t, nil, func(w *world) {
		w.configure(autoDL(w.market.LogIn(7*day+2*time.Hour), ""))
		w.startDaemon()
		w.after(time.Hour)
		w.after(2*time.Hour, "[snipe] autodl: The token of account autodl expires on")
		w.startDaemon()
		w.after(time.Hour)

		w.slept.Add(int64(6 * day))
		w.after(time.Minute, "expires on")
		w.slept.Add(int64(day))
		requests := len(w.market.Requests(""))
		w.after(3*time.Hour, "expired on")
		w.wantRequests("", requests)

		w.configure(autoDL(w.market.LogIn(60*day), ""))
		w.after(time.Minute)
		w.wantRequests("", requests+1)
	})
}

func TestWhatCannotWorkIsToldAndHindersNothingElse(t *testing.T) {
	simulate(t, []sandbox.Instance{stopped("my-box", myBox, 13*day)}, func(w *world) {
		w.configure(autoDL(sandbox.Token, "keep_alive: [my-bxo], when_idle: x"),
			`stale: {provider: autodl, base_url: "http://market.test", token: old}`, `unset: {provider: autodl, token: "${UNSET}"}`,
			"lab: {provider: host, hosts: [a], monitor: false, keep_alive: true}")
		w.startDaemon()
		w.after(time.Minute, `no "my-bxo". Nearest: my-box`, "`when_idle` of account autodl has no effect", "`keep_alive` of account lab has no effect",
			"token of account stale is wrong", "UNSET", "wipes it")
		w.startDaemon()
		w.after(2 * time.Hour)
	})
}

func TestOnlyALongOutageIsTold(t *testing.T) {
	simulate(t, nil, func(w *world) {
		for range maxFailures + 5 {
			w.market.Stage("", sandbox.ProxyPage)
		}
		w.configure(autoDL(sandbox.Token, ""))
		w.startDaemon()
		w.after(3 * time.Hour)
		w.after(3*time.Hour, "cannot watch account autodl")
	})
}

func yuan(n int) bidding.Money {
	return bidding.Money{Amount: bidding.Decimal(n) * bidding.One, Currency: "CNY"}
}

// open records a run that has just got a card at ¥2 an hour.
func (w *world) open(id string, j job.Job) *model.State {
	state := &model.State{
		Run:  model.Run{ID: id, Name: id, Job: j},
		Pool: model.Pool{Config: w.config.Load().Path, Markets: []string{"autodl"}},
	}
	state.Assign(&model.Lease{Number: 1, State: model.Ready, Account: "autodl", Began: w.env.Now(), Rental: model.Rental{GPUs: 1, Price: yuan(2)}}).State = model.Running
	w.must(w.env.Ledger.Save(state))
	return state
}

func TestABalanceIsHeldAgainstAllRunsTogether(t *testing.T) {
	simulate(t, nil, func(w *world) {
		w.configure(autoDL(sandbox.Token, ""))
		w.market.SetBalance(30_000)
		w.startDaemon()
		w.after(time.Hour)
		w.wantRequests(pathBalance, 0)

		w.open("first", job.Job{Request: job.Request{MaxTime: 12 * time.Hour}})
		w.after(15 * time.Minute)
		w.open("second", job.Job{Request: job.Request{Budget: yuan(20)}})
		w.after(15*time.Minute, "has ¥30.00, which lasts about 7h30m at ¥4.00 an hour")
		w.startDaemon()
		w.after(30 * time.Minute)
		w.market.SetBalance(10_000)
		w.after(30*time.Minute, "lasts about 2h30m")
		w.market.SetBalance(2_000)
		w.after(30*time.Minute, "lasts about 30m")

		w.market.SetBalance(100_000)
		w.after(30 * time.Minute)
		w.market.SetBalance(2_000)
		w.after(30*time.Minute, "lasts about 30m")
	})
}

func TestWhatARunIsTakenToNeed(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*model.State)
		want   []string
	}{
		"no limit": {func(*model.State) {}, []string{"may need ¥12.00"}},
		"until":    {func(s *model.State) { s.Job.StopAt = time.Now().Add(4 * time.Hour) }, []string{"may need ¥8.00"}},
		"enough":   {func(s *model.State) { s.Job.MaxTime = time.Hour }, nil},
		"off":      {func(s *model.State) { s.Live().OffSince = time.Now() }, nil},
		"other":    {func(s *model.State) { s.Live().Account = "vast" }, nil},
		"a hunt":   {func(s *model.State) { s.Live().State, s.Job.MaxPrice = model.Closed, yuan(3) }, []string{"may need ¥18.00"}},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, nil, func(w *world) {
				w.configure(autoDL(sandbox.Token, ""))
				w.market.SetBalance(3_000)
				state := w.open("run", job.Job{})
				c.change(state)
				w.must(w.env.Ledger.Save(state))
				w.startDaemon()
				w.after(time.Minute, c.want...)
			})
		})
	}
}
