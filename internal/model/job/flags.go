package job

import (
	"time"

	"github.com/spf13/pflag"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/base/units"
)

// Bind defines the job's flags. They are also the keys of a job file and of `defaults:`.
func (j *Job) Bind(flags *pflag.FlagSet) {
	j.BindMarket(flags)
	flags.Var(list(&j.Instances), "instance", "power on one of my stopped instances, by `id or name`, instead of renting")
	flags.BoolVar(&j.AllowRestart, "allow-restart", false, "an instance that is on without a GPU may be restarted with one")
	flags.Var(value(&j.CloneAfter, parseInterval), "clone-after", "if the instance's host is still full after this `long`, clone it to a free one in its region")

	j.BindPatience(flags)
	flags.BoolVar(&j.Eager, "eager", false, "spend the whole request budget instead of backing off")

	flags.Var(value(&j.Budget, bidding.ParseMoney), "budget", "end the run before it has cost this `amount`")
	flags.Var(value(&j.MaxTime, units.Duration), "max-time", "end the run before it has had machines for this `long`")
	flags.Var(value(&j.Until, parseTimeOfDay), "until", "save the job and end the run by this `time` of day, such as 08:00")
	flags.Var(value(&j.Deadline, parseDeadline), "deadline", "finish by this `time` at the least cost, on spot and on-demand: 60h, 08:00 or 2027-01-05T08:00")
	flags.Var(value(&j.Work, parseInterval), "work", "how `long` the job takes on one machine, for --deadline and --tariff learned")
	flags.Var(value(&j.Changeover, parseInterval), "changeover", "how `long` a change of machine takes, lost work included (default: 10m, then as measured)")
	flags.Var(value(&j.Timezone, parseZone), "timezone", "the `zone` of times of day, such as Asia/Shanghai (default: this computer's)")
	flags.Var(value(&j.IdleStop, units.Duration), "idle-stop", "end the job once its cards have had no load for this `long`")
	flags.Var(value(&j.Restarts, parseCount), "restarts", "start a job that fails again, up to `N` times")

	flags.StringVar(&j.Workdir, "workdir", "", "send this `folder`, less what .gitignore and .snipeignore exclude")
	flags.StringArrayVar(&j.Data, "data", nil, "also send `SRC[:DEST]`, whole, through the store if there is one; repeatable")
	flags.StringVar(&j.RemoteDir, "remote-dir", "", "the `folder` where the job runs (default: on the data disk)")
	flags.StringVar(&j.Setup, "setup", "", "shell `commands` to run first, in the job's own shell")
	flags.BoolVar(&j.Rehearse, "rehearse", false, "first try --setup on the --instance without a GPU, so that a typo does not cost the card")
	flags.StringArrayVar(&j.Env, "env", nil, "set `NAME[=VALUE]` for the job; without a value, pass it on from here; repeatable")

	j.Every, j.Hold = 10*time.Minute, 30*time.Minute
	flags.StringVar(&j.Checkpoint, "checkpoint", "", "the `path or glob` that the job saves its checkpoints to")
	flags.StringVar(&j.Store, "store", "", "where checkpoints are uploaded: a store's `name or URL`")
	flags.Var(interval{j}, "every", "upload checkpoints when they appear, and at least at this `interval`, or auto")
	BindKeep(flags, &j.Keep)
	BindBandwidth(flags, &j.Bandwidth)
	flags.StringVar(&j.Output, "output", "", "bring this `folder` home when the job ends")

	flags.StringVar(&j.Name, "name", "", "the run's `name`; it carries on an unfinished run of the same name and command")
	flags.StringVar(&j.From, "from", "", "start from the last checkpoint of this `run`")
	flags.BoolVar(&j.Fresh, "fresh", false, "start from nothing, although the name was used before")

	flags.Var(value(&j.Then, parseThen), "then", "what becomes of the machine: `stop|release|keep` (default: stop after a job)")
	flags.Var(value(&j.Hold, units.Duration), "hold", "how `long` a rental waits for you, with no job or after one that failed at once")
	flags.StringArrayVar(&j.Notify, "notify", nil, "tell this channel, by `name or URL`; repeatable (default: all configured)")
	flags.BoolVar(&j.Detach, "detach", false, "return once the job has started, or is queued at its only place")
	flags.BoolVar(&j.Unguarded, "unguarded", false, "allow --detach and limits on a market where only a running snipe can end the bill")

	j.RentAfter = 10 * time.Minute
	flags.Var(value(&j.RentAfter, units.Duration), "rent-after", "wait this `long` for free cards before a market joins the hunt")
	j.BindWait(flags)
	flags.StringVar(&j.Container, "container", "", "on a shared machine, run the job in this `image`, under Docker or Apptainer")

	flags.StringVar(&j.Batch.Queue, "queue", "", "the cluster's queue or `partition`")
	flags.StringVar(&j.Batch.Node, "node", "", "run on this `host` of the cluster")
	flags.Var(value(&j.Batch.Nodes, parseCount), "nodes", "run on `N` Slurm nodes, with --gpus cards on each")
	flags.Var(value(&j.Batch.CPUs, parseCount), "cpus", "ask the cluster for `N` CPUs on each node")
	flags.Var(value(&j.Batch.Time, units.Duration), "time", "the `limit` of each batch job; one that reaches it is submitted again")
	flags.StringArrayVar(&j.Batch.Directives, "directive", nil, "a further `option` for the batch script, such as --mem=64G; repeatable")
	flags.StringVar(&j.ScriptFile, "script", "", "run my own batch script, this `file`, with its directives")
	flags.StringVar(&j.DoneFile, "done-file", "", "the job is done, and not started again, once this `path` exists")
}

// BindKeep defines --keep.
func BindKeep(flags *pflag.FlagSet, keep *int) {
	*keep = 3
	flags.Var(value(keep, parsePositive), "keep", "keep the newest `N` generations in the store, and each run's last")
}

// BindBandwidth defines --bandwidth.
func BindBandwidth(flags *pflag.FlagSet, bandwidth *int64) {
	flags.Var(value(bandwidth, units.Rate), "bandwidth", "talk to the store at most at this `rate`, such as 5M (bytes a second) or 40Mbit")
}

// BindIdleness defines the flags that say when a shared machine's card is idle.
func (j *Job) BindIdleness(flags *pflag.FlagSet) {
	flags.Var(value(&j.Idleness.MaxUsedMiB, parseMemory), "max-used", "a shared card is idle with less than this `memory` in use (default 1024M)")
	flags.Var(value(&j.Idleness.MinFreeMiB, parseMemory), "min-free", "or, instead, with this much `memory` free")
	flags.Var(value(&j.Idleness.MaxLoad, parseBound("%")), "max-util", "and with at most this load, in `percent`")
	flags.Var(value(&j.Idleness.MaxPowerW, parseBound("W")), "max-power", "and drawing at most these `watts`")
}

// BindWait defines the flags of a wait on a shared machine.
func (j *Job) BindWait(flags *pflag.FlagSet) {
	j.BindIdleness(flags)
	j.Settling = 10 * time.Second
	flags.Var(value(&j.Settling, units.Duration), "settle", "take a shared card once it has been idle this `long`")
	flags.Var(indexList{&j.Devices}, "devices", "take only these shared cards, by `index`, such as 0,2-3")
	flags.IntVar(&j.Priority, "priority", 0, "go before waiters with a lower `number` in a shared machine's queue")
}

// BindMarket defines the flags that choose among offers.
func (j *Job) BindMarket(flags *pflag.FlagSet) {
	j.BindCards(flags)
	flags.Var(list(&j.On), "on", "the `accounts` to hunt on; local is this computer (default: every configured market)")
	flags.Var(list(&j.Regions), "region", "rent only in these `regions`")
	flags.Var(list(&j.Avoid), "avoid", "never rent on these `hosts`, by id or, on AutoDL, by alias")
	flags.StringVar(&j.Image, "image", "", "the `image` to rent, such as PyTorch/2.5.1 (default: the newest PyTorch that the host runs)")
	flags.Var(value(&j.Disk, parseGigabytes), "disk", "the data disk's `size`, such as 100G")
	flags.Var(value(&j.MaxPrice, bidding.ParseMoney), "max-price", "pay at most this `price` per GPU-hour")
	flags.StringVar(&j.Tariff, "tariff", "", "limit the price, or bid, by time of day: a tariff's `name or file`, or learned")
	flags.BoolVar(&j.Spot, "spot", false, "bid for, or rent at a discount, machines that can be taken away")
}

// BindWindow defines a schedule's --window.
func BindWindow(flags *pflag.FlagSet, window *time.Duration) {
	flags.Var(value(window, parseInterval), "window", "hunt for this `long` after each of its times")
}

// BindCards defines the flags that say which cards.
func (j *Job) BindCards(flags *pflag.FlagSet) {
	flags.Var(list(&j.Types), "type", "GPU `models`, best first, such as 4090,3090")
	flags.Var(value(&j.MinVRAM, parseGigabytes), "min-vram", "take only cards with this much `memory`, such as 40G; without --type, any model")
	flags.Var(value(&j.GPUs, parseRange), "gpus", "how many cards: `N`, MIN-MAX or MIN- (default 1)")
}

// BindPatience defines the flags that end a wait.
func (j *Job) BindPatience(flags *pflag.FlagSet) {
	flags.Var(value(&j.MaxRetries, parseCount), "max-retries", "give up after `N` empty looks (default: keep looking)")
	flags.Var(value(&j.Timeout, units.Duration), "timeout", "give up after hunting this `long`, such as 90m or 1d")
}
