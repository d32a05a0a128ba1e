package metrics

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/joblog"
)

func logOf(t testing.TB, text string) joblog.Log {
	t.Helper()
	path := filepath.Join(t.TempDir(), "job.log")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return joblog.Log(path)
}

// curves writes each series as NAME STEP:VALUE….
func curves(r *Reader) string {
	var all []string
	for _, s := range r.Distinct() {
		text := s.Name
		for _, p := range s.Points() {
			text += " " + p.Step.Exact() + ":" + p.Value.Exact()
		}
		all = append(all, text)
	}
	return strings.Join(all, "; ")
}

func TestWhatJobsPrint(t *testing.T) {
	for text, want := range map[string]string{
		"loss: 0.31\nloss=3e-2\n":                                                                  "loss 1:0.31 2:0.03",
		"step 100 | Train Loss 2.5 | Val Acc: 91.5%\n":                                             "train_loss 100:2.5; val_acc 100:91.5",
		"{'loss': '0.5', 'grad_norm': nan, 'epoch': 2}\n":                                          "loss 2:0.5; grad_norm 2:NaN",
		`{"step": 7, "eval/f1": 0.8}`:                                                              "eval/f1 7:0.8",
		"Epoch [3/10] loss：tensor(0.25, device='cuda:0')\n":                                        "loss 3:0.25",
		"\x1b[32mloss\x1b[0m: -1.5.\r\n":                                                           "loss 1:-1.5",
		"epoch 1 step 9 loss 2\nepoch 2 step 9 loss 1\n":                                           "loss 1:2 2:1",
		"train.py:45 at 12:30:01 torch=2.1.0 took: 30ms on cuda:0, it is 5\n":                      "",
		" 10%|█  | 1/10 [00:01<00:09, 1it/s, loss=3]\r 20%|█  | 2/10 [00:02<00:08, 1it/s, loss=2]": "loss 1:3 2:2",
	} {
		var r Reader
		if r.ReadLog(logOf(t, text), time.Now(), true); curves(&r) != want {
			t.Errorf("%q: %s", text, curves(&r))
		}
	}
}

func TestHalfALineWaitsAndAnotherProcessGoesOn(t *testing.T) {
	var first Reader
	first.ReadLog(logOf(t, "epoch 1/4 loss: 0.5\nepoch 2/4 loss: 0.2"), time.Now(), false)
	if got := curves(&first); got != "loss 1:0.5" {
		t.Error(got)
	}
	second := Reader{Record: first.Record, LogRead: first.LogRead}
	began := time.Now()
	const whole = "epoch 1/4 loss: 0.5\nepoch 2/4 loss: 0.25\n"
	second.ReadLog(logOf(t, whole), began, false)
	second.ReadLog(logOf(t, whole+"epoch 3/4 loss: 0.125\n"), began.Add(time.Minute), false)
	if got, p := curves(&second), second.Progress; got != "loss 1:0.5 2:0.25 3:0.125" || p.Done != 3 || p.Total != 4 || p.SecondsLeft != 60 {
		t.Errorf("%s, %+v", got, p)
	}
}

func TestAnEpochsBarIsNotTheJobsProgress(t *testing.T) {
	var r Reader
	r.ReadLog(logOf(t, "Epoch 1:  50%|#| 5/10 [00:01<00:01, 5it/s]\r"), time.Now(), false)
	if r.Progress.Total != 0 {
		t.Errorf("%+v", r.Progress)
	}
	r = Reader{}
	r.ReadLog(logOf(t, " 1%|#| 5/500 [00:36<1:00:00, 7s/it]\r 50%|#| 1/2 [00:01<00:01, 1it/s]\r"), time.Now(), false)
	if p := r.Progress; p.Done != 5 || p.Total != 500 || p.SecondsLeft != 3600 {
		t.Errorf("%+v", p)
	}
}

func FuzzLog(f *testing.F) {
	f.Add("epoch 1/inf step nan/3 loss: 1e999\n 5%|| nan/inf [<::,a=1]\rloss=1")
	f.Fuzz(func(t *testing.T, text string) {
		var r Reader
		for line := range strings.Lines(text) {
			r.readLine(line, time.Time{})
		}
		for _, s := range r.Distinct() {
			if len(s.Points()) == 0 || !s.Last.Step.Finite() {
				t.Errorf("%+v", s)
			}
		}
	})
}

// BenchmarkReading reports the share of a core that a job takes which redraws a bar ten times a second and prints ten lines a second,
// in a folder of 2,000 files that is read once a second.
func BenchmarkReading(b *testing.B) {
	dir, path := b.TempDir(), logOf(b, "")
	for i := range 2000 {
		folder := filepath.Join(dir, fmt.Sprint(i%50))
		if err := errors.Join(os.MkdirAll(folder, 0o700), os.WriteFile(filepath.Join(folder, fmt.Sprint(i)), nil, 0o600)); err != nil {
			b.Fatal(err)
		}
	}
	log, err := os.OpenFile(string(path), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		b.Fatal(err)
	}
	defer log.Close()
	var r Reader
	var busy time.Duration
	began, step := time.Now(), 0
	for b.Loop() {
		for range 10 {
			step++
			fmt.Fprintf(log, "\r 45%%|████▌     | %d/1000000 [00:12<00:15, 36.2it/s, loss=%d]", step, step%97)
			fmt.Fprintf(log, "\n{'loss': 0.%d, 'grad_norm': 1.5, 'learning_rate': 3e-05, 'step': %d}\n", step, step)
		}
		time.Sleep(time.Second)
		at := time.Now()
		r.ReadLog(path, at, false)
		r.ReadFiles([]string{dir}, false)
		if err := protocol.WriteJSON(filepath.Join(dir, "metrics.json"), &r); err != nil {
			b.Fatal(err)
		}
		busy += time.Since(at)
	}
	b.ReportMetric(100*busy.Seconds()/time.Since(began).Seconds(), "%core")
}
