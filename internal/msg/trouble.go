package msg

// How a run ends without its job's own status.
var (
	Unexpected   = failure("unexpected", "Unexpected error: {detail}", "意外错误：{detail}")
	Interrupted  = define("interrupted", StatusInterrupted, "Stopped at your request", "已按你的要求停止")
	OutOfRetries = define("out_of_retries", StatusGaveUp,
		"Gave up after {looks} poll(s). Raise --max-retries, or leave it out to keep polling.",
		"查询 {looks} 次后放弃。可调大 --max-retries，或去掉它以持续查询。")
	OutOfTime = define("out_of_time", StatusGaveUp,
		"Gave up after {looks} poll(s): --timeout has passed.",
		"已到 --timeout，查询 {looks} 次后放弃。")
	NothingToTake = define("nothing_to_take", StatusGaveUp,
		"Nothing can be taken right now; a real run would keep polling.",
		"目前没有可用的显卡；正式运行时会持续查询。")

	LedgerUnusable = failure("ledger_unusable",
		"The ledger in {dir} cannot be opened ({detail}). Repair that folder, or point SNIPE_HOME at another.",
		"无法打开 {dir} 中的账本（{detail}）。请修复该目录，或用 SNIPE_HOME 指定别的目录。")
	LedgerWriteFailed = failure("ledger_write_failed",
		"The ledger cannot be written ({detail}). Free some space on this computer.",
		"无法写入账本（{detail}）。请清理本机的磁盘空间。")
	MarketFailed = failure("market_failed",
		"{account} did not answer properly ({detail}). Check the network and any proxy, and try again.",
		"{account} 没有正常响应（{detail}）。请检查网络和代理后重试。")
	InstancesGone     = failure("instances_gone", "The instance is no longer in the account.", "账号中已经没有该实例。")
	PoweredOnByOthers = failure("powered_on_by_others",
		"Someone else has powered instance {instance} on. snipe leaves it alone; it bills. Run snipe again to use it.",
		"实例 {instance} 已被别人开机。snipe 不会动它，它正在计费。若要使用它，请重新运行 snipe。")
	TooManyBadMachines = failure("too_many_bad_machines",
		"Giving up after {count} unusable machine(s). `snipe status RUN` shows what was wrong with them.",
		"已有 {count} 台机器不可用，放弃。可用 `snipe status 运行` 查看原因。")
	OrdersUnanswered = failure("orders_unanswered",
		"{count} orders in a row had no clear answer and no effect ({detail}). Try one by hand on the market's website to see why.",
		"连续 {count} 次下单既没有明确答复，也没有生效（{detail}）。请到平台网站手动试一次，查看原因。")
	HostKeyChanged = failure("host_key_changed",
		"Instance {instance} shows another SSH host key than before, so nothing was sent to it. If you changed its image, run: snipe instances --forget-key {instance}",
		"实例 {instance} 的 SSH 主机密钥与之前不同，因此没有向它发送任何内容。如果你更换过镜像，请执行：snipe instances --forget-key {instance}")
	NoAgentRunsThere = failure("no_agent_runs_there",
		"No build of snipe runs on the machine ({platform}): {detail}\nBuild one with CGO_ENABLED=0 GOOS=linux and point SNIPE_AGENT at it.",
		"没有能在该机器（{platform}）上运行的 snipe：{detail}\n请用 CGO_ENABLED=0 GOOS=linux 编译一个，并用 SNIPE_AGENT 指定。")
	MachineFailed = failure("machine_failed", "A command failed on the machine: {detail}", "机器上的命令执行失败：{detail}")
	SendFailed    = failure("send_failed", "Sending {path} failed: {detail}", "发送 {path} 失败：{detail}")
	AgentDied     = failure("agent_died",
		"The agent on the machine has died, so nothing watches the job or the bill there. {detail}",
		"机器上的 snipe agent 已退出，那里的任务和计费无人看管。{detail}")
	StoppedUnheard = define("stopped_unheard", StatusInterrupted,
		"The machine does not answer, so it is stopped without a last checkpoint: {detail}",
		"机器没有响应，将不保存最后的检查点直接关机：{detail}")
	MachineLost = failure("machine_lost",
		"Instance {instance} went off before snipe saw the job end. To continue from the last checkpoint, run the same command with --name {name}.",
		"snipe 还没看到任务结束，实例 {instance} 就已关机。用同一条命令加上 --name {name} 可从最后的检查点继续。")
	EndedUnseen = failure("ended_unseen",
		"Instance {instance} stopped while snipe was away. If the job had ended, the chat was told how; `snipe fetch {run}` downloads its log and results.",
		"实例 {instance} 已在 snipe 离线期间关机。如果任务当时已结束，群里会有结果；`snipe fetch {run}` 可取回日志和结果。")
	RejectedAlone = failure("rejected_alone",
		"{detail}\nsnipe is not running on your computer. `snipe resume` hunts for another machine.",
		"{detail}\n你电脑上的 snipe 没有在运行；执行 `snipe resume` 可继续抢卡。")
	ControllerGone = failure("controller_gone",
		"Your computer was silent for {duration} before it had sent everything.",
		"文件还没发送完，你的电脑已有 {duration} 没有响应。")
	StoreUnusableThere = failure("store_unusable_there",
		"Store {store} failed its test on the GPU machine ({detail}). Check that the machine can reach it and write to it.",
		"存储 {store} 在 GPU 机器上未通过测试（{detail}）。请确认该机器能访问并写入它。")
	RestoreFailed = failure("restore_failed",
		"The checkpoint of {name} could not be restored, and no file was destroyed: {detail}",
		"无法恢复 {name} 的检查点，原有文件均未丢失：{detail}")
	LastCheckpointFailed = failure("last_checkpoint_failed",
		"The last checkpoint could not be uploaded ({detail}). The files are on the disk of instance {instance}.",
		"最后的检查点上传失败（{detail}）。文件仍在实例 {instance} 的磁盘上。")
	OutputNotFetched = failure("output_not_fetched",
		"{path} was not downloaded ({detail}). Whatever the job wrote is under {dir} on instance {instance}.",
		"没有取回 {path}（{detail}）。任务写出的文件仍在实例 {instance} 的 {dir} 下。")
	StopIncomplete = failure("stop_incomplete",
		"Run {run} is not fully stopped. Run `snipe stop {run}` again, or use the market's website.",
		"运行 {run} 还没有完全停止。请再次执行 `snipe stop {run}`，或到平台网站处理。")
)

// What may cost money unless the user acts.
var (
	StillBilling = failure("still_billing",
		"Instance {instance} MAY STILL BE BILLING: it was not seen to stop ({detail}). Run `snipe stop {run}`, or shut it down on the market's website.",
		"实例 {instance} 可能仍在计费：没能确认它已关机（{detail}）。请执行 `snipe stop {run}`，或到平台网站关机。")
	OrderUnsettled = failure("order_unsettled",
		"{instance} MAY BE BILLING: the request for it has had no answer ({detail}). Run `snipe stop {run}` or `snipe resume {run}`, or check the market's website.",
		"{instance} 可能正在计费：对它的请求一直没有答复（{detail}）。请执行 `snipe stop {run}` 或 `snipe resume {run}`，或到平台网站查看。")
	MayBeOurs = failure("may_be_ours",
		"Instance {instance} IS BILLING, and may come from a request of snipe's whose answer was lost. Nothing proves that, so it is left alone and nothing more is ordered. Use it with --instance {instance} --then stop, or shut it down on the market's website.",
		"实例 {instance} 正在计费，它可能来自 snipe 一次没有收到答复的请求。由于无法证实，snipe 不会动它，也不再下单。可用 --instance {instance} --then stop 使用它，或到平台网站关机。")
	LateInstance = failure("late_instance",
		"An order that had seemed void has made instance {instance} after all. snipe is stopping it; check the market's website that it is off.",
		"一笔看似无效的订单后来还是生成了实例 {instance}。snipe 正在关闭它，请到平台网站确认已关机。")
	ForbiddenMove = failure("forbidden_move",
		"snipe has a bug: {detail}. It ends the run. Please report this, with the output of `snipe status RUN`.",
		"snipe 内部出错：{detail}。本次运行将结束。请附上 `snipe status RUN` 的输出反馈此问题。")
	TimerNotCleared = failure("timer_not_cleared",
		"The shutdown timer that snipe set on {instance} is not cleared ({detail}). Cancel it on the market's website, or it will stop the machine.",
		"snipe 为 {instance} 设置的定时关机没能取消（{detail}）。请到平台网站取消，否则机器会被关闭。")
	TimerNotSet = text("timer_not_set",
		"The market's shutdown timer could not be set on {instance} ({detail}). Keep snipe running until the job has started.",
		"没能为 {instance} 设置定时关机（{detail}）。请让 snipe 保持运行，直到任务启动。")
	CannotSelfStop = text("cannot_self_stop",
		"Instance {instance} cannot stop itself, so the bill ends only while snipe runs here, or with `snipe stop {run}`. An account's shutdown_command changes that.",
		"实例 {instance} 无法自行关机，只有本机的 snipe 保持运行，或执行 `snipe stop {run}`，才会停止计费。可为账号配置 shutdown_command。")
)

// Trouble that a run gets over.
var (
	LowBalance = text("low_balance",
		"The balance is {balance}; an order of several cards may need more than {needed}",
		"余额为 {balance}；多卡订单可能要求余额高于 {needed}")
	LargeUpload = text("large_upload",
		"{size} will be sent while the machine bills. List what the job does not need in .snipeignore.",
		"将在机器计费期间发送 {size}。请把任务不需要的内容写入 .snipeignore。")
	AgentNeedsGlibc = text("agent_needs_glibc",
		"This build of snipe needs {platform} or newer on the GPU machine, and will not start on older images such as Ubuntu 20.04. If you use one, install Go, or point SNIPE_AGENT at a static build.",
		"这个 snipe 要求 GPU 机器的系统为 {platform} 或更新，无法在 Ubuntu 20.04 等旧镜像上启动。如果要用这类镜像，请安装 Go，或用 SNIPE_AGENT 指定静态编译的版本。")
	MarketHiccup   = text("market_hiccup", "{account}: {detail}; trying again in {wait}", "{account}：{detail}；{wait} 后重试")
	OutcomeUnknown = text("outcome_unknown",
		"The request had no clear answer ({detail}). Watching the account for up to {duration} before anything else is ordered.",
		"请求没有得到明确答复（{detail}）。再次下单之前，先观察账号最多 {duration}。")
	WaitedInVain = failure("waited_in_vain", "the market did not show it within {duration}", "平台在 {duration} 内没有显示结果")
	Rejected     = text("rejected", "Instance {instance} cannot be used: {reason}", "实例 {instance} 不可用：{reason}")
	BootFailed   = text("boot_failed", "it did not come up with its GPUs (status {status})", "没能带卡开机（状态 {status}）")
	PriceRose    = text("price_rose", "it costs {price} per GPU-hour, over the limit of {limit}", "实际价格为每卡每小时 {price}，超过限价 {limit}")
	Unreachable  = failure("unreachable", "no SSH connection for {duration} ({detail})", "{duration} 内无法建立 SSH 连接（{detail}）")
	CardsUnfit   = text("cards_unfit", "its cards failed the check ({detail})", "显卡未通过校验（{detail}）")
	CardSlowed   = text("card_slowed", "GPU {index} is slowing itself down for heat or power", "GPU {index} 因温度或供电正在降频")
	OwnTimerSet  = text("own_timer_set",
		"Your own timer will stop instance {instance} at {time}, whatever the job is doing",
		"你设置的定时关机将在 {time} 关闭实例 {instance}，不论任务是否完成")
	ConnectionLost = text("connection_lost", "No connection to the machine ({detail}); trying again", "与机器的连接中断（{detail}），正在重试")
	NotifyFailed   = failure("notify_failed", "Channel {channel} did not get a message: {detail}", "消息没能发到渠道 {channel}：{detail}")
	NotifyWaiting  = text("notify_waiting",
		"{count} message(s) for channel {channel} wait in the outbox. The daemon sends them if it is running and has the channel; otherwise the next run that uses the channel does.",
		"有 {count} 条发往渠道 {channel} 的消息留在发件箱，守护进程若在运行且配置了该渠道，会把它们发出；否则由下次使用该渠道的运行发出。")
	NotifyDropped    = failure("notify_dropped", "{count} message(s) never reached channel {channel}. Try `snipe notify test`.", "有 {count} 条消息未能送达渠道 {channel}。可用 `snipe notify test` 检查。")
	WrittenAt        = text("written_at", "(written {time})", "（写于 {time}）")
	CheckpointFailed = text("checkpoint_failed",
		"A checkpoint could not be uploaded, and will be tried again: {detail}",
		"检查点上传失败，稍后会重试：{detail}")
	NoCheckpointFiles = text("no_checkpoint_files",
		"The job wrote nothing to {path}, so there is no checkpoint",
		"任务没有向 {path} 写入任何文件，因此没有检查点")
	NotReleased = text("not_released",
		"Instance {instance} is only stopped, not released: its job is not known to have succeeded, or its results are not safe elsewhere",
		"实例 {instance} 只关机，不释放：无法确认任务已成功，或它的结果还没有安全地保存到别处")
	ReleaseFailed = text("release_failed",
		"Instance {instance} is off but not released ({detail}). Release it on the market's website.",
		"实例 {instance} 已关机，但没能释放（{detail}）。请到平台网站释放。")
	NotFresh = text("not_fresh",
		"Run {run} could not be checked, so this is what was last known: {detail}",
		"无法核实运行 {run} 的现状，以下是最后已知的情况：{detail}")
)

// The user's own limits.
var (
	BudgetLimit = text("budget_limit", "the budget of {budget}", "预算 {budget}")
	TimeLimit   = text("time_limit", "--max-time {duration}", "--max-time {duration}")
	IdleLimit   = text("idle_limit", "{duration} without load on its cards", "显卡已有 {duration} 没有负载")
	LimitSpent  = define("limit_spent", StatusGaveUp,
		"Nothing is ordered, because {reason} leaves less than a minute on it.",
		"不再下单：按{reason}计算，可用时间不足一分钟。")
	LimitShutdown = text("limit_shutdown", "Instance {instance} is being stopped now, because of {reason}.", "实例 {instance} 正在关机，原因：{reason}。")
)
