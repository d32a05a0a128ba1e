package pool

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/sandbox"
)

// expiringToken gives AutoDL's account a token that lasts that long, and returns what replaces it.
func (w *world) expiringToken(lasts time.Duration) (replace func(token string)) {
	current := sandbox.Token
	replace = func(token string) {
		w.reconfigure("token: "+current, "token: "+token)
		current = token
	}
	replace(w.market.LogIn(lasts))
	return replace
}

func TestAHuntGoesOnWithANewToken(t *testing.T) {
	simulate(t, soldOut(), func(w *world) {
		replace := w.expiringToken(3 * time.Minute)
		var asked int
		time.AfterFunc(4*time.Minute, func() { asked = len(w.market.Requests("")) })
		time.AfterFunc(9*time.Minute, func() {
			if more := len(w.market.Requests("")) - asked; more > 0 {
				w.Errorf("%d requests with a token that had been refused", more)
			}
			replace("mistyped")
		})
		time.AfterFunc(11*time.Minute, func() {
			replace(sandbox.Token)
			w.market.SetIdle(hostA, 1)
		})
		w.snipe(0, "--type 4090 --eager -- train 1")
		w.wantChat("snipe login sandbox", "a new token", "snipe login sandbox", "a new token", "ssh -p", "Job finished")
	})
}

func TestATokenThatWasReplacedInTimeKeepsToTheRateLimit(t *testing.T) {
	simulate(t, soldOut(), func(w *world) {
		replace := w.expiringToken(3 * time.Minute)
		time.AfterFunc(time.Minute, func() { replace(sandbox.Token) })
		w.snipe(msg.StatusGaveUp, "--type 4090 --eager --timeout 6m")
		w.wantSaid("has a new token")
	})
}

func TestTheWaitForATokenEndsWithTheHunt(t *testing.T) {
	for _, limit := range []string{"--timeout 10m", "--max-retries 12"} {
		t.Run(limit, func(t *testing.T) {
			simulate(t, soldOut(), func(w *world) {
				began := time.Now()
				time.AfterFunc(3*time.Minute, w.market.ExpireToken)
				w.snipe(msg.StatusGaveUp, "--type 4090 "+limit)
				if w.wantChat("has expired", "Gave up"); time.Since(began) < 9*time.Minute || time.Since(began) > 13*time.Minute {
					w.Errorf("it ended after %v", time.Since(began))
				}
			})
		})
	}
}

func TestAMarketWithANewTokenJoinsTheOthersAgain(t *testing.T) {
	simulateOn(t, both(), func(w *world) {
		w.market.SetIdle("", 0)
		w.vast.TakeOnDemand(cheap, true)
		w.vast.TakeOnDemand(spare, true)
		replace := w.expiringToken(2 * time.Minute)
		time.AfterFunc(5*time.Minute, func() {
			replace(sandbox.Token)
			w.market.SetIdle("", 1)
		})
		w.snipe(0, "--type 4090 --timeout 10m -- train 1")
		w.wantOrders(1, 0)
		w.wantChat("snipe login sandbox", "a new token", "ssh -p", "Job finished")
	})
}

func TestANewTokenEndsTheBill(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		replace := w.expiringToken(4 * time.Minute)
		time.AfterFunc(5*time.Minute, func() { replace(sandbox.Token) })
		w.snipe(0, "--type 4090 -- train 5")
		w.wantSaid("has a new token")
		w.wantAccount("shutdown")
	})
}

// otherAccount answers the token "theirs" from another market.
type otherAccount struct{ ours, theirs http.RoundTripper }

func (o otherAccount) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Header.Get("Authorization") != "theirs" {
		return o.ours.RoundTrip(r)
	}
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", sandbox.Token)
	return o.theirs.RoundTrip(r)
}

func TestAnotherAccountsTokenDoesNotMakeTheMachineSeemGone(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		empty := sandbox.NewAutoDL(soldOut())
		defer empty.Close()
		w.env.Transport = otherAccount{w.env.Transport, sandbox.Transport{Handler: sandbox.Parts{AutoDL: empty, Vast: w.vast, Chat: w.chat, Bucket: w.bucket}.Handler()}}
		replace := w.expiringToken(4 * time.Minute)
		time.AfterFunc(5*time.Minute, func() { replace("theirs") })
		w.snipe(msg.StatusFailed, "--type 4090 -- train 5")
		if w.wantSaid("MAY STILL BE BILLING"); len(empty.Requests("")) != 1 || strings.Contains(w.transcript(), "has a new token") {
			w.Errorf("the other account got %v", empty.Requests(""))
		}
	})
}

// switchAccount gives the configured account the token of an empty one. It returns that one's market, and a way back with a new token.
func (w *world) switchAccount() (other *sandbox.AutoDL, switchBack func()) {
	options := hosts(host(hostB))
	options.Machines, options.Timing = w.machines, sandbox.RealTiming
	other = sandbox.NewAutoDL(options)
	w.closers = append(w.closers, other.Close)
	own, token := w.env.Transport, other.LogIn(time.Hour)
	w.env.Transport = sandbox.Transport{Handler: sandbox.Parts{AutoDL: other, Chat: w.chat}.Handler()}
	w.reconfigure("token: "+sandbox.Token, "token: "+token)
	return other, func() {
		w.env.Transport = own
		w.reconfigure("token: "+token, "token: "+w.market.LogIn(2*time.Hour))
	}
}

func TestAnotherAccountsTokenRentsNothingAndEndsNothing(t *testing.T) {
	for name, begin := range map[string]func(*world){
		"with the order unanswered": func(w *world) {
			w.market.Stage(sandbox.PathOrder, sandbox.LoseReply)
			w.crash("warning", "--type 4090 -- train 5")
		},
		"during the boot": func(w *world) { w.crash("ordered", "--type 4090 -- train 5") },
		"during the job":  func(w *world) { w.snipe(0, "--type 4090 --detach -- train 5") },
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, hosts(host(hostA)), func(w *world) {
				begin(w)
				other, switchBack := w.switchAccount()
				run, err := w.env.Ledger.Find("")
				w.must(err)
				if stale := Refresh(w.Context(), w.env, run).Stale; !msg.OtherAccount.Is(stale) {
					w.Errorf("status: %v", stale)
				}
				if _, err := Resume(w.Context(), w.env, "", false); !msg.OtherAccount.Is(err) || len(other.Instances()) > 0 {
					w.Fatalf("resume: %v, with %d rented", err, len(other.Instances()))
				}
				time.Sleep(time.Minute)
				switchBack()
				w.resume(0)
				w.wantAccount("shutdown")
			})
		})
	}
}

func TestAForcedStopClosesARunThatTheTokenCannotSee(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		w.snipe(0, "--type 4090 --detach -- train 5")
		id := w.latest().ID
		w.switchAccount()
		if err := Stop(w.Context(), w.env, id); !msg.OtherAccount.Is(err) {
			w.Fatalf("stop: %v", err)
		}
		w.must(w.env.Ledger.StopFlags().AllowErasing(id))
		w.must(Stop(w.Context(), w.env, id))
	})
}
