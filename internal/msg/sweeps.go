package msg

// What is wrong with a sweep's parameters.
var (
	BadParamName = usage("bad_param_name",
		"{name} cannot be a parameter's name. Begin with a letter, and use letters, digits, _, . and -.",
		"{name} 不能用作参数名。请以字母开头，只使用字母、数字、_、. 和 -。")
	WideParam = usage("wide_param",
		"--param {param} has a full-width comma or equals sign. Type , and = instead, or put such a value in a --param-file.",
		"--param {param} 中有全角逗号或等号。请改用半角的 , 和 =；取值本身含有它们时，请写在 --param-file 里。")
	BadParam = usage("bad_param",
		"--param {param} is not NAME=A,B,C with a value between each two commas.",
		"--param {param} 的格式不对：应为 NAME=A,B,C，且每个取值都不能为空。")
	TrialTwice = usage("trial_twice",
		"{values} is given twice. To repeat a trial, add a parameter such as seed=0,1.",
		"{values} 出现了两次。要重复试验，请加一个参数，如 seed=0,1。")
	ParamTwice    = usage("param_twice", "The parameters {name} and {other} would have the same variable. Give each once.", "参数 {name} 和 {other} 会对应同一个环境变量。每个参数只能给一次。")
	TooManyTrials = usage("too_many_trials",
		"That makes {count} trials, and a sweep may have {most}. Give fewer values, or draw some with --samples N.",
		"一共会有 {count} 次试验，而上限是 {most} 次。请减少取值，或用 --samples N 抽样。")
	NoParamRows = usage("no_param_rows", "it needs a row with the parameters' names, and then a row for each trial", "第一行应是参数名，之后每行一次试验")
	BadParamRow = usage("bad_param_row",
		"the row needs one value for each of {names}. A value that contains a comma goes in double quotes",
		"这一行应给 {names} 各一个取值。含逗号的取值请加英文双引号")
	LongSweepName = usage("long_sweep_name", "A sweep's name may have at most {most} characters.", "扫参的名称最多 {most} 个字符。")
	TrialTooWide  = usage("trial_too_wide",
		"A trial needs {trial} cards, and a machine has {gpus}. Raise --gpus, or lower --trial-gpus.",
		"每次试验需要 {trial} 张卡，而一台机器只有 {gpus} 张。请调大 --gpus，或调小 --trial-gpus。")
	SharedTrialPath = usage("shared_trial_path",
		"In a sweep, {flag} {path} has to be a plain path within the job's folder, without a parameter in it. Each trial has a folder of its own.",
		"扫参时，{flag} {path} 必须是任务目录内的相对路径，且不含参数。每次试验都有自己的目录。")
	ParamsNeedSweep = usage("params_need_sweep", "This job has parameters, so it is a sweep. Start it with `snipe sweep`.", "这个任务带有参数，属于扫参。请用 `snipe sweep` 启动。")
	ParamsUnused    = text("params_unused",
		"The command has no placeholder for {names}. Unless the job reads {variable}, those trials all do the same.",
		"命令里没有 {names} 的占位符。除非任务读取 {variable}，否则这些试验完全相同。")
	SweepPowersOff = usage("sweep_powers_off",
		"The job switches its machine off ({command}), which would cut the other trials short. Take that out: snipe stops each machine after its last trial.",
		"任务会自行关机（{command}），这会中断其他试验。请删掉它：每台机器跑完最后一次试验后，snipe 会负责关机。")
	SweepOtherCommand = usage("sweep_other_command",
		"The sweep {name} has results of another command. Choose another --name, or add --fresh to begin again.",
		"扫参 {name} 已有另一条命令的结果。请换一个 --name，或加上 --fresh 重新开始。")
	SweepUnderWay = usage("sweep_under_way",
		"The sweep {name} is under way with another command. End it first: snipe stop {name}",
		"扫参 {name} 正在运行另一条命令。请先结束它：snipe stop {name}")
	UnknownSweep  = usage("unknown_sweep", "There is no sweep {name}. These exist: {names}", "没有名为 {name} 的扫参。已有的：{names}")
	FetchOneTrial = usage("fetch_one_trial", "A path or --to is for one trial, such as {name}.1. `snipe results {name}` lists them.", "指定路径或 --to 时，只能针对一次试验，如 {name}.1。可用 `snipe results {name}` 列出。")
	NoSweeps      = usage("no_sweeps", "There has been no sweep yet. See `snipe sweep --help`.", "还没有进行过扫参。用法见 `snipe sweep --help`。")
	UnknownParam  = usage("unknown_param", "{flag} {name} is none of: {names}", "{flag} {name} 不在其中：{names}")
)

// How a sweep goes.
var (
	SweepBegins = text("sweep_begins",
		"Sweep {name}: {count} of {total} trials to run, on up to {machines} machine(s)",
		"扫参 {name}：共 {total} 次试验，待运行 {count} 次，最多使用 {machines} 台机器")
	SweepIsDone = text("sweep_is_done",
		"All trials of {name} have finished. See them: snipe results {name}    Begin again: add --fresh",
		"{name} 的全部试验都已完成。查看：snipe results {name}    重新开始：加上 --fresh")
	SweepIsOver = usage("sweep_is_over",
		"The sweep {name} is over. To run what is unfinished, give its `snipe sweep` command again.",
		"扫参 {name} 已经结束。要运行未完成的试验，请再次执行原来的 `snipe sweep` 命令。")
	SweepGoesOn = text("sweep_goes_on",
		"The sweep goes on with the machines that it has. Only a running snipe adds others, stops trials early, and downloads results.\nWatch: snipe results {name}    Reattach: snipe resume {name}    Stop: snipe stop {name}",
		"扫参将在已有的机器上继续。只有 snipe 在运行时，才会增加机器、提前停止试验、取回结果。\n查看：snipe results {name}    重新接管：snipe resume {name}    停止：snipe stop {name}")
	SweepUnfinished = text("sweep_unfinished",
		"{reason}\nThe same command again runs only the trials that are left.",
		"{reason}\n再次执行同一条命令，只会运行剩下的试验。")
	TrialsOnMachines = failure("trials_on_machines",
		"The end or the results of {count} trial(s) are still on their machines. To get them: snipe fetch {name}",
		"还有 {count} 次试验的结束状态或结果留在机器上。取回：snipe fetch {name}")
	TrialsUnfetched   = failure("trials_unfetched", "Some trials of {name} could not be fetched. `snipe results {name}` shows which.", "{name} 有些试验没能取回。可用 `snipe results {name}` 查看。")
	MachinesFruitless = failure("machines_fruitless",
		"{count} machines in a row have ended without finishing or saving any trial, so no other is taken.",
		"连续 {count} 台机器都没有完成或保存任何试验，不再使用新的机器。")
	InstallFailedHere = failure("install_failed_here",
		"--install has failed with status {status}, as it would on any other machine. See: snipe logs {run}",
		"--install 失败，退出码 {status}，换机器也会一样。查看：snipe logs {run}")
	SweepLimited      = define("sweep_limited", StatusGaveUp, "A machine was stopped by {reason}.", "有机器因{reason}而停止。")
	HolderEnded       = failure("holder_ended", "This machine's part in the sweep has ended before its trials did.", "这台机器在试验跑完之前就退出了扫参。")
	FirstTrialsFailed = failure("first_trials_failed",
		"The first {count} trials have all failed, so the rest were not begun.",
		"最先的 {count} 次试验全部失败，其余试验不再开始。")
	FirstFailure = text("first_failure",
		"The trial {values} has failed with status {status}. The others go on, and further failures are counted at the end. See: snipe logs {run}",
		"试验 {values} 失败，退出码 {status}。其他试验继续，之后的失败会在结束时汇总。查看：snipe logs {run}")
	MetricNotReported = text("metric_not_reported",
		"The trial {values} has ended without reporting {metric}. It has: {names}",
		"试验 {values} 直到结束都没有报告 {metric}。已有的指标：{names}")
	LogsOfTrials = text("logs_of_trials", "This is only what prepared one of the sweep's machines. Each trial has a log of its own: snipe logs {name}.1", "这里只有扫参中一台机器的准备过程。每次试验都有自己的日志：snipe logs {name}.1")
	SeeResults   = text("see_results", "All trials: snipe results {name}", "全部试验：snipe results {name}")
	SweepCost    = text("sweep_cost", "The sweep has cost about {cost}.", "本次扫参花费约 {cost}。")

	TrialCounts = text("trial_counts",
		"{succeeded} succeeded, {failed} failed, {stopped} stopped, {left} left",
		"成功 {succeeded}，失败 {failed}，已停止 {stopped}，剩余 {left}")
	SweepEnded        = text("sweep_ended", "Sweep {name} has ended: {counts}", "扫参 {name} 已结束：{counts}")
	SweepMachineEnded = text("sweep_machine_ended",
		"{instance} has ended its work for the sweep: {succeeded} succeeded, {failed} failed. To download all results: snipe resume {name}",
		"{instance} 已结束扫参任务：成功 {succeeded}，失败 {failed}。取回全部结果：snipe resume {name}")
	SweepStands     = text("sweep_stands", "Sweep {name}: {counts}; {machines} machine(s); {cost}", "扫参 {name}：{counts}；{machines} 台机器；{cost}")
	SweepStatus     = text("sweep_status", "Sweep {name}: {counts}; {cost}. See: snipe results {name}", "扫参 {name}：{counts}；{cost}。查看：snipe results {name}")
	SweepUnattended = text("sweep_unattended",
		"Sweep {name}: {counts}; {cost}. No snipe is attached. To download its results and run the rest: snipe resume {name}",
		"扫参 {name}：{counts}；{cost}。当前没有 snipe 在接管。取回结果并运行剩余试验：snipe resume {name}")
	TrialRunsOn     = text("trial_runs_on", "running on {instance}", "正在 {instance} 上运行")
	TrialFailedWith = text("trial_failed_with", "failed with status {status}; see snipe logs {run}", "失败，退出码 {status}；查看：snipe logs {run}")

	StateWaiting   = text("state_waiting", "waiting", "等待中")
	StateUnfetched = text("state_unfetched", "ended, not fetched", "已结束，未取回")
	StateUnread    = text("state_unread", "not known", "未知")
	StateDiverged  = text("state_diverged", "diverged", "已发散")
	StatePruned    = text("state_pruned", "stopped early", "已提前停止")

	// Each of these has {params}, which is the parameters' own columns. The last may have none, so there each ends in |.
	TrialsHeader  = text("trials_header", "TRIAL|{params}|COMMAND", "试验|{params}|命令")
	ResultsHeader = text("results_header", "RUN|{params}|STATE|BEST {metric}|LAST|TIME|COST", "运行|{params}|状态|最佳 {metric}|最新|用时|费用")
	MeansHeader   = text("means_header", "{params}TRIALS|MEAN {metric}|DEVIATION|TIME|COST", "{params}试验数|平均 {metric}|标准差|用时|费用")
)
