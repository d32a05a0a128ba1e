package checkpoint

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/internal/testkit/testfiles"
)

func TestWhatAJobResumesFrom(t *testing.T) {
	one := torch("1")
	lightning := func(dir string) tree {
		return in(dir, tree{"latest": "checkpoint", "checkpoint/mp_rank_00_model_states.pt": one, "checkpoint/zero_pp_rank_0_mp_rank_00_optim_states.pt": one})
	}
	exported := tree{"config.json": "{}", "model.safetensors": safetensors("1"), "training_args.bin": one}
	for name, c := range map[string]struct {
		want   string
		writes []tree
	}{
		"logs and plots":       {"", []tree{{"train.log": "x", "runs/events.out.tfevents.1": "x", "train/args.yaml": "", "train/labels.jpg": "x", "train/results.csv": "x"}}},
		"only settings":        {"", []tree{{"config.json": "{}", "checkpoint-1/config.json": "{}", "epoch.tmp": "1"}}},
		"only samples":         {"", []tree{{"samples/step-900/a.npy": "x", "step-5/a.png": "x", "eval/step-9/x.pt": one, "preds_step9.pt": one, "step-7/eval_results.json": "{}"}}},
		"a counter":            {".", []tree{{"epoch": "3"}, {"samples/step-900/0.txt": "x"}}},
		"answers so far":       {".", []tree{{"config.json": "{}", "predictions.jsonl": "{}"}}},
		"a lower step, later":  {"checkpoint-9", []tree{trainerStep(10), trainerStep(9), {"model.safetensors": safetensors("1")}}},
		"a lower file, later":  {"step_9.pt", []tree{{"step_10.pt": one}, {"step_9.pt": one, "step_11.pt": cutOff(one)}}},
		"an old step scored":   {"checkpoint-2", []tree{trainerStep(1), trainerStep(2), {"checkpoint-1/eval_results.json": "{}", "checkpoint-1/preds.pt": one}}},
		"samples of tensors":   {"step-50", []tree{{"step-50/state": "x"}, {"samples/step-900/x.pt": one, "step-900/0.txt": "x"}}},
		"steps of JSON":        {"step-2", []tree{{"step-1/state.json": "{}", "step-2/state.json": "{}"}}},
		"a torn step":          {"checkpoint-1", []tree{trainerStep(1), without(trainerStep(2), "checkpoint-2/trainer_state.json")}},
		"save_model":           {"checkpoint-100", []tree{in("checkpoint-100", exported)}},
		"save_model, later":    {"checkpoint-1", []tree{trainerStep(1), in("checkpoint-100", exported), in("final", exported)}},
		"a torn rank":          {"global_step1", []tree{deepSpeedStep(1), without(deepSpeedStep(2), "global_step2/mp_rank_00_model_states.pt")}},
		"Ultralytics":          {"train/weights/last.pt", []tree{{"train/args.yaml": "", "train/weights/last.pt": one}, in("train/weights", tree{"best.pt": one, "epoch3.pt": one})}},
		"Lightning":            {"last-v1.ckpt", []tree{{"last.ckpt": one, "epoch=1-step=9.ckpt": one}, {"last-v1.ckpt": one}}},
		"Lightning, DeepSpeed": {"last.ckpt", []tree{lightning("last.ckpt"), lightning("epoch=1-step=9.ckpt"), lightning("best.ckpt")}},
		"Lightning, FSDP":      {"last.ckpt", []tree{{"last.ckpt/__0_0.distcp": one}, {"last.ckpt/.metadata": "", "last.ckpt/meta.pt": one}}},
		"Accelerate, FSDP": {"state", []tree{
			{"state/pytorch_model_fsdp_0/__0_0.distcp": one, "state/random_states_0.pkl": "x"}, {"state/pytorch_model_fsdp_0/.metadata": ""},
		}},
		"every epoch, and every tenth": {"checkpoint.pt", []tree{{"epoch_10.pt": one}, {"checkpoint.pt": one}}},
		"not the best":                 {"state.pt", []tree{{"state.pt": one}, {"best.pt": one}, in("best", exported)}},
		"a file after a step":          {"last.pt", []tree{{"epoch_3/model.pt": one}, {"last.pt": one}, {"samples/epoch_4/a.png": "x", "step-9/x.npy": "x"}}},
		"in a round":                   {"iter_1/checkpoint-1", []tree{in("iter_1", trainerStep(1)), in("iter_1", without(trainerStep(2), "checkpoint-2/trainer_state.json"))}},
		"a smaller step":               {"step-1", []tree{{"step-1/model.pt": one, "step-1/optim.pt": one}, {"step-2/model.pt": one, "step-3/": ""}}},
		"smaller from now on":          {"step-3", []tree{{"step-1/model.pt": one, "step-1/optim.pt": one}, {"step-2/model.pt": one, "step-3/model.pt": one}}},
		"not yet renamed":              {"step-1", []tree{{"step-1/model.pt": one}, {"step-2.tmp/model.pt": one, "last.pt.tmp": one}}},
		"a pair":                       {"pair", []tree{in("pair", tree{"model.pt": one, "optimizer.pt": one})}},
		"DCP":                          {"dcp", []tree{{"dcp/__0_0.distcp": ""}, {"dcp/.metadata": ""}}},
	} {
		t.Run(name, func(t *testing.T) {
			onShelf(t, func(s *shelf) {
				for _, files := range c.writes {
					s.write(files)
				}
				torn, aside, err := SetAsideTorn(s.Context(), Source{Dir: s.dir})
				s.must(err)
				got, err := Newest(Source{Dir: s.dir})
				s.must(err)
				if (got == "") != (c.want == "") || got != "" && got != filepath.Join(s.dir, c.want) {
					s.Errorf("got %q, with %v moved to %s", got, torn, aside)
				}
				if left := testfiles.Read(s, s.dir); len(left) != len(union(c.writes...)) {
					s.Errorf("files were lost: %q", slices.Sorted(maps.Keys(left)))
				}
			})
		})
	}
}

// carry writes files with the time that they had on another computer.
func (s *shelf) carry(files tree, modified time.Time) {
	files.Write(s, s.dir)
	for name := range files {
		s.must(os.Chtimes(filepath.Join(s.dir, name), modified, modified))
	}
}

// listForeign passes the list through JSON, as the agent does.
func (s *shelf) listForeign() (foreign *Foreign) {
	listed, err := ListForeign(Source{Dir: s.dir})
	s.must(err)
	data, err := json.Marshal(listed)
	s.must(err)
	s.must(json.Unmarshal(data, &foreign))
	time.Sleep(time.Until(time.Unix(0, foreign.Since))) // the virtual clock, which dates the files, catches up with the disk's
	return foreign
}

func (s *shelf) wantNewest(foreign *Foreign, want string) {
	s.Helper()
	got, err := Newest(foreign.Exclude(Source{Dir: s.dir}))
	s.must(err)
	if within(s.dir, got) != want {
		s.Errorf("resumes from %q, want %q", got, want)
	}
}

func TestWhatWasThereBeforeARunIsNeitherSavedNorResumedFrom(t *testing.T) {
	const month = 30 * 24 * time.Hour
	for _, age := range []time.Duration{month, -month} {
		t.Run(age.String(), func(t *testing.T) {
			onShelf(t, func(s *shelf) {
				source := Source{Dir: s.dir}
				s.carry(union(trainerStep(900), tree{"base.pt": torch("0"), "broken.pt": "", "notes": "old"}), time.Now().Add(-age))
				foreign := s.listForeign()
				s.wantNewest(foreign, "")

				own := union(trainerStep(50), tree{"notes": "new", "checkpoint-900/eval_results.json": "{}"})
				s.write(own)
				left := s.save(s.writer("r", 1, WriterOptions{Foreign: foreign}), AfterSuccess).LeftOut
				torn, _, err := SetAsideTorn(s.Context(), foreign.Exclude(source))
				if err != nil || len(left)+len(torn) > 0 {
					s.Errorf("left out: %v; set aside: %v, %v", left, torn, err)
				}
				s.wantLatest(own)
				s.wantNewest(foreign, "checkpoint-50")

				s.carry(trainerStep(950), time.Now().Add(-age))
				s.must(foreign.AddArrivals(source))
				rivals, _, err := foreign.SetAsideRivals(source, filepath.Join(s.dir, "checkpoint-50"))
				if err != nil || !slices.Equal(rivals, []string{"checkpoint-900", "checkpoint-950"}) {
					s.Errorf("moved %q, %v", rivals, err)
				}
			})
		})
	}
}

func TestHalfAStepIsNotCompletedByAForeignOneOfItsName(t *testing.T) {
	onShelf(t, func(s *shelf) {
		s.carry(trainerStep(2), time.Now().Add(-time.Hour))
		foreign := s.listForeign()
		s.write(trainerStep(1))
		s.write(without(trainerStep(2), "checkpoint-2/trainer_state.json"))
		s.save(s.writer("r", 1, WriterOptions{Foreign: foreign}), AfterFailure)
		s.wantLatest(trainerStep(1))
	})
}

func TestARestoredCheckpointIsTheRunsOwnAlthoughACopyWasThere(t *testing.T) {
	onShelf(t, func(s *shelf) {
		s.carry(trainerStep(50), time.Now().Add(-time.Hour))
		m := s.byHand(0).Manifest
		foreign := s.listForeign()
		foreign.Adopt(m)
		s.must(foreign.AddArrivals(Source{Dir: s.dir}))
		s.wantNewest(foreign, "checkpoint-50")
	})
}

func TestAScriptThatIsGivenTheFolderFindsNoHigherStepOfAnotherRun(t *testing.T) {
	onShelf(t, func(s *shelf) {
		s.carry(tree{"ckpt_900.pt": torch("0"), "ckpt_1.pt": torch("0"), "model_900.pkl": "0", "input_900.pkl": "0"}, time.Now().Add(-time.Hour))
		foreign := s.listForeign()
		s.write(tree{"config.json": "{}", "ckpt_50.pt": torch("1"), "model_50.pkl": "1", "input_5.pkl": "1"})
		s.wantNewest(foreign, ".")
		rivals, _, err := foreign.SetAsideRivals(Source{Dir: s.dir}, s.dir)
		if err != nil || !slices.Equal(rivals, []string{"ckpt_900.pt", "model_900.pkl"}) {
			s.Errorf("moved %q, %v", rivals, err)
		}
	})
}
