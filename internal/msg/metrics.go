package msg

// What a job reports as it runs, and why it has failed.
var (
	LossDiverged = text("loss_diverged",
		"The job seems to have diverged: its {metric} is no longer a number, or has fallen to exactly 0. It is still running. Stop it: snipe stop {run}",
		"任务似乎已发散：{metric} 变成了 NaN，或骤降为 0。任务仍在运行。停止：snipe stop {run}")
	JobStalled = text("job_stalled",
		"The job has reported no progress for {duration}, and {instance} is billing. Check: snipe logs {run}    Stop: snipe stop {run}",
		"任务已有 {duration} 没有任何进展，而 {instance} 仍在计费。查看：snipe logs {run}    停止：snipe stop {run}")

	CauseGPUMemory = text("cause_gpu_memory",
		"Likely cause: the GPU ran out of memory. Use a smaller batch, or ask for a larger card with --min-vram.",
		"可能的原因：显存不足。请减小 batch，或用 --min-vram 要更大的显卡。")
	CauseMemory = text("cause_memory",
		"Likely cause: the job was killed for using too much main memory. Use fewer data loader workers, or load less at once.",
		"可能的原因：内存占用过多，任务被系统终止。请减少数据加载进程，或每次少加载一些数据。")
	CauseDiskFull = text("cause_disk_full",
		"Likely cause: the disk is full. Keep fewer checkpoints, or ask for a larger one with --disk.",
		"可能的原因：磁盘已满。请少保留一些检查点，或用 --disk 要更大的磁盘。")
	CauseMissingModule = text("cause_missing_module",
		"Likely cause: the Python module {module} is missing. Install it with --install, or activate its environment in --setup.",
		"可能的原因：缺少 Python 模块 {module}。请用 --install 安装，或在 --setup 中激活对应的环境。")

	RunProgress  = text("run_progress", "{run}: {progress}", "{run}：{progress}")
	RunCost      = text("run_cost", "The run has cost about {cost}.", "本次运行花费约 {cost}。")
	AtStep       = text("at_step", "step {step}", "第 {step} 步")
	TimeLeft     = text("time_left", "{duration} left", "还需 {duration}")
	TimeCostLeft = text("time_and_cost_left", "{duration} and {cost} left", "还需 {duration}、{cost}")

	NoMetrics = failure("no_metrics",
		"{run} has reported no metrics that have reached this computer. A line such as \"loss: 0.31\" in the job's output is enough. If its machine is off, snipe fetch {run} reads them.",
		"本机还没有 {run} 的任何指标。任务只要输出“loss: 0.31”这样的行即可。如果机器已关机，可用 snipe fetch {run} 读取。")
	UnknownMetric = usage("unknown_metric", "{run} has not reported {metric}. It has: {names}", "{run} 没有报告过 {metric}。已有的指标：{names}")
	BadPlotFile   = usage("bad_plot_file", "The name of the picture, {file}, has to end in .png or .svg.", "图片文件名 {file} 必须以 .png 或 .svg 结尾。")
	PlotWritten   = text("plot_written", "Wrote {file}", "已写入 {file}")
	PlotsBestOnly = text("plots_best_only", "Showing the best {count} of {total} trials.", "共 {total} 次试验，只显示最好的 {count} 次。")
)
