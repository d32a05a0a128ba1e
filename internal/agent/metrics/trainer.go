package metrics

import (
	"encoding/json"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/internal/model/metric"
)

// trainerState is Hugging Face's trainer_state.json. Each has the whole history up to its checkpoint.
type trainerState struct{}

// bareNonNumber is how Python writes what JSON has no word for.
var bareNonNumber = regexp.MustCompile(`(":\s*)(NaN|-?Infinity)`)

func (trainerState) read(r *Reader, f *os.File) {
	const largest = 64 << 20
	var state struct {
		GlobalStep float64                      `json:"global_step"`
		MaxSteps   float64                      `json:"max_steps"`
		History    []map[string]json.RawMessage `json:"log_history"`
	}
	data, err := io.ReadAll(io.LimitReader(f, largest))
	if err != nil || json.Unmarshal(bareNonNumber.ReplaceAll(data, []byte(`$1"$2"`)), &state) != nil {
		return
	}
	for _, row := range state.History {
		var step, value metric.Value
		// The closing row has averages, which are no points of a curve.
		if row["train_runtime"] != nil || json.Unmarshal(row["step"], &step) != nil {
			continue
		}
		for _, name := range slices.Sorted(maps.Keys(row)) {
			if counterRank(name) == 0 && value.UnmarshalJSON(row[name]) == nil {
				r.add(name, float64(step), float64(value))
			}
		}
	}
	if r.lines.bars.progress().Total == 0 && state.MaxSteps > 0 { // a bar is fresher
		r.setProgress(r.files.count.follow(pair{value: state.GlobalStep, total: state.MaxSteps}, time.Now()))
	}
}
