package protocol

import (
	"bytes"
	"encoding/gob"
	"os"
	"path/filepath"

	"github.com/gpu-snipe/snipe/internal/base/atomicfile"
	"github.com/gpu-snipe/snipe/internal/base/transfer"
)

// Baseline tells what a run's job has written in its --output from what was there before. A run has one on each disk.
type Baseline struct {
	// Path is the output, made absolute.
	Path string
	// Attempt is the run's latest on this disk.
	Attempt   int
	Selection transfer.Selection
}

func baselinePath(root, run string) string {
	return filepath.Join(root, "baselines", filepath.Base(run))
}

// ReadBaseline finds none if the run's job has not begun on this disk, or has another output.
func ReadBaseline(root, run, output string) (b Baseline, found bool) {
	data, err := os.ReadFile(baselinePath(root, run))
	if err != nil || gob.NewDecoder(bytes.NewReader(data)).Decode(&b) != nil || b.Path != output {
		return Baseline{}, false
	}
	return b, true
}

func (b Baseline) Write(root, run string) error {
	var data bytes.Buffer
	if err := gob.NewEncoder(&data).Encode(b); err != nil {
		return err
	}
	path := baselinePath(root, run)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return atomicfile.Write(path, data.Bytes())
}
