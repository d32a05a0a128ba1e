// Package gpu reads a machine's NVIDIA cards and judges whether they are fit for a job.
package gpu

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"
)

// Card is one GPU at one moment. A nil figure is unknown, which is not zero.
type Card struct {
	Index int    `json:"index"`
	UUID  string `json:"uuid,omitempty"`
	Name  string `json:"name"`

	MemoryTotalMiB *int `json:"memory_total_mib"`
	// MemoryUsedMiB leaves out what the driver reserves for itself.
	MemoryUsedMiB *int `json:"memory_used_mib"`
	MemoryFreeMiB *int `json:"memory_free_mib"`
	LoadPercent   *int `json:"load_percent"`
	TemperatureC  *int `json:"temperature_c"`
	PowerW        *int `json:"power_w"`

	// Slowed is set while the hardware holds its own clocks down for heat or power.
	Slowed bool `json:"slowed,omitempty"`
	// Fault is why the card cannot be trusted with a job, in the driver's terms.
	Fault string `json:"fault,omitempty"`
}

// Reading is all of a machine's cards, in PCI bus order.
type Reading struct {
	Source string `json:"source"` // nvml or nvidia-smi
	Cards  []Card `json:"cards"`
}

// The faults that both readers find.
const (
	faultECC   = "uncorrected ECC errors"
	faultRemap = "memory row remapping failed"
)

// slowdownBits are the clock event reasons that mean trouble: hardware slowdown, heat and power brake.
const slowdownBits = 0x8 | 0x40 | 0x80

// readTimeout allows for a driver that has to wake eight cards first.
const readTimeout = 45 * time.Second

// ReaderEnv is the variable that, set to nvidia-smi, keeps NVML from being tried.
const ReaderEnv = "SNIPE_GPU_READER"

// Read asks NVML and falls back on nvidia-smi. A lost card can hang or crash NVML's caller,
// so NVML is asked in a child process: nvmlCommand must run [PrintNVML].
func Read(ctx context.Context, nvmlCommand []string) (Reading, error) {
	var nvmlErr error
	if hasNVML && os.Getenv(ReaderEnv) != "nvidia-smi" {
		var cards []Card
		output, err := output(ctx, nvmlCommand...)
		if nvmlErr = err; err == nil {
			if nvmlErr = json.Unmarshal(output, &cards); nvmlErr == nil {
				return Reading{"nvml", cards}, nil
			}
		}
		nvmlErr = fmt.Errorf("NVML: %w", nvmlErr)
	}
	cards, err := readSMI(ctx)
	if err != nil {
		return Reading{}, errors.Join(nvmlErr, fmt.Errorf("nvidia-smi: %w", err))
	}
	return Reading{"nvidia-smi", cards}, nil
}

// PrintNVML is the child's half of [Read].
func PrintNVML(w io.Writer) error {
	cards, err := readNVML()
	if err != nil {
		return err
	}
	return json.NewEncoder(w).Encode(cards)
}

func output(ctx context.Context, argv ...string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	type result struct {
		output []byte
		err    error
	}
	done := make(chan result, 1)
	go func() {
		output, err := exec.CommandContext(ctx, argv[0], argv[1:]...).Output()
		if exit, ok := errors.AsType[*exec.ExitError](err); ok {
			// nvidia-smi reports its errors on standard output.
			err = fmt.Errorf("%w: %s", err, firstLine(string(exit.Stderr)+string(output)))
		}
		done <- result{output, err}
	}()
	select {
	case r := <-done:
		return r.output, r.err
	case <-ctx.Done(): // a process stuck in the driver cannot even be killed
		return nil, fmt.Errorf("no answer: %w", ctx.Err())
	}
}
