package msg

// How a run is getting on.
var (
	Balance    = text("balance", "Account {account}: balance {balance}", "账号 {account}：余额 {balance}")
	WillSend   = text("will_send", "Will send {path}: {files} file(s), {size}", "将发送 {path}：{files} 个文件，{size}")
	LeftOut    = text("left_out", "Left out ({count}): {names}", "不发送（{count} 项）：{names}")
	WillResume = text("will_resume",
		"Will continue from checkpoint {generation} of {name}, saved {time}",
		"将从 {name} 的第 {generation} 个检查点继续（保存于 {time}）")
	RegionPinned = text("region_pinned",
		"Renting in {region} only, where the folder store has the checkpoints",
		"只在 {region} 租用，因为检查点所在的目录存储在该地区")
	CheckpointsStay = text("checkpoints_stay",
		"With no --store, checkpoints stay on the machine",
		"未指定 --store，检查点只保存在机器上")
	StayAwake = text("stay_awake",
		"Once the job has started you can close this computer: the job goes on, and the machine stops itself. Results are downloaded, and a machine is deleted, only while snipe runs here. `snipe fetch` downloads them later.",
		"任务开始后就可以合上电脑：任务会继续，机器会自行关机。下载结果和删除机器需要 snipe 在本机运行；之后也可以用 `snipe fetch` 下载。")
	BuildingAgent = text("building_agent", "Building snipe's agent, the program that runs on the GPU machine, for {platform}. This is done once", "正在为 {platform} 编译 agent（snipe 在 GPU 机器上运行的程序），只需一次")

	Hunting            = text("hunting", "Run {run}: hunting {gpus} × {models} on {account}", "运行 {run}：正在 {account} 上抢 {gpus} × {models}")
	WaitingForInstance = text("waiting_for_instance",
		"Run {run}: waiting for idle cards for {instances} on {account}",
		"运行 {run}：正在等待 {account} 上的实例 {instances} 有空闲显卡")
	LimitNow           = text("limit_now", "The limit is now {limit} per GPU-hour", "当前限价为每卡每小时 {limit}")
	RetriesLastSeconds = text("retries_last_seconds", "{looks} polls will last about {seconds} seconds", "{looks} 次查询大约持续 {seconds} 秒")
	RetriesLastMinutes = text("retries_last_minutes", "{looks} polls will last about {minutes} minutes", "{looks} 次查询大约持续 {minutes} 分钟")
	RetriesLastHours   = text("retries_last_hours", "{looks} polls will last about {hours} hours", "{looks} 次查询大约持续 {hours} 小时")
	HuntsUntil         = text("hunts_until", "Will give up at {until}", "将于 {until} 放弃")
	StartsFast         = text("starts_fast",
		"These cards have been scarce on {account} lately, so snipe polls every {every} for the first {duration}",
		"最近 {account} 上这种卡很紧张，因此前 {duration} 每 {every} 查询一次")
	EagerWouldHelp = text("eager_would_help",
		"A scarce card is often gone within seconds, and snipe waits up to a minute between polls. With --eager it polls every {every}, still within the rate limit, and in a model wins several times as often. To make that the default, put `eager: true` under `defaults:` in the configuration.",
		"紧张的卡往往几秒钟就被抢走，而 snipe 现在最慢一分钟才查询一次。加上 --eager 后每 {every} 查询一次，仍在请求上限之内，在模拟中抢到的次数是现在的数倍。要设为默认，请在配置文件的 `defaults:` 下写 `eager: true`。")
	WaitingForRateLimit = text("waiting_for_budget",
		"Waiting {wait} to stay within {rate} requests a minute on {account}",
		"等待 {wait}，以免超过 {account} 每分钟 {rate} 次的请求上限")

	Poll              = text("look", "Poll {look}: {stock}", "第 {look} 次查询：{stock}")
	PollThenWait      = text("look_then_wait", "Poll {look}, next in {wait}: {stock}", "第 {look} 次查询，{wait} 后再查：{stock}")
	SoldOut           = text("sold_out", "sold out", "无货")
	InStock           = text("in_stock", "{what}: {idle} idle at {price}", "{what}：空闲 {idle} 张，{price}")
	NotAvailable      = text("not_available", "{what}: not available, {reason} ({idle} idle at {price})", "{what}：不可用，{reason}（空闲 {idle} 张，{price}）")
	RefusedTooFew     = text("refused_too_few", "too few free cards on one host", "同一主机上的空闲卡不够")
	RefusedPrice      = text("refused_price", "over your price limit", "超过你的限价")
	RefusedAvoided    = text("refused_avoided", "it failed earlier in this run", "本次运行中它出过问题")
	RefusedClosed     = text("refused_closed", "the host takes no new instances", "该主机不接受新实例")
	RefusedCardCount  = text("refused_card_count", "the host does not rent this number of cards", "该主机不按这个卡数出租")
	RefusedImage      = text("refused_image", "cannot run the image", "无法运行该镜像")
	RefusedDisk       = text("refused_disk", "disk too small", "磁盘不够大")
	RefusedInUse      = text("refused_in_use", "in use by another run", "另一个运行正在使用")
	RefusedChanging   = text("refused_changing", "starting or stopping", "正在开机或关机")
	RefusedWithoutGPU = text("refused_without_gpu", "on without a GPU, and no --allow-restart", "正以无卡模式运行，且未加 --allow-restart")
	OnlyThePrice      = text("only_the_price",
		"Only the price limit keeps you waiting: {gpu} is available at {price}, and the limit is {limit}",
		"现在只差价格：{gpu} 有货，价格 {price}，而限价是 {limit}")

	WouldRent = text("would_rent",
		"Would rent {gpus} × {gpu} on host {host} in {region} at {price} per GPU-hour, with image {image}, on {account}",
		"将在 {account} 租用 {region} 主机 {host} 上的 {gpus} × {gpu}，每卡每小时 {price}，镜像 {image}")
	WouldUse = text("would_use",
		"Would use instance {instance}: {gpus} × {gpu} at {price} per GPU-hour",
		"将使用实例 {instance}：{gpus} × {gpu}，每卡每小时 {price}")
	Ordered    = text("ordered", "Ordered {instance} with image {image}; waiting for it to boot", "已下单 {instance}，镜像 {image}，等待开机")
	PoweredOn  = text("powered_on", "Powered {instance} on; waiting for it to boot", "已请求 {instance} 开机，等待启动")
	AlreadyOn  = text("already_on", "Instance {instance} is already on", "实例 {instance} 已经开机")
	Restarting = text("restarting", "Shutting {instance} down, to start it with its GPUs", "正在关闭 {instance}，以便带卡重新开机")
	LostRace   = text("lost_race", "Did not get the card on host {host} ({detail}). The hunt goes on", "没抢到主机 {host}（{detail}），继续")
	OrderFound = text("order_found", "The order did go through: it is {instance}", "订单其实已成功：实例是 {instance}")
	OrderVoid  = text("order_void", "The request had no effect, so nothing was rented", "该请求没有生效，没有租到机器")
	Acquired   = text("acquired",
		"Got {gpus} × {gpu} on {account} ({region}) at {price} per GPU-hour, instance {instance}\n{ssh}",
		"已抢到 {account}（{region}）的 {gpus} × {gpu}，每卡每小时 {price}，实例 {instance}\n{ssh}")

	Verified = text("verified", "Cards verified through {source}: {cards}", "显卡已通过 {source} 校验：{cards}")
	Progress = text("progress", "Sending {what}: {bytes} of {total} ({percent}%)", "正在发送 {what}：{bytes} / {total}（{percent}%）")
	Sent     = text("sent", "Sent {path}: {files} file(s), {size}", "已发送 {path}：{files} 个文件，{size}")
	Restored = text("restored",
		"Restored checkpoint {generation} of run {run} to {dir}: {files} file(s), {size}",
		"已把运行 {run} 的第 {generation} 个检查点恢复到 {dir}：{files} 个文件，{size}")
	FilesSetAside       = text("files_set_aside", "The files that were there before have been moved to {dir}", "原有文件已移到 {dir}")
	FilesReplaced       = text("files_replaced", "Replaced ({count}): {names}. What was there before is kept in {dir}", "已替换（{count} 项）：{names}。原有文件保留在 {dir}")
	Started             = text("started", "Job started in {dir} on GPU {devices}", "任务已在 {dir} 启动，使用 GPU {devices}")
	CheckpointSaved     = text("checkpoint_saved", "Checkpoint {generation} saved: {files} file(s), {size}, {sent} sent", "第 {generation} 个检查点已保存：{files} 个文件，{size}，上传 {sent}")
	LastCheckpointSaved = text("last_checkpoint_saved", "Last checkpoint ({generation}) saved: {files} file(s), {size}, {sent} sent", "最后的检查点（第 {generation} 个）已保存：{files} 个文件，{size}，上传 {sent}")

	JobSucceeded         = text("job_succeeded", "Job finished in {duration}", "任务完成，用时 {duration}")
	JobEndedInBackground = text("job_ended_in_background",
		"The command and the work that it left running have ended after {duration}. The exit status of that work is unknown, so read its log.",
		"命令及其留在后台的进程已结束，用时 {duration}。后台进程的退出码未知，请查看它的日志。")
	JobFailed      = text("job_failed", "Job failed with status {status} after {duration}", "任务失败，退出码 {status}，运行了 {duration}")
	SetupFailed    = text("setup_failed", "Setup failed with status {status}; the job did not start", "准备命令失败，退出码 {status}，任务没有启动")
	JobInterrupted = text("job_interrupted", "Job stopped after {duration}", "任务已停止，运行了 {duration}")
	JobTerminated  = text("job_terminated", "Job cut short after {duration}: the machine told it to end", "任务在运行 {duration} 后被机器终止")
	JobLimited     = text("job_limited", "Job stopped after {duration}, because of {reason}", "任务运行 {duration} 后被停止，原因：{reason}")
	RestartingJob  = text("restarting_job", "Job failed with status {status}; restart {restart} of {restarts}", "任务失败，退出码 {status}；第 {restart}/{restarts} 次重启")
	JobNotStarted  = text("job_not_started", "The job did not start", "任务没有启动")
	FinishedUnseen = text("finished_unseen", "The job finished while snipe was away: its last checkpoint says so", "任务已在 snipe 离线期间完成（见最后的检查点）")
	LogTail        = text("log_tail", "End of the log:\n{tail}", "日志末尾：\n{tail}")
	Fetched        = text("fetched", "Results are in {dir}: {files} file(s), {size}", "结果已下载到 {dir}：{files} 个文件，{size}")
	OutputOnDisk   = text("output_on_disk",
		"Results stay in {path} on instance {instance}. To get them: snipe fetch {run}",
		"结果留在实例 {instance} 的 {path}。取回：snipe fetch {run}")
	OutputInStore = text("output_in_store",
		"To get the results: snipe fetch {run}, or on any computer: snipe checkpoint restore DIR --store {store} --name {name}",
		"取回结果：snipe fetch {run}；或在任意电脑上：snipe checkpoint restore 目录 --store {store} --name {name}")

	FateStopping = text("fate_stopping", "Stopping instance {instance}.", "正在关闭实例 {instance}。")
	FateKept     = text("fate_kept", "Instance {instance} stays on, and bills.", "实例 {instance} 保持开机，继续计费。")
	FateHeld     = text("fate_held", "Instance {instance} stays on while it is used, and stops at {until} if it is idle.", "实例 {instance} 在使用期间保持开机；若一直空闲，将于 {until} 关机。")
	Stopped      = text("stopped", "Instance {instance} is off after {duration}; it cost about {cost}", "实例 {instance} 已关机，共 {duration}，费用约 {cost}")
	Released     = text("released", "Instance {instance} is off and released after {duration}; it cost about {cost}", "实例 {instance} 已关机并释放，共 {duration}，费用约 {cost}")
	Held         = text("held",
		"Instance {instance} is on at {price} per GPU-hour. It stays on while you type or it works, and stops at {until} if it is idle until then.\nLog in: snipe ssh {run}    Stop now: snipe stop {run}",
		"实例 {instance} 已开机，每卡每小时 {price}。只要有输入或在工作就保持开机；若一直空闲到 {until}，将自动关机。\n登录：snipe ssh {run}    立即关机：snipe stop {run}")
	Kept = text("kept",
		"Instance {instance} stays on at {price} per GPU-hour until you stop it.\nLog in: snipe ssh {run}    Stop: snipe stop {run}",
		"实例 {instance} 将一直开机，每卡每小时 {price}，直到你关闭它。\n登录：snipe ssh {run}    关机：snipe stop {run}")
	NotOursToStop = text("not_ours_to_stop",
		"Instance {instance} stays on, and bills: snipe did not start it",
		"实例 {instance} 保持开机并继续计费：它不是 snipe 开的")
	Detached = text("detached",
		"The job goes on. Instance {instance} bills {price} per GPU-hour and stops itself when the job ends.\nWatch: snipe logs -f {run}    Reattach: snipe resume {run}    Stop: snipe stop {run}",
		"任务继续运行。实例 {instance} 每卡每小时计费 {price}，任务结束后会自行关机。\n查看：snipe logs -f {run}    接续：snipe resume {run}    停止：snipe stop {run}")
	DetachedUnguarded = text("detached_unguarded",
		"The job goes on. Instance {instance} bills {price} per GPU-hour and will NOT stop by itself.\nWatch: snipe logs -f {run}    Reattach: snipe resume {run}    Stop: snipe stop {run}",
		"任务继续运行。实例 {instance} 每卡每小时计费 {price}，而且不会自行关机。\n查看：snipe logs -f {run}    接续：snipe resume {run}    停止：snipe stop {run}")
	HoldExpired = text("hold_expired", "Nobody used instance {instance} for {duration}, so it is being stopped", "实例 {instance} 在 {duration} 内无人使用，正在关机")

	Resuming    = text("resuming", "Resuming run {run}", "正在接续运行 {run}")
	StillOpen   = text("still_open", "Run {run} is still open; `snipe stop {run}` ends it", "运行 {run} 尚未结束，可用 `snipe stop {run}` 结束它")
	StoppingRun = text("stopping_run", "Stopping run {run}", "正在停止运行 {run}")
	CleaningUp  = text("cleaning_up", "Making sure that nothing bills. Press Ctrl-C again to leave at once.", "正在确保不再计费。再按一次 Ctrl-C 可立即退出。")
	AskRestart  = text("ask_restart",
		"Instance {instance} is on without a GPU. Restart it when cards are free? That ends whatever runs there.",
		"实例 {instance} 正以无卡模式运行。有空闲显卡时是否重启它？其中的程序会被中断。")
	AskStopOrDetach = text("ask_stop_or_detach",
		"Stop the job, and a rented machine with it? Otherwise the job goes on without this terminal.",
		"要停止任务（并关闭租用的机器）吗？否则任务将脱离本终端继续运行。")
)
