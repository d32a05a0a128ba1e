package schedule

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/state/config"
	"github.com/gpu-snipe/snipe/internal/testkit/testfiles"
	"github.com/gpu-snipe/snipe/provider"
)

func settled(t *testing.T, cron, zone, until string) *Schedule {
	t.Helper()
	s := &Schedule{Name: "night", Cron: cron, Job: job.Job{Request: job.Request{Timezone: zone, Until: until}, Command: []string{"train"}}}
	if err := s.Settle(); err != nil {
		t.Fatal(err)
	}
	return s
}

func at(t *testing.T, text string) time.Time {
	t.Helper()
	parsed, err := time.Parse("2006-01-02 15:04 -07", text)
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

func TestNextTimes(t *testing.T) {
	for _, c := range []struct{ name, cron, zone, after, want string }{
		{"a zone of its own", "0 1 * * *", "Asia/Shanghai", "2026-01-01 16:59 +00", "01-02 01:00 +08, 01-03 01:00 +08"},
		{"the skipped hour", "30 2 * * *", "America/New_York", "2026-03-07 12:00 -05", "03-08 03:00 -04, 03-09 02:30 -04"},
		{"twice in the skipped hour", "0,30 2 * * *", "America/New_York", "2026-03-07 12:00 -05", "03-08 03:00 -04, 03-09 02:00 -04"},
		{"the repeated hour", "30 1 * * *", "America/New_York", "2026-10-31 12:00 -04", "11-01 01:30 -04, 11-02 01:30 -05"},
		{"asked within the repeated hour", "30 1 * * *", "America/New_York", "2026-11-01 01:10 -05", "11-02 01:30 -05, 11-03 01:30 -05"},
		{"a skipped midnight", "@daily", "America/Santiago", "2026-09-05 12:00 -04", "09-06 01:00 -03, 09-07 00:00 -03"},
		{"an interval", "@Every 2h", "UTC", "2026-01-01 00:59 +00", "01-01 02:00 +00, 01-01 04:00 +00"},
		{"full-width spaces", "0　1 * *  SUN", "UTC", "2026-01-01 00:00 +00", "01-04 01:00 +00, 01-11 01:00 +00"},
	} {
		s := settled(t, c.cron, c.zone, "")
		first := s.Next(at(t, c.after))
		if got := first.Format("01-02 15:04 -07, ") + s.Next(first).Format("01-02 15:04 -07"); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

func TestSundayIsAlsoSeven(t *testing.T) {
	for weekdays, want := range map[string]string{
		"7": "Sun", "0": "Sun", "6,7": "Sat Sun", "5-7": "Fri Sat Sun", "FRI-SUN": "Fri Sat Sun", "7-7": "Sun", "sun-tue": "Mon Tue Sun",
		"1-7/2": "Mon Wed Fri Sun", "2-7/2": "Tue Thu Sat", "1,6-7": "Mon Sat Sun", "0-7": "Mon Tue Wed Thu Fri Sat Sun",
	} {
		s, monday := settled(t, "7 7 * * "+weekdays, "UTC", ""), at(t, "2026-01-05 00:00 +00")
		var got []string
		for next := s.Next(monday); next.Before(monday.AddDate(0, 0, 7)); next = s.Next(next) {
			got = append(got, next.Format("Mon"))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %s, want %s", weekdays, got, want)
		}
	}
}

func TestADailyLineFiresOnceEachDayOfTheYear(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, zone := range []string{"Europe/Berlin", "America/New_York", "Australia/Lord_Howe", "America/Santiago", "Africa/Casablanca"} {
		for hour := range 4 {
			s := settled(t, msg.Format(random.IntN(60))+" "+msg.Format(hour)+" * * *", zone, "")
			next := time.Date(2026, 1, 1, 0, 0, 0, -1, s.Job.Zone())
			for day := 1; day <= 365; day++ {
				next = s.Next(next)
				if next.YearDay() != day {
					t.Fatalf("%s in %s: firing %d is at %v", s.Cron, zone, day, next)
				}
			}
		}
	}
}

func TestWrongLinesAreRefused(t *testing.T) {
	for _, line := range []string{"", "0 1 * *", "0 0 1 * * *", "0 25 * * *", "0 1 * * 8", "0 1 * * 5-7/0", "0 0 30 2 *", "TZ=UTC", "CRON_TZ=UTC 0 1 * * *"} {
		if err := (&Schedule{Name: "x", Cron: line}).Settle(); !msg.BadCron.Is(err) {
			t.Errorf("%q: got %v", line, err)
		}
	}
}

func TestDue(t *testing.T) {
	s, added := settled(t, "0 1 * * *", "UTC", "05:00"), at(t, "2026-01-01 12:00 +00")
	second, third := at(t, "2026-01-02 01:00 +00"), at(t, "2026-01-03 01:00 +00")
	ran := func(status int, closed time.Time, stopped bool) *model.State {
		return &model.State{Run: model.Run{Job: s.JobAt(second), Closed: closed, StopRequested: stopped, Outcome: &model.Outcome{Status: status}}}
	}
	for name, c := range map[string]struct {
		now  time.Time
		last *model.State
		want time.Time
	}{
		"too early":                {now: second.Add(-time.Second)},
		"on time":                  {now: second, want: second},
		"after a sleep":            {now: third.Add(3 * time.Hour), want: third},
		"too close to --until":     {now: second.Add(3*time.Hour + 50*time.Minute)},
		"fired already":            {now: second.Add(time.Hour), last: ran(1, second.Add(time.Minute), false)},
		"the clock was set back":   {now: second, last: ran(1, second.Add(time.Hour), false)},
		"the last run is open":     {now: third, last: ran(124, time.Time{}, false)},
		"the last run ended late":  {now: third.Add(time.Hour), last: ran(124, third.Add(time.Hour), false), want: third},
		"the last run was stopped": {now: third.Add(time.Hour), last: ran(130, third.Add(time.Hour), true)},
		"done":                     {now: third, last: ran(0, second.Add(time.Hour), false)},
	} {
		if got := s.Due(c.now, added, c.last); !got.Equal(c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
	if got := s.Due(second.Add(time.Hour), second.Add(time.Minute), nil); !got.IsZero() {
		t.Errorf("a window that was open before the schedule was added is due: %v", got)
	}
}

func TestAClockThatWasFarAheadSilencesNothing(t *testing.T) {
	s, wrong, now := settled(t, "0 1 * * *", "UTC", ""), at(t, "2036-01-02 01:00 +00"), at(t, "2026-01-02 01:00 +00")
	last := &model.State{Run: model.Run{Job: s.JobAt(wrong), Closed: wrong}}
	if got := s.Due(now, wrong, last); !got.Equal(now) {
		t.Errorf("got %v", got)
	}
}

func TestANightThatUntilHasEndedIsNotBegunAgain(t *testing.T) {
	s, first := settled(t, "0 1-8 * * *", "UTC", "08:00"), at(t, "2026-01-02 01:00 +00")
	for closed, want := range map[time.Duration]time.Time{
		6*time.Hour + 51*time.Minute: {},
		6*time.Hour + 20*time.Minute: first.Add(6 * time.Hour),
		7 * time.Hour:                first.Add(7 * time.Hour),
	} {
		last := &model.State{Run: model.Run{Job: s.JobAt(first), Closed: first.Add(closed), Outcome: &model.Outcome{Status: 124}}}
		if got := s.Due(last.Closed, first, last); !got.Equal(want) {
			t.Errorf("after %v: got %v, want %v", closed, got, want)
		}
	}
}

func TestAddingUntilDoesNotMakeAScheduleDone(t *testing.T) {
	first := at(t, "2026-01-02 01:00 +00")
	last := &model.State{Run: model.Run{Job: settled(t, "0 1 * * *", "UTC", "").JobAt(first), Closed: first, Outcome: &model.Outcome{}}}
	if got := settled(t, "0 1 * * *", "UTC", "08:00").state(last); got != Waiting {
		t.Errorf("it is %s", got)
	}
}

func load(t *testing.T, files testfiles.Tree) ([]*Schedule, string, error) {
	t.Helper()
	dir := t.TempDir()
	files.Write(t, dir)
	cfg, err := config.Load(filepath.Join(dir, "config.yaml"), false, provider.Registry{}, func(string) string { return "value" })
	if err != nil {
		return nil, dir, err
	}
	all, err := Configured(cfg)
	return all, dir, err
}

func TestConfiguredSchedules(t *testing.T) {
	all, dir, err := load(t, testfiles.Tree{
		"config.yaml": "defaults: {max_price: 2, until: 09:00}\nschedules:\n" +
			"  b: {cron: 0 1 * * *, timezone: Asia/Shanghai, until: 8:00, job: jobs/train.yaml}\n" +
			"  a: {cron: '@daily', window: 2h, job: {type: [4090, 3090], env: [KEY]}}\n",
		"jobs/train.yaml": "type: 4090\nworkdir: .\nuntil: 07:00\ncommand: python train.py\n",
	})
	if err != nil {
		t.Fatal(err)
	}
	a, b := all[0], all[1]
	if a.Window != 2*time.Hour || a.Job.Until != "09:00" || len(a.Job.Types) != 2 || !slices.Equal(a.Job.Env, []string{"KEY=value"}) {
		t.Errorf("got %+v", a)
	}
	if b.Window != DefaultWindow || b.Job.Until != "08:00" || b.Job.Name != "b" || b.Job.Workdir != filepath.Join(dir, "jobs") || b.Job.MaxPrice.IsZero() {
		t.Errorf("got %+v", b)
	}

	for entry, want := range map[string]string{
		"{cron: 0 1 * * *}":                                    "needs `job:`",
		"{job: {type: 4090}}":                                  "cron line",
		"{cron: 0 1 * * *, job: none.yaml}":                    "none.yaml",
		"{cron: 0 1 * * *, job: {tipe: 4090}}":                 "line 2",
		"{cron: 0 1 * * *, timezone: Mars, job: {type: 4090}}": "Asia/Shanghai",
		"{cron: 0 25 * * *, job: {type: 4090}}":                "line 2: The cron line",
		"{cron: 0 1 * * *, windows: 1h}":                       "windows",
	} {
		if _, _, err := load(t, testfiles.Tree{"config.yaml": "schedules:\n  x: " + entry}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", entry, err, want)
		}
	}
}

func TestTheFolderKeepsSecretsAndOutlivesADamagedFile(t *testing.T) {
	folder, s := FolderIn(t.TempDir()), settled(t, "0 1 * * *", "", "")
	s.Job.Env = []string{"KEY=secret"}
	if err := folder.Add(s); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(folder.path("broken"), []byte("{"), 0o600); err != nil {
		t.Fatal(err)
	}
	all, err := folder.Beside(nil)
	if !msg.BadFile.Is(err) || len(all) != 1 || !slices.Equal(all[0].Job.Env, s.Job.Env) {
		t.Errorf("got %+v, %v", all, err)
	}
	if all, err = folder.Beside([]*Schedule{settled(t, "@daily", "", "")}); !msg.ScheduleTwice.Is(err) || len(all) != 1 || all[0].Cron != "@daily" {
		t.Errorf("got %+v, %v", all, err)
	}
}

func TestANewerSnipesScheduleKeepsItsNameAndDoesNotRun(t *testing.T) {
	folder := Folder(testfiles.Tree{"night.json": `{"version": 2, "name": "night", "cron": "@daily"}`}.Write(t, t.TempDir()))
	if all, err := folder.List(); !msg.NewerStateFile.Is(err) || len(all) != 0 || !folder.Has("night") {
		t.Errorf("got %+v, %v", all, err)
	}
}
