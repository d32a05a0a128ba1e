package checkpoint

import (
	"testing"
	"time"
)

func TestOnlyNewStateIsProgress(t *testing.T) {
	onShelf(t, func(s *shelf) {
		var base *Manifest
		for i, step := range []struct {
			files tree
			want  bool
		}{
			{tree{"train.log": "1", "done.jsonl": "1"}, true},
			{tree{"train.log": "12"}, false},
			{tree{"done.jsonl": "12"}, true},
			{tree{"last.pt": torch("1"), "run-1/args.yaml": "lr"}, true},
			{tree{"last.pt": torch("1")}, false},
			{tree{"best.pt": torch("1"), "run-2/args.yaml": "lr", "link": "-> last.pt"}, false},
			{tree{"metrics.csv": "1", "a.png": "x", "wandb/run-2/meta.json": "{}"}, false},
			{tree{"last.pt": torch("2")}, true},
			{tree{"shard-3.done": ""}, true},
		} {
			s.write(step.files)
			saved := s.save(s.writer("r", i+1, WriterOptions{Base: base}), AfterSuccess)
			base = saved.Manifest
			if saved.Progressed != step.want {
				s.Errorf("step %d: progress is not %v", i, step.want)
			}
		}

		other, err := NewWriter(s.Context(), s, WriterOptions{Origin: Origin{Name: "other", RunID: "o", Attempt: 1}, Base: base})
		s.must(err)
		saved, err := other.Save(s.Context(), Source{Dir: s.dir}, DuringJob, time.Now(), nil)
		if err != nil || saved.Manifest == nil || saved.Progressed {
			s.Errorf("what another name's checkpoint had: %+v, %v", saved, err)
		}
	})
}
