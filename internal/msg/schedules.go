package msg

// Schedules.
var (
	BadCron = usage("bad_cron",
		`The cron line "{cron}" is wrong: {detail}. Give minute, hour, day, month and weekday (0 or 7 is Sunday) in quotes, such as "0 1 * * *".`,
		`cron 表达式 "{cron}" 有误：{detail}。请在引号内依次写分、时、日、月、星期（0 或 7 为周日），如 "0 1 * * *"。`)
	BadSchedule      = usage("bad_schedule", "{file}, schedule {name}: {detail}", "{file} 中的定时任务 {name}：{detail}")
	ScheduleNeedsJob = usage("schedule_needs_job", "it needs `job:`, a job file or a job's keys", "缺少 `job:`，即任务文件或任务的各项设置")
	ScheduleTwice    = usage("schedule_twice",
		"{file} has a schedule {name}, so the added one of that name does not run. Rename the first, or run `snipe schedule remove {name}`.",
		"{file} 中已有定时任务 {name}，因此同名的已添加任务不会运行。请给前者改名，或运行 `snipe schedule remove {name}`。")
	ScheduleNeedsName = usage("schedule_needs_name",
		`Give one name, the cron line in quotes, and the command after --: snipe schedule add NAME --cron "0 1 * * *" -- COMMAND`,
		`请只给一个名字，cron 表达式加引号，命令写在 -- 之后：snipe schedule add 名字 --cron "0 1 * * *" -- 命令`)
	ScheduleExists = usage("schedule_exists",
		"There is a schedule {name} already. Choose another name, or first run `snipe schedule remove {name}`.",
		"已有名为 {name} 的定时任务。请换个名字，或先运行 `snipe schedule remove {name}`。")
	ScheduleConfigured = usage("schedule_configured",
		"Schedule {name} is written in {file}. Take it out of `schedules:` there.",
		"定时任务 {name} 写在 {file} 中。请在其中的 `schedules:` 下删除它。")
	UnknownSchedule = usage("unknown_schedule", "There is no schedule {name}. The nearest: {near}.", "没有定时任务 {name}。最接近的是：{near}。")
	NoSchedules     = usage("no_schedules", "There are no schedules. `snipe schedule add` makes one.", "还没有定时任务。可用 `snipe schedule add` 添加。")
	ScheduleAdded   = text("schedule_added", "Added {name}. It first hunts from {opens} to {closes}.", "已添加 {name}。第一次抢卡时段：{opens} 至 {closes}。")
	ScheduleRemoved = text("schedule_removed", "Removed {name}", "已删除 {name}")
	ScheduleLeftRun = text("schedule_left_run", "Its run {run} goes on. `snipe stop {run}` ends it.", "它发起的运行 {run} 仍在继续，可用 `snipe stop {run}` 结束。")
	UntilStartsOver = text("until_starts_over",
		"With no --checkpoint, a job that --until stops starts from nothing the next time",
		"没有 --checkpoint，被 --until 停下的任务下次会从头开始")
	DaemonFires = text("daemon_fires",
		"The daemon is running. It can only hunt while this computer is on and awake, with its lid open.",
		"守护进程正在运行。只有本机开机且未休眠（不要合盖）时它才能抢卡。")
	NoDaemon = text("no_daemon",
		"No daemon is running, so no schedule fires. Run `snipe service install` or `snipe daemon`, on a computer that is awake at those times.",
		"守护进程没有运行，定时任务不会触发。请在届时不会休眠的电脑上运行 `snipe service install` 或 `snipe daemon`。")
	SchedulesHeader = text("schedules_header", "NAME|CRON|ZONE|WINDOW|UNTIL|STATE|LAST RUN|NEXT", "名称|CRON|时区|时段|截止|状态|上次运行|接下来")
	ScheduleWaiting = text("schedule_waiting", "waiting", "等待中")
	ScheduleDone    = text("schedule_done", "done", "已完成")

	ScheduleFires  = text("schedule_fires", "Schedule {name}: starting its run of {time}", "定时任务 {name}：开始 {time} 的运行")
	ScheduleFailed = failure("schedule_failed",
		"Schedule {name} cannot start, and is tried again while its window is open: {detail}",
		"定时任务 {name} 无法开始，将在时段结束前重试：{detail}")
	ScheduleWillFail = failure("schedule_will_fail",
		"As things are, schedule {name} cannot start at {time}: {detail}",
		"照目前的情况，定时任务 {name} 在 {time} 无法开始：{detail}")
	UntilPassed  = define("until_passed", StatusGaveUp, "Gave up: no cards came free before {limit}.", "到 {limit} 仍没有空闲的卡，放弃。")
	WindowClosed = define("window_closed", StatusGaveUp, "Gave up: the time for hunting ended at {time}.", "抢卡时段已于 {time} 结束，放弃。")
	UntilLimit   = text("until_limit", "--until {time}", "--until {time}")
	EndsBy       = text("ends_by", "The job will be saved and stopped by {time}", "任务将在 {time} 之前保存并停止")
)

// The daemon.
var (
	DaemonRuns = usage("daemon_runs",
		"A daemon is already at work on {dir}. End that one first; `snipe service status` says if it is the service.",
		"已有守护进程在使用 {dir}。请先结束它；`snipe service status` 可查看它是否由系统服务启动。")
	DaemonStarted = text("daemon_started", "The daemon is running, with {count} schedule(s) and {file}", "守护进程已启动：{count} 个定时任务，配置文件 {file}")
	DaemonEnding  = text("daemon_ending", "The daemon is ending: hunts pause, and jobs go on", "守护进程正在退出：抢卡暂停，任务继续运行")
	Reloaded      = text("reloaded", "Read the configuration again: {count} schedule(s)", "已重新读取配置：{count} 个定时任务")
	ConfigKept    = failure("config_kept",
		"The changed configuration is wrong, so the daemon keeps the old one: {detail}",
		"修改后的配置有误，守护进程继续使用原配置：{detail}")
	HuntPaused = text("hunt_paused",
		"The hunt is paused. The next daemon resumes it, as does `snipe resume {run}`.",
		"抢卡已暂停。下次启动守护进程或运行 `snipe resume {run}` 即可继续。")
	HuntAbandoned = text("hunt_abandoned",
		"The hunt of run {name} broke off {duration} ago, so the daemon does not resume it. It has no machine on. Do you still want it? Go on with `snipe resume {run}`, or end it with `snipe stop {run}`.",
		"运行 {name} 的抢卡已中断 {duration}，守护进程不会自动接续，它目前没有开着的机器。还需要它吗？继续请运行 `snipe resume {run}`，结束请运行 `snipe stop {run}`。")
	ShellGone = failure("shell_gone",
		"The process that waited for this computer's cards has gone, and the daemon lacks that shell's environment.",
		"等待本机显卡的进程已不存在，而守护进程没有那个 shell 的环境。")
	RunItAgain = failure("run_it_again", "{detail} Run the command again.", "{detail}请重新运行那条命令。")
	NotResumed = failure("not_resumed",
		"The daemon cannot resume run {run}, and keeps trying: {detail}",
		"守护进程无法接续运行 {run}，将继续重试：{detail}")
)
