package msg

// Extending a run's limits.
var (
	LimitNear = text("limit_near",
		"In about {left} the job is stopped and saved, because of {reason}. To let it go on: snipe extend {run} --time 1h, or --budget AMOUNT",
		"约 {left} 后任务将被停止并保存，原因是{reason}。要让它继续：snipe extend {run} --time 1h，或 --budget 金额")
	MachineLimitNear = text("machine_limit_near",
		"In about {left} instance {instance} is switched off, because of {reason}. To keep it on: snipe extend {run} --time 1h, or --budget AMOUNT",
		"约 {left} 后实例 {instance} 将关机，原因是{reason}。要保持开机：snipe extend {run} --time 1h，或 --budget 金额")
	Extended      = text("extended", "The limits of {run} have been raised.", "{run} 的限额已提高。")
	ExtendedUntil = text("extended_until", "{run} may now go on for {left}. Then it ends because of {reason}.", "{run} 现在还可以运行 {left}，之后会因{reason}而结束。")
	ExtendedHold  = text("extended_hold", "The machine of {run} stays on for at least {left}, even if it is idle.", "{run} 的机器即使空闲，也会至少再开机 {left}。")
	SweepExtended = text("sweep_extended", "The budget of sweep {name} is now {budget}.", "扫参 {name} 的预算现在是 {budget}。")

	TooLateToExtend     = failure("too_late_to_extend", "{run} is ending or has ended, so it cannot be extended. To run it again: snipe retry {run}", "{run} 正在结束或已经结束，无法延长。要重新运行：snipe retry {run}")
	NoBudgetToExtend    = usage("no_budget_to_extend", "{run} has no budget of its own, so there is none to add to.", "{run} 没有自己的预算，无法追加。")
	NoTimeToExtend      = usage("no_time_to_extend", "{run} has no time limit that can be put off. If a budget limits it, add to that with --budget.", "{run} 没有可以推迟的时间限制。如果它受预算限制，请用 --budget 追加。")
	NotExtended         = failure("not_extended", "The limits of {run} are as they were: {detail}", "{run} 的限额没有改变：{detail}")
	ExtensionUnanswered = failure("extension_unanswered",
		"The snipe process that looks after {run} has not answered. `snipe status {run}` shows whether its limits were raised.",
		"负责 {run} 的 snipe 没有回应。可用 `snipe status {run}` 查看限额是否已提高。")
)

// Retrying, waiting and stopping.
var (
	StillUnderWay  = usage("still_under_way", "{run} is still under way. Wait for it, or end it with `snipe stop {run}`.", "{run} 还在进行中。请等它结束，或用 `snipe stop {run}` 结束它。")
	NothingToRetry = usage("nothing_to_retry", "There is nothing to retry: {run} is not a job that has failed or was stopped.", "无需重试：{run} 不是失败或被停止的任务。")
	SecretsNotKept = usage("secrets_not_kept",
		"{run} cannot be retried, because its --env and --notify are not kept any more. Give its command again.",
		"无法重试 {run}：它的 --env 和 --notify 已不再保留。请重新输入原来的命令。")
	StillNotEnded = define("still_not_ended", StatusGaveUp, "The run has not ended within {duration}. It goes on.", "运行在 {duration} 内没有结束，仍在继续。")
	NothingIsOpen = text("nothing_is_open", "No run is open.", "没有未结束的运行。")
	NotAllStopped = failure("not_all_stopped", "{count} run(s) could not be ended, and may still bill. See `snipe status`.", "有 {count} 个运行没能结束，可能仍在计费。请查看 `snipe status`。")
)

// Pausing a schedule.
var (
	StatePaused         = text("state_paused", "paused", "已暂停")
	SchedulePaused      = text("schedule_paused", "Schedule {name} is paused. To lift that: snipe schedule resume {name}", "定时任务 {name} 已暂停。恢复：snipe schedule resume {name}")
	ScheduleResumed     = text("schedule_resumed", "Schedule {name} fires again. Next: {times}", "定时任务 {name} 已恢复。接下来：{times}")
	ScheduleLacksFolder = text("schedule_lacks_folder",
		"Schedule {name} cannot start, because its folder {dir} is gone. Put the folder back, or remove the schedule and add it again.",
		"定时任务 {name} 无法启动：它的目录 {dir} 不存在。请恢复该目录，或删除定时任务后重新添加。")
	ComputerSleeps = text("computer_sleeps",
		"This computer may go to sleep, and then it hunts nothing and hears no chat command. To be safe, keep the daemon on a lab server or a small cloud machine: see docs/guides/en/phone.md.",
		"这台电脑可能会休眠，休眠期间不会抢卡，也收不到聊天命令。更稳妥的做法是把守护进程放在实验室服务器或一台小型云主机上，见 docs/guides/zh/phone.md。")
)

// Reports of a job's progress.
var (
	ReportTooOften  = usage("report_too_often", "give at least {least}, or 0 for no reports", "至少应为 {least}；0 表示不发送")
	NothingReported = text("nothing_reported", "The job is running, and has reported no metrics.", "任务正在运行，还没有报告任何指标。")
	FinalMetrics    = text("final_metrics", "Last reported: {progress}", "最后报告：{progress}")
)

// The buttons on chat messages.
var (
	ButtonStatus  = text("button_status", "Status", "状态")
	ButtonLogs    = text("button_logs", "Log", "日志")
	ButtonPlot    = text("button_plot", "Curves", "曲线")
	ButtonStop    = text("button_stop", "Stop", "停止")
	ButtonRetry   = text("button_retry", "Retry", "重试")
	ButtonOneHour = text("button_one_hour", "One more hour", "延长 1 小时")
)
