package msg

// Schedules.
var (
	BadCron = usage("bad_cron",
		`The cron line "{cron}" is wrong: {detail}. Give minute, hour, day, month and weekday (0 is Sunday) in quotes, such as "0 1 * * *".`,
		`cron 表达式 "{cron}" 有误：{detail}。请在引号内依次写分、时、日、月、星期（0 为周日），如 "0 1 * * *"。`)
	BadSchedule      = usage("bad_schedule", "{file}, schedule {name}: {detail}", "{file} 中的定时任务 {name}：{detail}")
	ScheduleNeedsJob = usage("schedule_needs_job", "it needs `job:`, a job file or a job's keys", "缺少 `job:`，即任务文件或任务的各项设置")
	ScheduleTwice    = usage("schedule_twice",
		"{file} has a schedule {name}, so the added one of that name does not run. Rename the first, or run `snipe schedule remove {name}`.",
		"{file} 中已有定时任务 {name}，因此同名的已添加任务不会运行。请给前者改名，或运行 `snipe schedule remove {name}`。")
)
