package assistant

import (
	"cmp"
	"path/filepath"
	"strings"

	"github.com/gpu-snipe/snipe/internal/app"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// cardArguments say which cards are wanted.
type cardArguments struct {
	GPU      word `json:"gpu,omitempty" jsonschema:"GPU models, best first, such as 4090 or 4090,3090"`
	GPUs     word `json:"gpus,omitempty" jsonschema:"cards on each machine; 1 by default"`
	MinVRAM  word `json:"min_vram,omitempty" jsonschema:"the least memory of each card, such as 40G"`
	MaxPrice word `json:"max_price,omitempty" jsonschema:"the most to pay per GPU-hour"`
	On       word `json:"on,omitempty" jsonschema:"accounts, separated by commas; every market by default"`
	Spot     bool `json:"spot,omitempty" jsonschema:"take cheaper machines that can be taken away"`
}

// jobArguments are all that an assistant can say of a job. What is not here, such as the disk's deletion, it cannot ask for.
type jobArguments struct {
	cardArguments
	Command    string   `json:"command" jsonschema:"a shell line, which runs on the GPU machine"`
	Name       word     `json:"name,omitempty" jsonschema:"a name for the run; the same name and command carry an unfinished one on"`
	Workdir    string   `json:"workdir,omitempty" jsonschema:"the folder to send, inside the project, such as ."`
	Data       []string `json:"data,omitempty" jsonschema:"further files or folders to send, inside the project"`
	Install    string   `json:"install,omitempty" jsonschema:"a shell line to run once on each disk, such as pip install -r requirements.txt"`
	Env        []string `json:"env,omitempty" jsonschema:"variables for the job, each as NAME=VALUE"`
	Output     string   `json:"output,omitempty" jsonschema:"the job's folder of results, which is brought back into the project"`
	Checkpoint string   `json:"checkpoint,omitempty" jsonschema:"the job's folder of checkpoints"`
	Image      string   `json:"image,omitempty" jsonschema:"the image to rent"`
	MaxTime    string   `json:"max_time,omitempty" jsonschema:"end the job after this long, such as 2h"`
	Timeout    string   `json:"timeout,omitempty" jsonschema:"give up waiting for a card after this long; 1h by default"`
}

// sweepArguments make a sweep of a job.
type sweepArguments struct {
	Params    []string `json:"params" jsonschema:"each as NAME=A,B,C; every combination is tried in place of {NAME} in the command"`
	Machines  word     `json:"machines,omitempty" jsonschema:"the most machines at once; 1 by default"`
	Samples   word     `json:"samples,omitempty" jsonschema:"try only this many combinations, drawn at random"`
	Metric    string   `json:"metric,omitempty" jsonschema:"the metric that ranks the trials"`
	Maximize  bool     `json:"maximize,omitempty" jsonschema:"more of the metric is better"`
	EarlyStop bool     `json:"early_stop,omitempty" jsonschema:"end the trials that fall behind"`
}

// builder fills a draft in, and keeps the first error.
type builder struct {
	*job.Draft
	err error
}

func (b *builder) set(name string, values ...string) {
	for _, value := range values {
		if value != "" && b.err == nil {
			if err := b.Set(name, value); err != nil {
				b.err = msg.BadArgument.With("name", name, "detail", err)
			}
		}
	}
}

func (b *builder) switchOn(name string, on bool) {
	if on {
		b.set(name, "true")
	}
}

func (a cardArguments) draft() *builder {
	b := &builder{Draft: job.NewDraft()}
	for name, value := range map[string]word{"type": a.GPU, "gpus": a.GPUs, "min-vram": a.MinVRAM, "max-price": a.MaxPrice, "on": a.On} {
		b.set(name, string(value))
	}
	b.switchOn("spot", a.Spot)
	return b
}

// work returns the job, which is a sweep unless that is nil.
func (a jobArguments) work(c *call, budget word, sweep *sweepArguments) (*app.Work, error) {
	for what, path := range map[string]string{"output": a.Output, "checkpoint": a.Checkpoint} {
		if path != "" && (!filepath.IsLocal(path) || strings.HasPrefix(path, "~")) {
			return nil, msg.WantInsideJob.With("what", what)
		}
	}
	for _, entry := range a.Env {
		if !strings.Contains(entry, "=") { // it would be passed on from this computer, and could be printed
			return nil, msg.WantEnvValue.With()
		}
	}
	b := a.draft()
	b.Command = []string{a.Command}
	for name, value := range map[string]string{
		"name": string(a.Name), "workdir": a.Workdir, "install": a.Install, "output": a.Output, "checkpoint": a.Checkpoint, "image": a.Image,
		"max-time": a.MaxTime, "timeout": cmp.Or(a.Timeout, "1h"), "budget": string(budget),
		// Whatever the defaults say, the machine stops after the job, also after one that fails, and its disk stays.
		"then": string(job.Stop), "hold": "0",
	} {
		b.set(name, value)
	}
	b.set("data", a.Data...)
	b.set("env", a.Env...)
	if sweep == nil {
		completed, err := c.app.Complete(b.Draft)
		return &app.Work{Job: completed}, cmp.Or(b.err, err)
	}
	b.set("param", sweep.Params...)
	b.set("machines", string(sweep.Machines))
	b.set("samples", string(sweep.Samples))
	b.set("metric", sweep.Metric)
	b.switchOn("maximize", sweep.Maximize)
	b.switchOn("early-stop", sweep.EarlyStop)
	request, err := c.app.CompleteSweep(b.Draft)
	return &app.Work{Job: request.Job, Trials: request.Trials}, cmp.Or(b.err, err)
}
