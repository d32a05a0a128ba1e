package metrics

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/joblog"
	"github.com/gpu-snipe/snipe/internal/model/metric"
	"github.com/gpu-snipe/snipe/internal/testkit/testfiles"
)

// samples were written by the real libraries. They lie outside this package, whose source is embedded in the program.
const samples = "../../../e2e/testdata/metrics/"

// Those are TensorBoard 2.20 through PyTorch 2.10, tensorboardX 2.6, Lightning 2.6, Transformers 5.9 with tqdm 4.70, and Ultralytics 8.4.
func TestWhatTheRealLibrariesWrite(t *testing.T) {
	for name, want := range map[string]struct {
		inFiles, inLog []string
		scores         string
		diverged       bool
	}{
		"tensorboard": {
			inFiles: []string{"psnr 0:30 10:31 20:32", "train/loss 0:0.3 1:0.15 2:0.1", "as_tensor 0:0 1:0.0001 2:0.0002", "acc_a 0:0.5 1:0.5 2:0.5", "acc_b 0:0.25 1:0.25 2:0.25"},
			scores:  "acc_a acc_b psnr train/loss",
		},
		"lightning": {
			inFiles: []string{"val_loss 1:2.1299428939819336 3:0.8354365825653076 5:0.348781019449234"},
			inLog:   []string{"train_loss 1:5.8 2:3.75 3:2.07 4:1.42 5:0.797 6:0.598", "val_loss 1:2.13 2:0.835 3:0.349"},
			scores:  "train_loss val_loss",
		},
		"trainer": {
			inFiles: []string{"eval_loss 4:4.478559970855713 8:3.9984960556030273"},
			inLog:   []string{"loss 0.5:5.586 1:5.069 1.5:4.788 2:3.741", "eval_loss 1:4.479 2:3.998"},
			scores:  "eval_loss loss train_loss",
		},
		"diverged": {
			inFiles: []string{"loss 2:6.1357598304748535 4:0 6:0 8:0"}, inLog: []string{"loss 0.5:6.136 1:0 1.5:0 2:0"},
			scores: "eval_loss loss train_loss", diverged: true,
		},
		"ultralytics": {
			inFiles: []string{"train/loss 1:0.66554 2:0.7244 3:0.83186", "metrics/accuracy_top1 1:0.5 2:0.5 3:0.5"},
			scores:  "metrics/accuracy_top1 metrics/accuracy_top5 train/loss val/loss",
		},
	} {
		t.Run(name, func(t *testing.T) {
			var files, log Reader
			files.ReadFiles([]string{samples + name}, true)
			log.ReadLog(joblog.Log(samples+name+"/job.log"), time.Now(), true)
			for reader, wanted := range map[*Reader][]string{&files: want.inFiles, &log: want.inLog} {
				got := strings.Split(curves(reader), "; ")
				if slices.ContainsFunc(wanted, func(curve string) bool { return !slices.Contains(got, curve) }) || (reader.Summary().Diverged() != "") != want.diverged {
					t.Errorf("%q, want %q", got, wanted)
				}
			}
			log.ReadFiles([]string{samples + name}, true)
			scores := slices.DeleteFunc(log.Summary().Names(), func(name string) bool { return !metric.IsScore(name) })
			if slices.Sort(scores); strings.Join(scores, " ") != want.scores {
				t.Errorf("scores: %q", scores)
			}
		})
	}
}

// A file that is caught at any length gives no wrong value, and all the rest once it is whole.
func TestAFileIsReadWhileItIsWritten(t *testing.T) {
	for _, name := range []string{"tensorboard/other/events.out.tfevents.0", "lightning/lightning_logs/version_0/metrics.csv", "trainer/out/checkpoint-8/trainer_state.json"} {
		data, err := os.ReadFile(samples + name)
		if err != nil {
			t.Fatal(err)
		}
		dir := t.TempDir()
		var growing, whole Reader
		for length := range len(data) + 1 {
			testfiles.Tree{filepath.Base(name): string(data[:length])}.Write(t, dir)
			growing.ReadFiles([]string{dir}, true)
		}
		whole.ReadFiles([]string{dir}, true)
		if got := curves(&growing); got != curves(&whole) || got == "" {
			t.Errorf("%s: %s", name, got)
		}
	}
}

func TestAnEarlierJobsFilesAreLeftOut(t *testing.T) {
	r := Reader{Since: time.Now().Add(time.Hour)}
	if r.ReadFiles([]string{samples}, true); len(r.Series) > 0 {
		t.Error(curves(&r))
	}
}
