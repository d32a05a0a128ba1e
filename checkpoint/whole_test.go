package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/internal/testkit/testfiles"
)

func TestATornFileKeepsItsLastGoodVersion(t *testing.T) {
	onShelf(t, func(s *shelf) {
		good := tree{"last.pt": torch("1"), "m.safetensors": safetensors("1"), "e.ckpt": torch("1"), "checkpoint": torch("1"), "notes": "1"}
		s.write(good)
		s.byHand(0)
		s.write(tree{
			"last.pt": cutOff(torch("2")), "m.safetensors": cutOff(safetensors("2222")), "e.ckpt": "", "checkpoint": "P", "notes": "2",
			"new.pt": cutOff(torch("2")), "link.pt": "-> new.pt", ".tmpAb12Cd": safetensors("2"),
		})
		if left := s.byHand(0).LeftOut; len(left) != 7 {
			s.Errorf("left out: %v", left)
		}
		s.wantLatest(union(good, tree{"notes": "2"}))
	})
}

func trainerStep(step int) tree {
	return in(fmt.Sprint("checkpoint-", step), tree{
		"config.json": "{}", "model.safetensors": safetensors(fmt.Sprint("step ", step)), "optimizer.pt": torch(fmt.Sprint(step)), "training_args.bin": torch(""),
		"rng_state_0.pth": torch(""), "rng_state_1.pth": torch(""), "trainer_state.json": fmt.Sprintf(`{"global_step": %d}`, step),
	})
}

func deepSpeedStep(step int) tree {
	return union(tree{"latest": fmt.Sprint("global_step", step)}, in(fmt.Sprint("global_step", step), tree{
		"mp_rank_00_model_states.pt": torch(fmt.Sprint(step)), "bf16_zero_pp_rank_0_mp_rank_00_optim_states.pt": torch("0"), "bf16_zero_pp_rank_1_mp_rank_00_optim_states.pt": torch("1"),
	}))
}

func TestATornSetIsNeverSavedAndADoubtfulOneWaitsOnlyForTheJob(t *testing.T) {
	const rank1 = "global_step2/bf16_zero_pp_rank_1_mp_rank_00_optim_states.pt"
	dcp := func(dir, version string) []tree {
		return []tree{in(dir, tree{"__0_0.distcp": version, "__1_0.distcp": version}), in(dir, tree{".metadata": "__0_0.distcp __1_0.distcp " + version})}
	}
	shards := func(version string) tree {
		return tree{"model-00001-of-00002.safetensors": safetensors(version), "model-00002-of-00002.safetensors": safetensors(version)}
	}
	orbax := func(dir string) tree {
		return in(dir, tree{"_CHECKPOINT_METADATA": "{}", "default/d/0": dir, "commit_success.txt": ""})
	}
	two := trainerStep(2)
	for name, c := range map[string]struct {
		first []tree
		// half is written first, and rest completes it.
		half, rest tree
		undo       string
		// doubtful is set if the half could be all that was meant.
		doubtful bool
	}{
		"Trainer, no state":       {first: []tree{trainerStep(1)}, half: without(two, "checkpoint-2/trainer_state.json"), rest: two},
		"Trainer, torn state":     {first: []tree{trainerStep(1)}, half: union(two, tree{"checkpoint-2/trainer_state.json": `{"glo`}), rest: two},
		"Trainer, torn optimizer": {first: []tree{trainerStep(1)}, half: union(two, tree{"checkpoint-2/optimizer.pt": cutOff(torch("2"))}), rest: two},
		"Trainer, a late rank":    {first: []tree{trainerStep(1)}, half: without(two, "checkpoint-2/rng_state_1.pth"), rest: two, doubtful: true},
		"Trainer, no weights":     {first: []tree{trainerStep(1)}, half: in("checkpoint-2", tree{"config.json": "{}", ".tmpAb12Cd": "x"}), rest: two, undo: "checkpoint-2/.tmpAb12Cd"},
		"shards, one missing":     {first: []tree{{"a": "1"}}, half: without(shards("2"), "model-00002-of-00002.safetensors"), rest: shards("2")},
		"Trainer, marked":         {first: []tree{trainerStep(1)}, half: union(two, tree{"checkpoint-2/checkpoint-is-incomplete.txt": ""}), undo: "checkpoint-2/checkpoint-is-incomplete.txt"},
		"DeepSpeed, a late rank":  {first: []tree{deepSpeedStep(1)}, half: without(deepSpeedStep(2), rank1), rest: deepSpeedStep(2)},
		"DeepSpeed, a torn rank":  {first: []tree{deepSpeedStep(1)}, half: union(deepSpeedStep(2), tree{rank1: "PK", "latest": ""}), rest: deepSpeedStep(2)},
		"DeepSpeed, not named":    {first: []tree{deepSpeedStep(1)}, half: without(deepSpeedStep(2), "latest"), rest: deepSpeedStep(2), doubtful: true},
		"DCP, a new folder":       {first: dcp("a", "1"), half: dcp("b", "2")[0], rest: dcp("b", "2")[1]},
		"DCP, in place":           {first: dcp(".", "1"), half: tree{"__0_0.distcp": "2"}, rest: dcp(".", "2")[1]},
		"shards":                  {first: []tree{shards("1")}, half: union(shards("2"), tree{"model-00002-of-00002.safetensors": ""}), rest: shards("2")},
		"Orbax, temporary":        {first: []tree{orbax("1")}, half: orbax("2.orbax-checkpoint-tmp-0"), rest: orbax("2"), undo: "2.orbax-checkpoint-tmp-0"},
		"Orbax, uncommitted":      {first: []tree{orbax("1")}, half: without(orbax("2"), "2/commit_success.txt"), rest: orbax("2")},
		"Trainer, in a round":     {first: []tree{in("iter_1", trainerStep(1))}, half: in("iter_1", without(two, "checkpoint-2/trainer_state.json")), rest: in("iter_1", two)},
		"anyone's":                {first: []tree{{"step-1/a": "1", "step-1/b": "1"}}, half: tree{"step-2/a": "2"}, rest: tree{"step-2/b": "2"}, doubtful: true},
	} {
		for _, moment := range []Moment{DuringJob, AfterFailure, ByHand} {
			t.Run(fmt.Sprint(name, moment), func(t *testing.T) {
				onShelf(t, func(s *shelf) {
					for _, files := range c.first {
						s.write(files)
					}
					w := s.writer("r", 1, WriterOptions{})
					s.save(w, moment)
					s.write(c.half)
					left := s.save(w, moment).LeftOut
					if c.doubtful && moment != DuringJob {
						s.wantLatest(testfiles.Read(s, s.dir))
					} else {
						s.wantLatest(union(c.first...))
						if !slices.ContainsFunc(left, func(out LeftOut) bool { return out.Vital }) {
							s.Errorf("left out: %v", left)
						}
					}

					s.write(c.rest)
					if c.undo != "" {
						s.remove(c.undo)
					}
					s.save(w, moment)
					s.wantLatest(testfiles.Read(s, s.dir))
				})
			})
		}
	}
}

func TestWhatIsNotProvenTornIsSavedAndNotSetAside(t *testing.T) {
	state := func(text string) tree { return union(trainerStep(2), tree{"checkpoint-2/trainer_state.json": text}) }
	exported := tree{"config.json": "{}", "model.safetensors": safetensors("5"), "training_args.bin": torch("")}
	for name, writes := range map[string][]tree{
		"NaN and Infinity":     {state(`{"global_step": 2, "log": [NaN, Infinity, -Infinity]}`)},
		"a renamed step":       {state(`{"global_step": 7}`)},
		"an unknown state":     {state(`step: 2`)},
		"save_model":           {in("checkpoint-100", exported)},
		"save_model, later":    {trainerStep(1), in("checkpoint-100", exported)},
		"an optimizer by hand": {in("checkpoint-1", union(exported, tree{"optimizer.pt": torch("1")}))},
		"an adapter":           {trainerStep(1), in("checkpoint-2", tree{"adapter_config.json": "{}", "adapter_model.safetensors": safetensors("2")})},
		"weights deleted":      {without(trainerStep(1), "checkpoint-1/model.safetensors")},
		"a smaller step":       {{"step-1/model.pt": torch("1"), "step-1/optim.pt": torch("1")}, {"step-2/model.pt": torch("2")}},
		"DeepSpeed, no latest": {without(deepSpeedStep(1), "latest"), without(deepSpeedStep(2), "latest")},
		"DeepSpeed's ending":   {{"my_optim_states.pt": torch("1")}},
		"DCP, many archives":   {{"d/__0_0.distcp": torch("1") + torchFile("archive", "", "2", "3")}, {"d/.metadata": "__0_0.distcp"}},
		"DCP, copied":          {{"d/.metadata": "__0_0.distcp", "d/__0_0.distcp": torch("1")}},
		"DCP, rank by rank":    {{"d/__0.metadata": "x", "d/__0_0.distcp": torch("1")}},
		"a stale index":        {{"model.safetensors.index.json": `{"weight_map":{"a":"model-00001-of-00002.safetensors"}}`, "model.safetensors": safetensors("1")}},
		"stale shards":         {{"m-00001-of-00001.bin": torch("1"), "m-00002-of-00003.bin": torch("1")}},
		"temporary names":      {{"model.tmp": torch("1"), "run.tmp/a": "1", ".tmp_final": "1", "tmp-checkpoint-5/model.pt": torch("1"), "step-1/notes.tmp": "1"}},
		"ranks":                {{"0/a": "", "0/b": "", "1/a": ""}},
		"no formats":           {{"model.pt": "\x80\x02\x8a\nlegacy", "w.safetensors": noise(1, 100), "data.zip": "PK\x03\x04 cut off", ".metadata": "x"}},
	} {
		for _, moment := range []Moment{DuringJob, AfterFailure, AfterSuccess, ByHand} {
			t.Run(fmt.Sprint(name, moment), func(t *testing.T) {
				onShelf(t, func(s *shelf) {
					for _, files := range writes {
						s.write(files)
					}
					if moment == DuringJob {
						time.Sleep(2 * settleTime)
					}
					left := s.saveFrom(Source{Dir: s.dir}, moment).LeftOut
					torn, _, err := SetAsideTorn(s.Context(), Source{Dir: s.dir})
					if err != nil || len(left)+len(torn) > 0 {
						s.Errorf("left out: %v; set aside: %v, %v", left, torn, err)
					}
					s.wantLatest(union(writes...))
				})
			})
		}
	}
}

func TestWhatLooksUnfinishedIsDueOnceItHasSettled(t *testing.T) {
	for _, later := range []tree{{"step-2/model.pt": torch("2")}, {"final.tmp": "2"}} {
		t.Run(fmt.Sprint(slices.Collect(maps.Keys(later))), func(t *testing.T) {
			onShelf(t, func(s *shelf) {
				first := in("step-1", tree{"model.pt": torch("1"), "optim.pt": torch("1")})
				s.write(first)
				s.write(later)
				w, source := s.writer("r", 1, WriterOptions{}), Source{Dir: s.dir}
				s.save(w, DuringJob)
				s.wantLatest(first)
				if w.Due(source) {
					s.Error("due at once")
				}
				time.Sleep(settleTime + time.Second)
				if !w.Due(source) {
					s.Error("not due")
				}
				s.save(w, DuringJob)
				s.wantLatest(union(first, later))
				if w.Due(source) {
					s.Error("due again")
				}
			})
		})
	}
}

func TestAFailedJobsLastSaveTakesAllThatIsWhole(t *testing.T) {
	onShelf(t, func(s *shelf) {
		w := s.writer("r", 1, WriterOptions{})
		s.write(tree{"answers.out": "42"})
		s.save(w, AfterFailure)
		s.wantLatest(tree{"answers.out": "42"})

		s.write(tree{"scores.json": "{}", "last.pt": cutOff(torch("1")), "best.pt.tmp": cutOff(torch("1"))})
		left := s.save(w, AfterFailure).LeftOut
		s.wantLatest(tree{"answers.out": "42", "scores.json": "{}"})
		if !slices.Equal(pathsOf(left), []string{"best.pt.tmp", "last.pt"}) || left[0].Vital || !left[1].Vital {
			s.Errorf("left out: %v", left)
		}
	})
}

func TestAModelMayGiveWayToASmallFileOfAnotherKind(t *testing.T) {
	onShelf(t, func(s *shelf) {
		for _, content := range []string{torch("1"), "step-5"} {
			s.write(tree{"checkpoint": content})
			s.byHand(0)
			s.wantLatest(tree{"checkpoint": content})
		}
	})
}

func TestTheLastSetOutlivesItsDeletionUntilAnotherIsWhole(t *testing.T) {
	onShelf(t, func(s *shelf) {
		s.write(trainerStep(1))
		w := s.writer("r", 1, WriterOptions{})
		s.save(w, DuringJob)
		for _, change := range []func(){
			func() { s.remove("checkpoint-1/optimizer.pt") },
			func() { s.remove("checkpoint-1") },
			func() { s.write(without(trainerStep(2), "checkpoint-2/trainer_state.json")) },
		} {
			change()
			s.write(tree{"progress": fmt.Sprint(time.Now())})
			s.save(w, DuringJob)
			s.wantLatest(union(trainerStep(1), tree{"progress": testfiles.Read(s, s.dir)["progress"]}))
		}
	})
}

func TestARotationDuringAnUploadHarmsNothing(t *testing.T) {
	for _, files := range []int{transfers + 2, maxOpen + 2*transfers} {
		t.Run(fmt.Sprint(files), func(t *testing.T) {
			onShelf(t, func(s *shelf) {
				step := func(n int) tree {
					all := tree{}
					for i := range files {
						all[fmt.Sprint("step-", n, "/", i)] = fmt.Sprint(n, i) + strings.Repeat(" ", (transfers+2)*pieceSize/files)
					}
					return all
				}
				s.write(step(1))
				rotate := sync.OnceFunc(func() {
					step(2).Write(s, s.dir)
					s.remove("step-1")
				})
				s.before = func(verb, key string) error {
					if verb == "put" && strings.Contains(key, "/pieces/") {
						rotate()
					}
					return nil
				}
				s.save(s.writer("r", 1, WriterOptions{}), AfterFailure)
				dir := s.TempDir()
				_, err := s.restore(dir)
				if got := testfiles.Read(s, dir); err != nil || !maps.Equal(got, step(1)) && (files < maxOpen || !maps.Equal(got, step(2))) {
					s.Errorf("%d files came back, %v", len(got), err)
				}
			})
		})
	}
}

// rewriteAtEachPut is a trainer that rewrites a file, which is too large to be read in one go, sooner than it can be sent.
func (s *shelf) rewriteAtEachPut(name string) {
	var mu sync.Mutex
	version := 0
	s.before = func(verb, key string) error {
		mu.Lock()
		defer mu.Unlock()
		if verb != "put" || !strings.Contains(key, "/pieces/") && version > 0 {
			return nil
		}
		file, err := os.OpenFile(filepath.Join(s.dir, name), os.O_WRONLY, 0)
		version++
		for i := 0; i < transfers+2 && err == nil; i++ {
			_, err = file.WriteAt([]byte{byte(version), byte(i)}, int64(i*pieceSize))
		}
		return errors.Join(err, file.Close(), os.Chtimes(file.Name(), time.Time{}, time.Unix(int64(version), 0)))
	}
	s.must(s.before("put", ""))
}

func TestAFileThatIsRewrittenSoonerThanItIsSentIsCopiedFirst(t *testing.T) {
	onShelf(t, func(s *shelf) {
		s.write(tree{"w": "good"})
		w := s.writer("r", 1, WriterOptions{})
		s.save(w, AfterFailure)
		s.rewriteAtEachPut("w")
		left := s.save(w, AfterFailure).LeftOut
		dir := s.TempDir()
		_, err := s.restore(dir)
		s.must(err)
		got := testfiles.Read(s, dir)["w"]
		if scratch := scratchFile(s.dir, int64(transfers+2)*pieceSize); scratch == nil { // there is no room for a copy
			tree{"w": "good"}.Check(s, dir)
			return
		} else if s.must(scratch.Close()); len(left) > 0 || len(got) < pieceSize {
			s.Fatalf("left out: %v", left)
		}
		for at := 0; at < len(got); at += pieceSize {
			if got[at] != got[0] {
				s.Errorf("versions %d and %d are mixed", got[0], got[at])
			}
		}
	})
}

func TestFilesThatNeverHoldStillBlockNoOthers(t *testing.T) {
	onShelf(t, func(s *shelf) {
		s.write(union(trainerStep(1), tree{"busy": "good"}))
		w := s.writer("r", 1, WriterOptions{})
		s.save(w, DuringJob)
		ctx, stop := context.WithCancel(s.Context())
		var writing sync.WaitGroup
		writing.Go(func() {
			for text := "x"; ctx.Err() == nil; text += "x" {
				s.write(tree{"busy": text})
				for _, name := range []string{"train.log", "checkpoint-2/eval.log"} {
					log, err := os.OpenFile(filepath.Join(s.dir, name), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o644)
					if err == nil {
						_, err = log.WriteString("a line\n")
						s.must(errors.Join(err, log.Close()))
					}
				}
				time.Sleep(50 * time.Millisecond)
			}
		})
		s.write(trainerStep(2))
		time.Sleep(time.Second)
		s.save(w, DuringJob)
		stop()
		writing.Wait()

		dir := s.TempDir()
		_, err := s.restore(dir)
		s.must(err)
		got := testfiles.Read(s, dir)
		if log := got["train.log"]; log == "" || !strings.HasPrefix(testfiles.Read(s, s.dir)["train.log"], log) {
			s.Errorf("the log is %q", log)
		}
		if !maps.Equal(without(without(got, "train.log"), "checkpoint-2/eval.log"), union(trainerStep(1), trainerStep(2), tree{"busy": "good"})) {
			s.Errorf("got %q", slices.Sorted(maps.Keys(got)))
		}
	})
}

func TestWhatWasCompletedAfterTheScanIsNotSavedAsScanned(t *testing.T) {
	for _, age := range []time.Duration{0, 2 * setQuiet} {
		t.Run(fmt.Sprint(age), func(t *testing.T) {
			onShelf(t, func(s *shelf) {
				rest := tree{"checkpoint-2/trainer_state.json": trainerStep(2)["checkpoint-2/trainer_state.json"], "state.json": "22", "state.csv": "22"}
				s.write(union(trainerStep(1), tree{"state.json": "1", "state.csv": "1"}))
				w := s.writer("r", 1, WriterOptions{})
				s.save(w, DuringJob)
				s.write(without(trainerStep(2), "checkpoint-2/trainer_state.json"))
				time.Sleep(age)
				if age == 0 {
					s.write(tree{"state.json": "", "state.csv": ""})
				}
				s.once("put", "/saving/", func() {
					s.write(rest)
					time.Sleep(2 * setQuiet)
				})
				s.save(w, DuringJob)
				s.wantLatest(testfiles.Read(s, s.dir))
			})
		})
	}
}

func TestAFolderOfManyCheckpointsIsNoStepWhateverItIsCalled(t *testing.T) {
	onShelf(t, func(s *shelf) {
		s.dir = filepath.Join(s.dir, "checkpoints_0412")
		s.write(tree{"e1.pt": torch("1"), "e2.pt": cutOff(torch("2"))})
		s.byHand(0)
		s.wantLatest(tree{"e1.pt": torch("1")})
	})
}

func TestAStepThatWasDeletedStaysBesideASmallerOne(t *testing.T) {
	onShelf(t, func(s *shelf) {
		first := in("step-1", tree{"model.pt": torch("1"), "optim.pt": torch("1")})
		s.write(first)
		w := s.writer("r", 1, WriterOptions{})
		s.save(w, DuringJob)
		s.remove("step-1")
		s.write(tree{"step-2/model.pt": torch("2")})
		m := s.save(w, AfterFailure).Manifest
		s.wantLatest(union(first, tree{"step-2/model.pt": torch("2")}))
		if got := m.NewestIn(Source{}); got != "step-1" {
			s.Errorf("resumes from %q", got)
		}
	})
}

func TestAFileThatStaysTornBlocksNothingForLong(t *testing.T) {
	onShelf(t, func(s *shelf) {
		s.write(tree{"state.dat": "1", "best.pt": ""})
		time.Sleep(2 * settleTime)
		s.save(s.writer("r", 1, WriterOptions{}), DuringJob)
		s.wantLatest(tree{"state.dat": "1"})
	})
}
