package background

import (
	"testing"
	"time"
)

func TestWhenAViewerIsEnded(t *testing.T) {
	script := asleep(9, 1, "bash train.sh")
	// launcher has a trainer for the first hour.
	launcher := func(viewer string) func(time.Duration) []Process {
		return func(at time.Duration) []Process {
			all := []Process{script, asleep(11, 9, viewer)}
			if at < time.Hour {
				trainer := asleep(10, 9, "python train.py")
				trainer.IgnoresHangup, trainer.Usage.CPU = true, at
				all = append(all, trainer)
			}
			return all
		}
	}
	alone := func(viewer string, bytesPerHour int64) func(time.Duration) []Process {
		return func(at time.Duration) []Process {
			p := asleep(11, 9, viewer)
			p.Usage.IO = bytesPerHour * int64(at) / int64(time.Hour)
			return []Process{script, p}
		}
	}
	for name, c := range map[string]struct {
		processes func(time.Duration) []Process
		cardsBusy bool
		want      time.Duration
	}{
		"tail":                             {launcher("tail -f train.log"), false, time.Hour + 6*time.Second},
		"watch":                            {launcher("watch nvidia-smi"), false, time.Hour + 6*time.Second},
		"a wish to stay on":                {launcher("tail -f /dev/null"), false, never},
		"another such wish":                {launcher("sleep infinity"), false, never},
		"TensorBoard as the job":           {alone("tensorboard", 0), false, never},
		"the log of work that never began": {alone("tail -f train.log", 0), false, IdleTimeout + 8*time.Second},
		"a log that unseen work writes":    {alone("tail -f train.log", 3), false, never},
		"cards that unseen work uses":      {alone("tail -f train.log", 0), true, never},
	} {
		lookout := Lookout{Command: 9, Tally: &Tally{}, CardsBusy: func() bool { return c.cardsBusy }}
		at := time.Duration(0)
		for at < never && len(lookout.Assess(time.Unix(1e9, 0).Add(at), c.processes(at))) == 0 {
			at += 2 * time.Second
		}
		if at != c.want {
			t.Errorf("%s: it was ended after %v, want %v", name, at, c.want)
		}
	}
}
