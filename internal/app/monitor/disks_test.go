package monitor

import (
	"context"
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/internal/engine/pool"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/sandbox"
)

const otherBox = hostID + "-00000002"

func dueBox() []sandbox.Instance { return []sandbox.Instance{stopped("my-box", myBox, 11*day)} }

func TestAWipeIsWarnedOfAndOnlyWhatIsNamedIsKept(t *testing.T) {
	simulate(t, []sandbox.Instance{stopped("my-box", myBox, 9*day), stopped("spare", otherBox, 11*day)}, func(w *world) {
		w.configure(autoDL(sandbox.Token, "keep_alive: [my-box]"))
		w.startDaemon()
		w.after(23 * time.Hour)
		w.after(3*time.Hour, "Instance spare ("+otherBox+") is stopped, and the market wipes it", myBox+" was booted without a GPU and is off again")
		w.startDaemon()
		w.after(3*day, "Instance spare")
		w.wantAccount("shutdown")
		w.wantRequests(sandbox.PathPowerOn, 1)
		if kept := w.market.Instances()[0]; kept.ID != myBox || kept.Spent <= 0 || kept.Spent > 0.01 {
			w.Errorf("%+v", kept)
		}
	})
}

func TestInstancesAreRenewedOneAtATimeAndAgainWhenDue(t *testing.T) {
	simulate(t, append(dueBox(), stopped("", otherBox, 14*day+time.Hour)), func(w *world) {
		w.configure(autoDL(sandbox.Token, "keep_alive: true"))
		w.startDaemon()
		w.after(time.Hour, myBox+" was booted", otherBox+" was booted")
		w.stopDaemon()
		time.Sleep(9*day + 20*time.Hour)
		w.startDaemon()
		w.after(2 * time.Hour)
		w.after(4*time.Hour, myBox+" was booted", otherBox+" was booted")
		w.wantAccount("shutdown", "shutdown")
		w.wantRequests(sandbox.PathPowerOn, 4)
	})
}

func TestARenewalThatCannotBeMadeIsToldWarnedOfAndTriedAgain(t *testing.T) {
	instances := []sandbox.Instance{stopped("my-box", myBox, 12*day-time.Hour), {ID: otherBox, Host: hostID, GPUs: 1, Status: "running", WithoutGPU: true}}
	simulate(t, instances, func(w *world) {
		w.configure(autoDL(sandbox.Token, "keep_alive: true"))
		w.startDaemon()
		w.after(time.Minute, "only one may be at a time")
		w.after(2*time.Hour, "has not been able to renew it")
		w.wantAccount("shutdown", "running")

		w.market.PowerOff(otherBox)
		w.market.SetBalance(0)
		w.after(2 * time.Hour)
		w.wantRequests(sandbox.PathPowerOn, 0)
		w.market.SetBalance(1000)
		w.after(renewAgain, "is off again")
	})
}

func TestWhatTheOwnerSwitchesOnIsLeftOn(t *testing.T) {
	for _, withoutGPU := range []bool{false, true} {
		t.Run("just before", func(t *testing.T) {
			simulate(t, dueBox(), func(w *world) {
				w.configure(autoDL(sandbox.Token, "keep_alive: true"))
				w.market.Stage(sandbox.PathPowerOn, sandbox.Before(func() { w.market.PowerOn(myBox, withoutGPU) }))
				w.startDaemon()
				w.after(time.Hour, "snipe leaves it alone")
				w.wantAccount("running")
				w.wantRequests(sandbox.PathPowerOff, 0)
			})
		})
		t.Run("just after", func(t *testing.T) {
			simulate(t, dueBox(), func(w *world) {
				w.configure(autoDL(sandbox.Token, "keep_alive: true"))
				w.market.Stage(sandbox.PathPowerOff, sandbox.Before(func() {
					time.AfterFunc(sandbox.RealTiming.Stop+time.Millisecond, func() { w.market.PowerOn(myBox, withoutGPU) })
				}))
				w.startDaemon()
				w.after(time.Hour, "someone else has switched it on since")
				w.wantAccount("running")
				w.wantRequests(sandbox.PathPowerOff, 1)
			})
		})
	}
}

func TestADaemonThatEndsStopsWhatItHasStarted(t *testing.T) {
	simulate(t, dueBox(), func(w *world) {
		w.configure(autoDL(sandbox.Token, "keep_alive: true"))
		w.startDaemon()
		time.Sleep(10 * time.Second)
		w.wantRequests(sandbox.PathPowerOn, 1)
		w.stopDaemon()
		if instance := w.market.Instances()[0]; instance.Billing() {
			w.Errorf("%+v", instance)
		}
	})
}

// killRenewal ends a renewal with no clean-up, as a request for that path arrives.
func (w *world) killRenewal(path string) {
	ctx, kill := context.WithCancel(w.Context())
	defer kill()
	w.market.Stage(path, sandbox.Before(kill))
	if _, err := pool.Renew(ctx, w.env, "", "autodl", myBox); err != nil || ctx.Err() == nil {
		w.Fatalf("no request for %s came: %v", path, err)
	}
}

func TestARenewalThatIsKilledIsFinishedByResume(t *testing.T) {
	ownerBoots := func(withoutGPU bool) func(*world) {
		return func(w *world) {
			w.market.PowerOff(myBox)
			time.Sleep(time.Hour)
			w.market.PowerOn(myBox, withoutGPU)
		}
	}
	for name, c := range map[string]struct {
		meanwhile    func(*world)
		said, status string
	}{
		"at once":                {func(*world) {}, "is off again", "shutdown"},
		"hours later":            {func(*world) { time.Sleep(3 * time.Hour) }, "is off again", "shutdown"},
		"the owner has the GPU":  {ownerBoots(false), "snipe leaves it on", "running"},
		"the owner has it, bare": {ownerBoots(true), "snipe leaves it on", "running"},
	} {
		for _, path := range []string{sandbox.PathPowerOn, sandbox.PathTimer, sandbox.PathPowerOff} {
			t.Run(name+path, func(t *testing.T) {
				simulate(t, dueBox(), func(w *world) {
					w.configure(autoDL(sandbox.Token, "keep_alive: true"))
					w.killRenewal(path)
					time.Sleep(time.Minute)
					c.meanwhile(w)
					if status, err := pool.Resume(w.Context(), w.env, "", false); status != 0 || err != nil {
						w.Fatal(status, err)
					}
					w.startDaemon()
					w.after(time.Hour, c.said)
					w.wantAccount(c.status)
					w.wantRequests(sandbox.PathPowerOn, 1)
				})
			})
		}
	}
}

func TestTheTimerEndsARenewalThatNobodyResumes(t *testing.T) {
	simulate(t, dueBox(), func(w *world) {
		w.configure(autoDL(sandbox.Token, ""))
		w.killRenewal(sandbox.PathTimer)
		time.Sleep(35 * time.Minute)
		w.wantAccount("shutdown")
	})
}

func TestAnInstanceIsRenewedWhileARunWaitsForItsCards(t *testing.T) {
	simulate(t, dueBox(), func(w *world) {
		w.configure(autoDL(sandbox.Token, "keep_alive: true"))
		env := *w.env
		env.PrepareAgent = func(context.Context) (warning *msg.Message, err error) { return warning, err }
		env.Show = func(e event.Event) {
			if poll, ok := e.Body.(*event.Poll); ok && poll.Look == 1 {
				w.startDaemon()
			}
		}
		if status, err := pool.StartWith(w.Context(), &env, job.Job{Command: []string{"train"}, Request: job.Request{Instances: []string{myBox}, Timeout: 10 * time.Minute}}, ""); status != msg.StatusGaveUp {
			w.Fatal(status, err)
		}
		w.after(time.Minute, "is off again", "Gave up")
		w.wantAccount("shutdown")
	})
}
