package job

import (
	"time"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/base/units"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// Setting is one thing that a user can say about a job. It is a flag, and a key of a job file and of `defaults:`.
type Setting struct {
	Name  string
	Value Value
	// Usage is the English help. The word in backquotes names the value.
	Usage string
}

// TakesList reports whether a file may give the setting several values.
func (s Setting) TakesList() bool { return s.Value.Kind() == Repeatable || s.isScript() }

// isScript reports whether the setting is shell text, whose lines a file may give as a list.
func (s Setting) isScript() bool { return s.Name == "setup" || s.Name == "install" }

// Default returns the job of a user who has said nothing.
func Default() Job {
	return Job{
		Request: Request{Hold: 30 * time.Minute, RentAfter: 10 * time.Minute, Settling: 10 * time.Second},
		Every:   10 * time.Minute,
		Keep:    3,
	}
}

func parseReportInterval(text string) (time.Duration, error) {
	const shortest = time.Minute
	interval, err := units.Duration(text)
	if err == nil && interval > 0 && interval < shortest {
		return 0, msg.ReportTooOften.With("least", shortest)
	}
	return interval, err
}

// settingsOf returns the settings that write to j, in the order of the help.
func settingsOf(j *Job) []Setting {
	return []Setting{
		{"type", list(&j.Types), "GPU `models`, best first, such as 4090,3090"},
		{"min-vram", value(&j.MinVRAM, parseGigabytes), "take only cards with this much `memory`, such as 40G; without --type, any model"},
		{"gpus", value(&j.GPUs, parseRange), "how many cards: `N`, MIN-MAX or MIN- (default 1)"},
		{"on", list(&j.On), "the `accounts` to hunt on; local is this computer (default: every configured market)"},
		{"region", list(&j.Regions), "rent only in these `regions`"},
		{"avoid", list(&j.Avoid), "never rent on these `hosts`, by id or, on AutoDL, by alias"},
		{"image", plainText{&j.Image}, "the `image` to rent, such as PyTorch/2.5.1 (default: the newest PyTorch that the host runs)"},
		{"disk", value(&j.Disk, parseGigabytes), "the data disk's `size`, such as 100G"},
		{"max-price", value(&j.MaxPrice, bidding.ParseMoney), "pay at most this `price` per GPU-hour"},
		{"tariff", plainText{&j.Tariff}, "limit the price, or bid, by time of day: a tariff's `name or file`, or learned"},
		{"spot", toggle{&j.Spot}, "bid for, or rent at a discount, machines that can be taken away"},
		{"instance", list(&j.Instances), "power on one of my stopped instances, by `id or name`, instead of renting"},
		{"allow-restart", toggle{&j.AllowRestart}, "an instance that is on without a GPU may be restarted with one"},
		{"clone-after", value(&j.CloneAfter, parseInterval), "if the instance's host is still full after this `long`, clone it to a free one in its region"},

		{"machine", plainText{&j.Machine}, "run on the machine that snipe up has given this `name`, and leave it on"},
		{"after", plainText{&j.After}, "start once this `run` on the same machine has succeeded"},

		{"max-retries", value(&j.MaxRetries, parseCount), "give up after `N` empty polls (default: keep polling)"},
		{"timeout", value(&j.Timeout, units.Duration), "give up after hunting this `long`, such as 90m or 1d"},
		{"eager", explicitToggle{toggle{&j.Eager}, &j.NeverEager}, "poll as fast as the rate limit allows, which wins scarce cards far more often"},

		{"budget", value(&j.Budget, bidding.ParseMoney), "end the run before it has cost this `amount`"},
		{"max-time", value(&j.MaxTime, units.Duration), "end the run before it has had machines for this `long`"},
		{"until", value(&j.Until, parseTimeOfDay), "save the job and end the run by this `time` of day, such as 08:00"},
		{"deadline", value(&j.Deadline, parseDeadline), "finish by this `time` at the least cost, on spot and on-demand: 60h, 08:00 or 2027-01-05T08:00"},
		{"work", value(&j.Work, parseInterval), "how `long` the job takes on one machine, for --deadline and --tariff learned"},
		{"changeover", value(&j.Changeover, parseInterval), "how `long` a change of machine takes, lost work included (default: 10m, then as measured)"},
		{"timezone", value(&j.Timezone, parseZone), "the `zone` of times of day, such as Asia/Shanghai (default: this computer's)"},
		{"idle-stop", value(&j.IdleStop, units.Duration), "end the job once its cards have had no load for this `long`; without a command, the same as --hold"},
		{"restarts", value(&j.Restarts, parseCount), "start a job that fails again, up to `N` times"},

		{"workdir", plainText{&j.Workdir}, "send this `folder`, without what .gitignore and .snipeignore exclude"},
		{"data", textList{&j.Data}, "also send `SRC[:DEST]`, whole, through the store if there is one; repeatable"},
		{"remote-dir", plainText{&j.RemoteDir}, "the `folder` where the job runs (default: on the data disk)"},
		{"install", plainText{&j.Install}, "shell `commands` to run once on each disk, and again when they or a file that they name have changed"},
		{"cache", textList{&j.Caches}, "keep this `folder`, which --install builds, in the store, for later machines to restore; repeatable"},
		{"setup", plainText{&j.Setup}, "shell `commands` to run first, in the job's own shell"},
		{"rehearse", toggle{&j.Rehearse}, "first try --install and --setup on the --instance without a GPU, so that a typo does not cost the card"},
		{"env", textList{&j.Env}, "set `NAME[=VALUE]` for the job; without a value, pass it on from here; repeatable"},
		{"mainland", toggle{&j.Mainland}, "in mainland China, reach Hugging Face and GitHub through the machine's proxy, or Hugging Face through a mirror"},

		{"checkpoint", plainText{&j.Checkpoint}, "the `path or glob` that the job saves its checkpoints to"},
		{"store", plainText{&j.Store}, "where checkpoints are uploaded: a store's `name or URL`"},
		{"every", interval{j}, "upload checkpoints when they appear, and at least at this `interval`, or auto"},
		{"keep", value(&j.Keep, parsePositive), "keep the newest `N` generations in the store, and each run's last"},
		{"bandwidth", value(&j.Bandwidth, units.Rate), "talk to the store at most at this `rate`, such as 5M (bytes a second) or 40Mbit"},
		{"output", plainText{&j.Output}, "download this `folder` when the job ends"},

		{"name", plainText{&j.Name}, "the run's `name`; it continues an unfinished run of the same name and command"},
		{"from", plainText{&j.From}, "start from the last checkpoint of this `run`"},
		{"fresh", toggle{&j.Fresh}, "start from nothing, although the name was used before"},

		{"then", value(&j.Then, parseThen), "what becomes of the machine: `stop|release|keep|hold` (default: stop after a job)"},
		{"hold", value(&j.Hold, units.Duration), "how `long` a rental without a job may be idle: no input, and no work on GPU, CPU, disk or network"},
		{"notify", textList{&j.Notify}, "tell this channel, by `name or URL`; repeatable (default: all configured)"},
		{"report", value(&j.Report, parseReportInterval), "have the machine send the job's progress to the chat at this `interval`, such as 1h"},
		{"detach", toggle{&j.Detach}, "return once the job has started or is queued"},
		{"unguarded", toggle{&j.Unguarded}, "allow --detach and limits on a market where only a running snipe can end the bill"},

		{"rent-after", value(&j.RentAfter, units.Duration), "wait this `long` for free cards before a market joins the hunt"},
		{"max-used", value(&j.Idleness.MaxUsedMiB, parseMemory), "a shared card is idle with less than this `memory` in use (default 1024M)"},
		{"min-free", value(&j.Idleness.MinFreeMiB, parseMemory), "or, instead, with this much `memory` free"},
		{"max-util", value(&j.Idleness.MaxLoad, parseBound("%")), "and with at most this load, in `percent`"},
		{"max-power", value(&j.Idleness.MaxPowerW, parseBound("W")), "and drawing at most these `watts`"},
		{"settle", value(&j.Settling, units.Duration), "take a shared card once it has been idle this `long`"},
		{"devices", indexList{&j.Devices}, "take only these shared cards, by `index` and in this order, such as 0,2-3"},
		{"priority", number{&j.Priority}, "go before waiters with a lower `number` in a shared machine's queue"},
		{"container", plainText{&j.Container}, "on a shared machine, run the job in this `image`, under Docker or Apptainer"},

		{"queue", plainText{&j.Batch.Queue}, "the cluster's queue or `partition`"},
		{"node", plainText{&j.Batch.Node}, "run on this `host` of the cluster"},
		{"nodes", value(&j.Batch.Nodes, parseCount), "run on `N` Slurm nodes, with --gpus cards on each"},
		{"cpus", value(&j.Batch.CPUs, parseCount), "ask the cluster for `N` CPUs on each node"},
		{"time", value(&j.Batch.Time, units.Duration), "the `limit` of each batch job; one that reaches it is submitted again"},
		{"directive", textList{&j.Batch.Directives}, "a further `option` for the batch script, such as --mem=64G; repeatable"},
		{"script", plainText{&j.ScriptFile}, "run my own batch script, this `file`, with its directives"},
		{"done-file", plainText{&j.DoneFile}, "the job is done, and not started again, once this `path` exists"},

		{"param", textList{&j.Sweep.Params}, "try each of `NAME=A,B,C` in place of {NAME}, crossed with the other parameters; repeatable"},
		{"param-file", plainText{&j.Sweep.ParamFile}, "try each row of this CSV `file`, whose first row names the parameters"},
		{"samples", value(&j.Sweep.Samples, parsePositive), "run only `N` of the trials, drawn at random"},
		{"machines", value(&j.Sweep.Machines, parsePositive), "use up to `N` machines at once, each with --gpus cards (default 1)"},
		{"trial-gpus", value(&j.Sweep.TrialGPUs, parsePositive), "give each trial `N` of a machine's cards (default 1)"},
		{"metric", plainText{&j.Sweep.Metric}, "rank the trials by the metric of this `name`"},
		{"maximize", toggle{&j.Sweep.Maximize}, "more of the metric is better (default: as its name suggests)"},
		{"minimize", toggle{&j.Sweep.Minimize}, "less of the metric is better"},
		{"early-stop", toggle{&j.Sweep.EarlyStop}, "end the trials that fall behind the others in the metric"},
	}
}
