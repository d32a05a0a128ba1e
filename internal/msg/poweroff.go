package msg

// A machine that goes off without having been lost.
var (
	JobPowersOff = text("job_powers_off",
		"The job runs `{command}`. That would switch the machine off before its last checkpoint and results are saved, and hide the job's exit status. Take it out: snipe stops the machine itself.",
		"任务会执行 `{command}`。这会在最后的检查点和结果保存之前关机，还会掩盖任务的退出码。请删掉它：snipe 会自己关机。")
	SwitchedOff = failure("switched_off",
		"Instance {instance} went off before its job was seen to end, and the market reports no pre-emption or failure. {cause} Its disk is kept, and nothing else is rented.\nTo get what the job wrote: snipe fetch {run}\nTo run the job again, from its last checkpoint if it has one: snipe resume --again {run}",
		"实例 {instance} 在确认任务结束之前就关机了，平台没有报告抢占或故障。{cause}它的磁盘已保留，也不会再租新机器。\n取回任务写出的文件：snipe fetch {run}\n重新运行任务（如有检查点则从最后一个继续）：snipe resume --again {run}")
	DeletedUnderJob = failure("deleted_under_job",
		"Instance {instance} was deleted before its job was seen to end, most likely on the market's website. Nothing else is rented.\nTo get what the store has, if the run had one: snipe fetch {run}\nTo run the job again, from its last checkpoint if it has one: snipe resume --again {run}",
		"实例 {instance} 在确认任务结束之前就被删除了，多半是在平台网站上删除的。不会再租新机器。\n取回存储中已有的内容（如果用了存储）：snipe fetch {run}\n重新运行任务（如有检查点则从最后一个继续）：snipe resume --again {run}")
	StoppedForSilence = failure("stopped_for_silence",
		"{reason}. The market reports no failure, so nothing else is rented.\nTo get what the job wrote: snipe fetch {run}\nTo run the job again, from its last checkpoint if it has one: snipe resume --again {run}",
		"{reason}。平台没有报告故障，因此不会再租新机器。\n取回任务写出的文件：snipe fetch {run}\n重新运行任务（如有检查点则从最后一个继续）：snipe resume --again {run}")
	ByTheJob  = text("by_the_job", "The likely cause is the job's own `{command}`.", "很可能是任务自己执行了 `{command}`。")
	BySomeone = text("by_someone",
		"The likely cause is a `shutdown` in the job, a power-off or timer on the market's website, or an empty balance.",
		"可能的原因：任务里执行了 `shutdown`、在平台网站上关机或定时关机，或者余额不足。")
	WentOffAtLimit = define("went_off_at_limit", StatusGaveUp,
		"Instance {instance} has stopped before its job ended, because of {reason}. Whatever the job wrote is on its disk: snipe fetch {run}",
		"因为{reason}，实例 {instance} 已在任务结束前关机。任务写下的内容都在它的磁盘上：snipe fetch {run}")
	CutBeforeSaved = failure("cut_before_saved",
		"{instance} went off before the job's last checkpoint and results were saved; a `shutdown` at the end of the job is the usual cause. They are on its disk. To get them: snipe fetch {run}",
		"任务最后的检查点和结果还没保存完，{instance} 就关机了；常见原因是任务末尾有 `shutdown`。它们仍在磁盘上。取回：snipe fetch {run}")
	OffAfterJob = failure("off_after_job",
		"the machine went off first; a `shutdown` at the end of the job is the usual cause",
		"机器先关机了；常见原因是任务末尾有 `shutdown`")
	CutShort = failure("cut_short",
		"The job was cut short: its machine told it to end, as one does that is going down.",
		"任务被中断：机器要求它退出，机器关机时通常如此。")
	AgentSignalled = failure("agent_signalled",
		"Something on instance {instance} sent snipe's agent SIGTERM, and the market reports no pre-emption. The likely cause is a `shutdown` or `kill` in the job. Nothing else is rented.\nTo run the job again, from its last checkpoint if it has one: snipe resume --again {run}",
		"实例 {instance} 上有程序向 snipe 的 agent 发送了 SIGTERM，平台没有报告抢占。很可能是任务里执行了 `shutdown` 或 `kill`。不会再租新机器。\n重新运行任务（如有检查点则从最后一个继续）：snipe resume --again {run}")
	NotInterrupted = usage("not_interrupted",
		"--again is for the latest run of a name, if a power-off ended it. Run {run} is no such run: start it with its own command.",
		"--again 只用于因关机而结束的、同名运行中最新的那一次。运行 {run} 不符合，请用它原来的命令启动。")
	DeletesItself = text("deletes_itself",
		"The market does not let instance {instance} stop itself ({detail}), so it deletes itself to end the bill. Whatever the job wrote under --output and --checkpoint is in the store: snipe fetch {run}",
		"平台不允许实例 {instance} 自行关机（{detail}），因此它将删除自己以停止计费。任务写在 --output 和 --checkpoint 下的内容都已在存储中：snipe fetch {run}")
	Reclaimed     = text("reclaimed", "Instance {instance} was taken back by the market", "实例 {instance} 被平台收回")
	KeyNotRevoked = text("key_not_revoked",
		"The key to the secrets on the disk of instance {instance} could not be deleted from the store ({detail}). That disk can get it for up to 7 days. Delete _runs/v1/{run}/{attempt}.key in the store, or the instance: snipe stop --release {run}",
		"未能从存储中删除实例 {instance} 磁盘上密钥的解密钥匙（{detail}），那块磁盘在 7 天内仍能取得它。请删除存储中的 _runs/v1/{run}/{attempt}.key，或删除实例：snipe stop --release {run}")
)
