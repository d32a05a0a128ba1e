package job

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/model/metric"
	"github.com/gpu-snipe/snipe/internal/model/params"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// Sweep is what the user asks of a sweep besides its job.
type Sweep struct {
	Params    []string `json:"param,omitempty"`
	ParamFile string   `json:"param_file,omitempty"`
	Samples   int      `json:"samples,omitempty"`
	Machines  int      `json:"machines,omitempty"`
	TrialGPUs int      `json:"trial_gpus,omitempty"`
	Metric    string   `json:"metric,omitempty"`
	Maximize  bool     `json:"maximize,omitempty"`
	Minimize  bool     `json:"minimize,omitempty"`
	EarlyStop bool     `json:"early_stop,omitempty"`
}

var (
	// SweepSettings are taken only by `snipe sweep`.
	SweepSettings = strings.Fields("param param-file samples machines trial-gpus metric maximize minimize early-stop")
	// NotForSweeps are the settings that `snipe sweep` does not take.
	NotForSweeps = strings.Fields("machine after from deadline changeover rehearse clone-after hold nodes")
)

// HasParams reports whether the job is a sweep's.
func (s *Sweep) HasParams() bool { return len(s.Params) > 0 || s.ParamFile != "" }

// Goal is the metric that ranks the trials. Without a word from the user, its name says whether more is better.
func (s *Sweep) Goal() metric.Goal {
	return metric.Goal{Metric: s.Metric, Maximize: s.Maximize || !s.Minimize && metric.HigherIsBetter(s.Metric)}
}

// SweepRef names the sweep that a run belongs to.
type SweepRef struct {
	ID   string `json:"id"`
	Name string `json:"name"`
}

// Trials is set for the run that holds one of a sweep's machines. It has what is true of each trial there, and not of the machine.
type Trials struct {
	GPUs       int           `json:"gpus"`
	Checkpoint string        `json:"checkpoint,omitempty"`
	Output     string        `json:"output,omitempty"`
	DoneFile   string        `json:"done_file,omitempty"`
	MaxTime    time.Duration `json:"max_time,omitempty"`
	IdleStop   time.Duration `json:"idle_stop,omitempty"`
	Goal       metric.Goal   `json:"goal,omitzero"`
	// Sent are the names at the top of the work directory, and Data the paths of --data in the job's folder.
	Sent []string `json:"sent,omitempty"`
	Data []string `json:"data,omitempty"`
}

// BecomeSweep keeps the configured defaults from giving a sweep what it cannot take, and refuses what the user has given it.
func (d *Draft) BecomeSweep() error {
	for _, name := range NotForSweeps {
		if d.Given(name) && name != "hold" { // a job file may serve single runs too
			return msg.FlagsClash.With("a", "snipe sweep", "b", "--"+name)
		}
	}
	if d.Then.LeavesOn() {
		return msg.FlagsClash.With("a", "snipe sweep", "b", "--then "+string(d.Then))
	}
	d.skip(NotForSweeps)
	return nil
}

// SettleSweep checks a job that has been settled, names its sweep if the user has not, and returns its trials.
func (d *Draft) SettleSweep() ([]params.Values, error) {
	const longestSweepName = longestName - len(".10000")
	d.Eager = d.Eager || !d.Given("eager")
	d.Sweep.Machines, d.Sweep.TrialGPUs, d.Hold = max(d.Sweep.Machines, 1), max(d.Sweep.TrialGPUs, 1), 0
	if d.Then.LeavesOn() { // by the configured defaults
		d.Then = ""
	}
	if len(d.Instances) > 0 {
		d.Sweep.Machines = min(d.Sweep.Machines, len(d.Instances))
	} else if !d.Given("gpus") {
		d.GPUs = Range{d.Sweep.TrialGPUs, d.Sweep.TrialGPUs}
	}
	if d.Name == "" {
		sum := sha256.Sum256([]byte(d.Cwd + "\x00" + d.Fingerprint()))
		d.Name = fmt.Sprintf("sweep-%x", sum[:3])
	}
	if utf8.RuneCountInString(d.Name) > longestSweepName {
		return nil, msg.LongSweepName.With("most", longestSweepName)
	}
	if err := d.checkSweep(); err != nil {
		return nil, err
	}
	grid, err := d.grid()
	if err != nil {
		return nil, err
	}
	trials, err := grid.Trials(d.Sweep.Samples, d.Name)
	if err != nil {
		return nil, err
	}
	return trials, d.checkTrialPaths(trials[0])
}

func (j *Job) checkSweep() error {
	switch s := &j.Sweep; {
	case !s.HasParams():
		return msg.FlagNeeds.With("flag", "snipe sweep", "need", "--param / --param-file")
	case !j.HasWork():
		return msg.FlagNeeds.With("flag", "snipe sweep", "need", "-- COMMAND")
	case s.Maximize && s.Minimize:
		return msg.FlagsClash.With("a", "--maximize", "b", "--minimize")
	case s.Metric == "" && (s.EarlyStop || s.Maximize || s.Minimize):
		return msg.FlagNeeds.With("flag", "--early-stop / --maximize / --minimize", "need", "--metric")
	case j.GPUs.Min > 0 && j.GPUs.Min < s.TrialGPUs:
		return msg.TrialTooWide.With("trial", s.TrialGPUs, "gpus", j.GPUs.Min)
	}
	return nil
}

func (j *Job) grid() (grid params.Grid, err error) {
	if j.Sweep.ParamFile != "" {
		j.Sweep.ParamFile = LocalPath(j.Cwd, j.Sweep.ParamFile)
		rows, err := params.ReadAxis(j.Sweep.ParamFile)
		if err != nil {
			return nil, err
		}
		grid = append(grid, rows)
	}
	for _, text := range j.Sweep.Params {
		axis, err := params.ParseAxis(text)
		if err != nil {
			return nil, err
		}
		grid = append(grid, axis)
	}
	return grid, nil
}

// checkTrialPaths refuses a path that all trials on a machine would write to, and a placeholder where none is filled.
func (j *Job) checkTrialPaths(trial params.Values) error {
	for _, given := range [][2]string{{"--output", j.Output}, {"--checkpoint", j.Checkpoint}, {"--done-file", j.DoneFile}} {
		flag, value := given[0], given[1]
		if value != "" && (!filepath.IsLocal(value) || strings.HasPrefix(value, "~") || trial.Word(value) != value) {
			return msg.SharedTrialPath.With("flag", flag, "path", value)
		}
	}
	return nil
}

// ForHolder returns the job of a run that holds one of the sweep's machines. j is the sweep's own.
func (j *Job) ForHolder(sweep SweepRef, trials Trials) Job {
	holder := j.Clone()
	holder.InSweep, holder.Trials, holder.Sweep = sweep, &trials, Sweep{}
	holder.Checkpoint, holder.Output, holder.OutputTo, holder.DoneFile = "", "", "", ""
	holder.Budget, holder.Detach = bidding.Money{}, false
	return holder
}

// ForTrial returns the job of one of the sweep's trials, whose results land in a folder of that name. j is the sweep's own.
func (j *Job) ForTrial(sweep SweepRef, values params.Values, folder string) Job {
	trial := j.Clone()
	trial.InSweep, trial.Values, trial.Sweep, trial.Private = sweep, values, Sweep{}, Private{}
	trial.Command, trial.ResumeCommand, trial.Budget = values.Command(j.Command), values.Command(j.ResumeCommand), bidding.Money{}
	if j.Output != "" {
		trial.OutputTo = filepath.Join(j.TrialsLandIn(), folder)
	}
	return trial
}

// TrialsLandIn is the folder on this computer that has a folder for each trial's results.
func (j *Job) TrialsLandIn() string {
	if j.OutputTo == cmp.Or(j.Workdir, j.Cwd) { // --output . would mix them with the code
		return filepath.Join(j.OutputTo, "results")
	}
	return j.OutputTo
}

// IsTrial reports whether the job is one of a sweep's trials.
func (j *Job) IsTrial() bool { return len(j.Values) > 0 }
