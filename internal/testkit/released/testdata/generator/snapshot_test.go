package run

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/internal/ledger"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/report"
	"github.com/gpu-snipe/snipe/internal/sandbox"
	"github.com/gpu-snipe/snipe/internal/testkit/released"
)

// statesOf names the states that a run is in.
func statesOf(s *ledger.State, detached bool) (names []string) {
	var a ledger.Attempt
	if s.Attempt() != nil {
		a = *s.Attempt()
	}
	order := *cmp.Or(s.Intent, &ledger.Intent{})
	open, rented := s.Closed.IsZero(), a.Claim == 0
	errand := s.Job.Fetches != "" || s.Job.Renews || s.Job.Rehearses != nil
	at := func(phase ledger.Phase) bool { return a.Phase == phase && rented && !errand && a.OffSince.IsZero() }
	for name, holds := range map[string]bool{
		"hunting":          open && s.Looks > 0 && s.Intent == nil && a.Number == 0 && s.Outcome == nil && len(s.Claims) == 0,
		"order-unanswered": order.State == ledger.Unsettled,
		"order-void":       open && order.State == ledger.Void,
		"order-doubtful":   open && order.State == ledger.Doubtful,
		"booting":          at(ledger.Booting) && a.Ownership == ledger.Created,
		"clone-unfinished": at(ledger.Booting) && a.Clone.Unfinished(),
		"clone-adopted":    open && a.Clone.Adopted,
		"connecting":       at(ledger.Connecting) && a.Made(),
		"verifying":        at(ledger.Verifying),
		"sending":          at(ledger.Sending) && s.Job.HasWork(),
		"running-attached": at(ledger.Running) && a.JobStarted && !detached && !a.Wakes && a.Account != "vast" && !a.LastCheckpoint.IsZero(),
		"running-detached": at(ledger.Running) && detached,
		"delivering":       at(ledger.Delivering) && s.Job.Output != "",
		"held":             at(ledger.Kept) && !a.HoldUntil.IsZero(),
		"kept":             at(ledger.Kept) && a.HoldUntil.IsZero() && a.Spared == "",
		"spared":           at(ledger.Kept) && a.Spared != "",
		"stopping":         at(ledger.Stopping) && a.Result != nil,
		"stop-requested":   open && s.StopRequested && s.Outcome == nil,
		"lost":             open && a.Lost && a.Phase == ledger.Closed,
		"replaced":         at(ledger.Running) && len(s.Attempts) > 1 && s.Attempts[0].Lost,
		"outbid":           a.Phase == ledger.Running && a.Spot() && !a.OffSince.IsZero(),
		"rejected":         a.Phase == ledger.Stopping && a.Rejected,
		"borrowed":         at(ledger.Running) && a.Ownership == ledger.Borrowed,
		"inherited":        at(ledger.Running) && a.Ownership == ledger.Inherited,
		"ended-unseen":     !open && s.Outcome != nil && msg.EndedUnseen.Is(s.Outcome.Reason),
		"deleted":          !open && a.Release && a.Result != nil,
		"deadline":         at(ledger.Running) && s.Job.HasDeadline() && a.Saves > 0,
		"fetch":            s.Job.Fetches != "" && a.Phase == ledger.Booting,
		"keep-alive":       s.Job.Renews && a.Phase == ledger.Booting,
		"rehearsal":        s.Job.Rehearses != nil && a.Phase == ledger.Running,
		"lab-queued":       open && a.Number == 0 && slices.ContainsFunc(s.Claims, func(c ledger.Claim) bool { return c.State == ledger.Queued }),
		"lab-running":      !rented && a.Phase == ledger.Running && a.JobStarted,
	} {
		if holds {
			names = append(names, name)
		}
	}
	if os.Getenv("SNIPE_ALL_STATES") == "" {
		return names
	}
	for name, holds := range map[string]bool{
		"closed": !open, "concluded": s.Outcome != nil, "go": a.Go, "rebooted": a.Rebooted, "lefton": a.LeftOn, "spot": a.Preemptible(),
		"erases": a.Erases, "errand": errand, "delete": a.Release, "off": !a.OffSince.IsZero(), "result": a.Result != nil,
	} {
		if holds {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return []string{strings.Join(append([]string{string(a.Phase), string(a.Ownership)}, names...), "+")}
}

var (
	worlds sync.Map // by state folder, to what takes a snapshot
	taking sync.Mutex
	sizes  = map[string]int{}
)

func init() {
	ledger.Saved = func(home string) {
		if take, ok := worlds.Load(home); ok {
			take.(func())()
		}
	}
}

func (w *world) takeSnapshots(m markets) {
	if strings.HasPrefix(w.Name(), "TestResumeSnapshots") {
		return
	}
	seen := map[string]bool{}
	worlds.Store(w.env.Ledger.Home(), func() {
		taking.Lock()
		defer taking.Unlock()
		runs, err := w.env.Ledger.All()
		if err != nil || len(runs) == 0 || len(runs) > 3 {
			return
		}
		for _, name := range statesOf(&runs[0], w.detached(runs[0].ID)) {
			if seen[name] {
				continue
			}
			seen[name] = true
			snapshot := w.snapshot(m, runs)
			if size := len(snapshot.Rows); size < cmp.Or(sizes[name], 1<<20) {
				sizes[name] = size
				w.writeSnapshot(name, snapshot)
			}
		}
	})
}

func (w *world) detached(run string) bool {
	events, _ := w.env.Ledger.Events(run)
	return len(events) > 0 && bytes.Contains(w.marshal(events[len(events)-1]), []byte(`"detached`))
}

func (w *world) snapshot(m markets, runs []ledger.State) released.Snapshot {
	s := released.Snapshot{Story: w.Name(), Now: w.env.Now(), Files: map[string]string{}, Costs: map[string]json.RawMessage{}}
	var err error
	s.Rows, err = w.env.Ledger.Dump()
	w.must(err)
	for _, pattern := range []string{"config.yaml", "state/runs/*/private.json", "state/runs/*/*.log", "*/.snipe/attempts/*/*", "*/.snipe/attempts/*/requests/*"} {
		paths, _ := filepath.Glob(filepath.Join(w.dir, pattern))
		for _, path := range paths {
			name := strings.TrimPrefix(path, w.dir+"/")
			if content, err := os.ReadFile(path); err == nil {
				s.Files[name] = string(content)
			} else if info, err := os.Stat(path); err == nil && info.IsDir() {
				s.Files[name+"/.keep"] = ""
			}
		}
	}
	if lab := regexp.MustCompile(`  lab: \{provider: host, hosts: \[(.*)\]`).FindStringSubmatch(s.Files["config.yaml"]); lab != nil {
		s.Servers = strings.Split(lab[1], ", ")
	}

	s.Markets.Booted = s.Now
	if a := runs[0].Live(); a != nil && !a.StartedAt.IsZero() {
		s.Markets.Booted = a.StartedAt
	}
	if m.twin != nil {
		s.Markets.Provider = m.twin.Provider
	}
	s.Markets.Hosts, s.Markets.Instances = w.market.Snapshot(s.Markets.Booted)
	s.Markets.VastHosts, s.Markets.VastInstances, s.Markets.Rivals = w.vast.Snapshot()

	for i := range runs {
		s.Statuses = append(s.Statuses, w.marshal(struct {
			report.Status
			Reminder *msg.Message `json:"reminder,omitempty"`
		}{report.StatusOf(&runs[i], s.Now), Sighting{State: &runs[i]}.NeedsAHand()}))
	}
	for _, by := range []report.Grouping{report.ByRun, report.ByDay, report.ByGPU} {
		s.Costs[string(by)] = w.marshal(report.Costs(runs, by, s.Now.UTC()))
	}
	return s
}

func (w *world) marshal(value any) []byte {
	data, err := json.Marshal(value)
	w.must(err)
	return data
}

// writeSnapshot gives each field one line.
func (w *world) writeSnapshot(name string, s released.Snapshot) {
	var fields map[string]json.RawMessage
	w.must(json.Unmarshal(w.marshal(s), &fields))
	var lines []string
	for _, field := range slices.Sorted(maps.Keys(fields)) {
		lines = append(lines, `"`+field+`": `+string(fields[field]))
	}
	for extension, content := range map[string]string{".json": "{\n" + strings.Join(lines, ",\n") + "\n}\n", ".sql": s.Rows} {
		data := bytes.ReplaceAll([]byte(content), []byte(w.dir), []byte(released.Folder))
		w.must(os.WriteFile(filepath.Join(os.Getenv("SNIPE_SNAPSHOTS"), name+extension), data, 0o644))
	}
}

func TestResumeSnapshots(t *testing.T) {
	released.Each(t, func(t *testing.T, s released.Snapshot) {
		simulate(t, hosts(), func(w *world) {
			parts := s.Markets.Open(w.machines, s.Now)
			parts.Chat, parts.Bucket = w.chat, w.bucket
			transport := sandbox.Transport{Handler: parts.Handler(), Latency: 300 * time.Millisecond}
			w.market, w.vast, w.env.Transport, w.env.StoreTransport, w.machines.Transport = parts.AutoDL, parts.Vast, transport, transport, transport
			for _, server := range w.withLab(s.Servers...) {
				server.busy.Store(false)
			}
			book, err := ledger.Open(s.Restore(w.T, w.dir))
			w.must(err)
			defer book.Close()
			w.env.Ledger, w.env.KeepAwake = book, func() func() { return func() {} }

			open, err := book.OpenIDs()
			w.must(err)
			s.Resumed = released.Resumed{}
			for _, id := range slices.Backward(open) {
				before := w.orders(id)
				ctx, cancel := context.WithTimeout(w.Context(), released.ResumeTime)
				_, err := Resume(ctx, w.env, id, false)
				cancel()
				w.must(err)
				s.Resumed.Orders += w.orders(id) - before
			}
			s.Resumed.Billing = released.Billing(parts)
			w.writeSnapshot(filepath.Base(t.Name()), s)
		})
	})
}

func (w *world) orders(run string) int {
	all, err := w.env.Ledger.Intents(run)
	w.must(err)
	return len(slices.DeleteFunc(all, func(order ledger.Intent) bool { return order.State == ledger.Refused }))
}
