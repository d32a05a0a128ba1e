package gpu

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/proc"
)

// maxUnused is how long the child is kept without a reading. While it lives, the driver cannot be unloaded nor a card reset.
const maxUnused = time.Minute

// Reader asks NVML and falls back on nvidia-smi. A lost card can hang or crash NVML's caller, so NVML
// is asked in a child process, which is kept between readings because starting it is what costs.
type Reader struct {
	// NVMLCommand must run [ServeNVML].
	NVMLCommand []string

	mu    sync.Mutex
	child *nvmlChild
	// nvmlErr is why NVML is not asked, for as long as nvidia-smi works.
	nvmlErr error
	smi     smi
}

// Read reads all cards.
func (r *Reader) Read(ctx context.Context, withProcesses bool) (Reading, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if hasNVML && r.nvmlErr == nil && os.Getenv(ReaderEnv) != "nvidia-smi" {
		cards, err := r.askNVML(ctx, withProcesses)
		if err == nil {
			r.child.unused.Reset(maxUnused)
			return Reading{"nvml", cards}, nil
		}
		r.closeChild()
		if ctx.Err() != nil {
			return Reading{}, ctx.Err()
		}
		r.nvmlErr = fmt.Errorf("NVML: %w", err)
	}
	cards, err := r.smi.read(ctx, withProcesses)
	if err != nil {
		err, r.nvmlErr = errors.Join(r.nvmlErr, fmt.Errorf("nvidia-smi: %w", err)), nil
		return Reading{}, err
	}
	return Reading{"nvidia-smi", cards}, nil
}

// Close ends the child. The reader can be used again.
func (r *Reader) Close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closeChild()
}

type nvmlChild struct {
	stdin   io.Closer
	ask     *json.Encoder
	answers *json.Decoder
	kill    context.CancelFunc
	unused  *time.Timer
}

type nvmlAnswer struct {
	Cards []Card `json:"cards"`
	Error string `json:"error,omitempty"`
}

func (r *Reader) closeChild() {
	if r.child != nil {
		r.child.unused.Stop()
		_ = r.child.stdin.Close()
		r.child.kill()
		r.child = nil
	}
}

func (r *Reader) startChild() error {
	ctx, kill := context.WithCancel(context.Background())
	cmd := exec.CommandContext(ctx, r.NVMLCommand[0], r.NVMLCommand[1:]...)
	cmd.SysProcAttr = proc.NewSession()
	stdin, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
		kill()
		return err
	}
	context.AfterFunc(ctx, func() { _ = cmd.Wait() })
	r.child = &nvmlChild{stdin, json.NewEncoder(stdin), json.NewDecoder(stdout), kill, time.AfterFunc(maxUnused, r.Close)}
	return nil
}

func (r *Reader) askNVML(ctx context.Context, withProcesses bool) ([]Card, error) {
	if r.child == nil {
		if err := r.startChild(); err != nil {
			return nil, err
		}
	}
	child := r.child
	return within(ctx, func(context.Context) ([]Card, error) {
		var answer nvmlAnswer
		if child.ask.Encode(withProcesses) != nil || child.answers.Decode(&answer) != nil {
			return nil, errors.New("its process crashed")
		} else if answer.Error != "" {
			return nil, errors.New(answer.Error)
		}
		return answer.Cards, nil
	})
}

// ServeNVML is the child's half of a [Reader]: it answers each line until its input ends.
func ServeNVML(r io.Reader, w io.Writer) error {
	for lines := bufio.NewScanner(r); lines.Scan(); {
		var answer nvmlAnswer
		var err error
		if answer.Cards, err = readNVML(strings.TrimSpace(lines.Text()) == "true"); err != nil {
			answer.Error = err.Error()
		}
		if err := json.NewEncoder(w).Encode(answer); err != nil {
			return err
		}
	}
	return nil
}

// within gives up on read after readTimeout, without waiting for it: a process stuck in the driver cannot even be killed.
func within[T any](ctx context.Context, read func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	type result struct {
		value T
		err   error
	}
	done := make(chan result, 1)
	go func() {
		value, err := read(ctx)
		done <- result{value, err}
	}()
	select {
	case r := <-done:
		return r.value, r.err
	case <-ctx.Done():
		return *new(T), fmt.Errorf("no answer: %w", ctx.Err())
	}
}

func output(ctx context.Context, argv ...string) ([]byte, error) {
	return within(ctx, func(ctx context.Context) ([]byte, error) {
		output, err := exec.CommandContext(ctx, argv[0], argv[1:]...).Output()
		if exit, ok := errors.AsType[*exec.ExitError](err); ok {
			// nvidia-smi reports its errors on standard output.
			err = fmt.Errorf("%w: %s", err, firstLine(string(exit.Stderr)+string(output)))
		}
		return output, err
	})
}
