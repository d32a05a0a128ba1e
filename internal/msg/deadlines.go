package msg

// Deadlines.
var (
	DeadlineNeedsStore = usage("deadline_needs_store",
		"--deadline moves the job between machines, so it needs --checkpoint, and --store with a store off the machine (s3:// or sftp://).",
		"--deadline 会让任务在机器之间迁移，因此需要 --checkpoint，并用 --store 指定机器之外的存储（s3:// 或 sftp://）。")
	DeadlineTooSoon = usage("deadline_too_soon",
		"The deadline, {time}, leaves {left}: too little for {work} of work and a changeover of {changeover}. Give a later --deadline, or less --work.",
		"距截止时间 {time} 只有 {left}，不够完成 {work} 的工作和 {changeover} 的换机。请推迟 --deadline 或减少 --work。")
	DeadlineSet = text("deadline_set",
		"{work} of work is due by {time}, which leaves {slack} of slack: spot while that lasts, on-demand when it does not. Only a running snipe can switch.",
		"{work} 的工作须在 {time} 前完成，余量 {slack}：有余量时用竞价实例，否则用按需实例。只有 snipe 在运行时才能切换。")
	DeadlineWithoutSpot = text("deadline_without_spot",
		"{work} of work is due by {time}. No market here lists spot machines, so the job simply runs on-demand. Only a running snipe can rent again after a loss.",
		"{work} 的工作须在 {time} 前完成。所选平台都没有可查询的竞价实例，任务将直接按需运行。只有 snipe 在运行时才能在机器丢失后重新租用。")
	OnDemandSellsOut = text("on_demand_sells_out",
		"On-demand cards can sell out too, so the deadline is no guarantee. A late job is never stopped: the chat is told.",
		"按需实例也可能售罄，因此无法保证按时完成。超时的任务不会被停止，只会发送通知。")
	NoFallback = text("no_fallback",
		"No on-demand machine was seen within your limits, so there may be none to fall back on. --max-price and a tariff's amounts hold for it too.",
		"在你的限价内没有查到按需实例，届时可能无从回退。--max-price 和价目中的金额对按需实例同样有效。")
	DeadlineAlone = text("deadline_alone",
		"Until you run `snipe resume {run}` or start the daemon, snipe does not switch machines to meet the deadline.",
		"在 `snipe resume {run}` 或守护进程接管之前，不会切换机器，也无人照看截止时间。")

	Planned = text("planned",
		"Plan: {reason} ({done} done, {slack} of slack, changeover {changeover})",
		"计划：{reason}（已完成 {done}，余量 {slack}，换机耗时 {changeover}）")
	ForSpot       = text("for_spot", "spot, as it can be had and there is slack", "用竞价实例，因为有货且尚有余量")
	ForSoldOut    = text("for_sold_out", "spot, as on-demand was not to be had", "用竞价实例，因为租不到按需实例")
	ForSlack      = text("for_slack", "wait for spot, as there is slack", "等待竞价实例，因为尚有余量")
	ForSteadySpot = text("for_steady_spot", "wait, as spot may not last long enough to pay", "等待，因为竞价实例可能撑不到回本")
	ForNoSlack    = text("for_no_slack", "on-demand, as the slack is used up", "用按需实例，因为余量已用完")
	ForPace       = text("for_pace", "on-demand, as waiting for spot would not pay", "用按需实例，因为再等竞价实例不划算")
	ForNoSpot     = text("for_no_spot", "on-demand, as no market offers spot", "用按需实例，因为没有平台提供竞价实例")
	ForDearSpot   = text("for_dear_spot", "on-demand, as the bid has passed its price", "用按需实例，因为出价已高于按需价格")
	ForOverrun    = text("for_overrun", "on-demand, as the job is longer than --work", "用按需实例，因为任务比 --work 更长")
	ForShortSpot  = text("for_short_spot", "on-demand, as spot keeps going before a checkpoint", "用按需实例，因为竞价实例总在保存检查点前被收走")
	StateWithPlan = text("state_with_plan", "{state} ({reason})", "{state}（{reason}）")

	SpotInstead = text("spot_instead", "No on-demand machine is to be had, so spot is tried instead", "租不到按需实例，改试竞价实例")
	SpotDropped = text("spot_dropped", "Going on without spot: {detail}", "不再使用竞价实例：{detail}")
	JobMoved    = text("job_moved", "The job was stopped after {duration}, to go on with a cheaper machine", "任务运行 {duration} 后已暂停，将换到更便宜的机器上继续")

	OnDemandSoldOut = text("on_demand_sold_out",
		"The deadline, {time}, is in danger: no on-demand machine is to be had within your limits, and {slack} of slack is left. The hunt goes on.",
		"截止时间 {time} 有风险：在你的限价内租不到按需实例，余量只剩 {slack}。仍在继续查询。")
	DeadlineInDanger = text("deadline_in_danger",
		"By --work, the job will miss its deadline, {time}, by at least {late}. It goes on.",
		"按 --work 估算，任务将比截止时间 {time} 至少晚 {late}。任务会继续。")
	DeadlinePassed = text("deadline_passed",
		"The deadline, {time}, has passed and the job has not ended. It goes on; `snipe stop` ends it.",
		"截止时间 {time} 已过，任务尚未结束。任务会继续；可用 `snipe stop` 结束。")
	WorkOverrun = text("work_overrun",
		"The job has run for longer than its --work of {work}, so snipe cannot tell whether it will end by {time}. It goes on.",
		"任务的运行时间已超过 --work 给出的 {work}，无法判断能否在 {time} 前结束。任务会继续。")
	UnsavedOnSpot = text("unsaved_on_spot",
		"The job has saved no checkpoint for {duration}. If its spot machine is lost now, it will miss its deadline, {time}.",
		"任务已有 {duration} 未保存检查点。若竞价实例此时被收走，将赶不上截止时间 {time}。")

	IntervalChosen = text("interval_chosen",
		"Checkpoint interval: {interval}, for saves of about {save} and a loss about every {life}",
		"检查点间隔：{interval}（每次保存约 {save}，约每 {life} 丢失一次机器）")
)
