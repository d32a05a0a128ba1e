package msg

// Shared servers and clusters.
var (
	WaitingInQueues  = text("waiting_at_sites", "Run {run}: waiting for {gpus} GPU(s) on {accounts}", "运行 {run}：正在 {accounts} 上等待 {gpus} 张显卡")
	MarketJoinsLater = text("market_joins_later", "{account} joins the hunt after {duration}", "{duration} 后开始同时在 {account} 上抢卡")
	WaitingForCards  = text("waiting_for_cards", "{place}: {idle} of {need} card(s) idle, {ahead} ahead in the queue", "{place}：需要 {need} 张，空闲 {idle} 张，前面还有 {ahead} 位")
	WaitingToSettle  = text("waiting_to_settle", "{place}: {idle} card(s) idle; checking that they stay idle", "{place}：空闲 {idle} 张，正在确认是否持续空闲")
	WaitingBlind     = text("waiting_blind", "{place}: the cards cannot be read just now ({detail})", "{place}：暂时无法读取显卡（{detail}）")
	Submitted        = text("submitted", "{place}: submitted job {job}", "{place}：已提交作业 {job}")
	JobPending       = text("job_pending", "{place}: job {job} is pending ({reason})", "{place}：作业 {job} 排队中（{reason}）")
	AcquiredShared   = text("acquired_shared", "Got {gpus} × {gpu} on {account} ({instance}): GPU {devices}", "已拿到 {account}（{instance}）的 {gpus} × {gpu}：GPU {devices}")
	CardsAssigned    = text("cards_assigned", "The scheduler assigned GPU {devices}, which cannot be read from here", "调度器分配了 GPU {devices}，但无法读取其状态")
	CardsHeld        = text("cards_held", "No other snipe takes these cards for {duration}", "{duration} 内其他 snipe 不会占用这些显卡")
	WouldTake        = text("would_take", "Would take {gpus} × {gpu} on {instance}", "将使用 {instance} 上的 {gpus} × {gpu}")
	WouldSubmit      = text("would_submit", "{place} would accept the job", "{place} 可以接受这个作业")
	DoneFileFound    = text("done_file_found", "{path} exists, so the job is done", "{path} 已存在，任务已完成")
	JobOutOfTime     = text("job_out_of_time", "Job reached its time limit after {duration}, and queues again", "任务运行 {duration} 后到达时限，重新排队")
	RunLimitNear     = text("run_limit_near",
		"{host} allows runs of {limit}. In {left} the job is stopped and saved, and queues again.",
		"{host} 规定单次最长运行 {limit}。{left} 后任务将被停止并保存，然后重新排队。")
	DetachedShared = text("detached_shared",
		"The run goes on at {place}.\nWatch: snipe logs -f {run}    Reattach: snipe resume {run}    Stop: snipe stop {run}",
		"运行在 {place} 上继续。\n查看：snipe logs -f {run}    接续：snipe resume {run}    停止：snipe stop {run}")
	NeedsResume = text("needs_resume",
		"Unless the scheduler requeues it, a job that is cut short is submitted again only by a running snipe: snipe resume {run}",
		"被中途结束的作业，如果调度器没有自动重新排队，只有 snipe 运行时才会重新提交：snipe resume {run}")
	WaitsForResume = text("waits_for_resume", "Run {run} has not ended, and no snipe is running to continue it. To continue it: snipe resume {run}", "运行 {run} 尚未结束，也没有 snipe 在处理它。继续：snipe resume {run}")
	RequeueRefused = text("requeue_refused",
		"The scheduler refused to requeue the job ({detail}), so it does not go on until you run: snipe resume {run}",
		"调度器拒绝让作业重新排队（{detail}），任务不会继续，请执行：snipe resume {run}")
	NoProgress = text("no_progress",
		"{count} time limits without a new checkpoint. Give it more time, name what it saves with --checkpoint, or use --done-file alone if it resumes by itself.",
		"已 {count} 次到达时限却没有新的检查点。请放宽时限，或用 --checkpoint 指明任务保存的内容；如果任务能自行接续，也可以只用 --done-file。")

	SharedHiccup         = text("site_hiccup", "{place} does not answer ({detail}); trying again", "{place} 没有响应（{detail}），继续尝试")
	JobGone              = text("job_gone", "Batch job {job} has left the queue ({status})", "作业 {job} 已离开队列（{status}）")
	SharedDropped        = text("site_dropped", "Going on without {place}: {detail}", "不再使用 {place}：{detail}")
	AssignedCardFaulty   = text("assigned_card_faulty", "The scheduler assigned GPU {index}, which reports: {detail}", "调度器分配的 GPU {index} 报告：{detail}")
	SubmissionUnanswered = text("submission_unanswered",
		"{place}: the submission had no clear answer ({detail}). Looking for the job before another is submitted.",
		"{place}：提交没有得到明确答复（{detail}）。再次提交之前先查找该作业。")
	JobEvicted   = text("job_evicted", "The scheduler ended batch job {job} before it was done ({status}), so it is queued again", "作业 {job} 被中途结束（{status}），重新排队")
	NotWithdrawn = text("not_withdrawn",
		"The run's place in the queue at {place} could not be given up ({detail}). Unless the job had already started there, that place runs nothing and expires by itself.",
		"没能撤回在 {place} 的排队（{detail}）。除非任务已经在那里启动，否则它不会运行任何任务，并会自行失效。")

	SharedCannot = usage("site_cannot", "{place}: {detail}", "{place}：{detail}")
	SharedFailed = failure("site_failed", "{place}: {detail}", "{place}：{detail}")
	TimedOut     = define("timed_out", StatusGaveUp, "Gave up: --timeout, or the time for hunting, has passed.", "已到 --timeout 或抢卡时段已结束，放弃。")
	NoHosts      = usage("no_hosts", "Account {account} needs `hosts:`, a list of [user@]host[:port].", "账号 {account} 需要 `hosts:`，即 [用户@]主机[:端口] 的列表。")
	NotAServer   = usage("not_a_server",
		"Account {account} is not a shared server. Use local, or an account with `provider: host`.",
		"账号 {account} 不是共享服务器。请使用 local，或 `provider: host` 的账号。")
	HostNotConfigured = usage("host_not_configured",
		"The run is on {host}, which account {account} no longer lists. Put it back in the configuration.",
		"该运行位于 {host}，但账号 {account} 中已没有这台主机。请把它加回配置。")
	TooFewCards = usage("too_few_cards",
		"{gpus} card(s) are asked for, and only {eligible} here could ever serve: {cards}. Check --gpus, --type, --devices and --min-free.",
		"需要 {gpus} 张显卡，但这里符合条件的只有 {eligible} 张：{cards}。请检查 --gpus、--type、--devices 和 --min-free。")
	TooFewVisibleCards = usage("too_few_visible_cards",
		"{gpus} card(s) are asked for, and CUDA_VISIBLE_DEVICES=\"{devices}\" leaves {eligible} that could serve. Change that variable, or unset it. MIG slices cannot be waited for.",
		"需要 {gpus} 张显卡，但 CUDA_VISIBLE_DEVICES=\"{devices}\" 只留下 {eligible} 张符合条件的。请修改或取消该变量。不支持等待 MIG 切片。")
	FigureUnknown = usage("figure_unknown",
		"GPU {index} ({gpu}) does not report {figure}, so it would never count as idle. Go by a figure that `snipe gpus` shows for it: --min-free, --max-used, --max-util or --max-power.",
		"GPU {index}（{gpu}）不报告 {figure}，因此永远不会被判为空闲。请改用 `snipe gpus` 能显示的指标：--min-free、--max-used、--max-util 或 --max-power。")
	OverQuota = usage("over_quota",
		"{gpus} cards are asked for, and this machine's policy allows {quota} for each user.",
		"需要 {gpus} 张显卡，但这台机器规定每人最多 {quota} 张。")
	CardsUnreadable = failure("cards_unreadable",
		"The cards cannot be read ({detail}). Check that nvidia-smi works there.",
		"无法读取显卡（{detail}）。请确认那里的 nvidia-smi 可以正常运行。")
	QueueUnusable = failure("queue_unusable",
		"The queue in {dir} cannot be used ({detail}). It must be a folder with mode 1777; SNIPE_QUEUE names another, which all users must then share.",
		"无法使用 {dir} 中的队列（{detail}）。它必须是权限为 1777 的目录；也可用 SNIPE_QUEUE 指定别的目录，但所有用户必须一致。")
	NoSuchProcess      = usage("no_such_process", "There is no process {pid} to hold the cards for.", "进程 {pid} 不存在，无法为它保留显卡。")
	NoContainerRuntime = usage("no_container_runtime",
		"--container needs docker, apptainer or singularity on the PATH of {host}.",
		"--container 需要 {host} 的 PATH 中有 docker、apptainer 或 singularity。")
	CheckpointsOnShared = usage("checkpoints_at_site",
		"The checkpoints to go on from are only on {host}. Use --on {account}, or start over with --fresh.",
		"要接续的检查点只在 {host} 上。请使用 --on {account}，或用 --fresh 从头开始。")

	ClusterRefused = usage("cluster_refused",
		"The scheduler will not take the job ({detail}). Check --queue, --gpus, --type, --time and the directives.",
		"调度器不接受这个作业（{detail}）。请检查 --queue、--gpus、--type、--time 和其他指令。")
	SubmissionsLost = usage("submissions_lost",
		"{count} submissions in a row had no clear answer and left no job ({detail}). Check the connection, then --queue, --gpus, --type, --time and the directives.",
		"连续 {count} 次提交都没有明确答复，也没有产生作业（{detail}）。请先检查网络连接，再检查 --queue、--gpus、--type、--time 和其他指令。")
	NeverStarts = usage("never_starts",
		"Job {job} would stay pending for ever ({reason}), so it is cancelled. Ask for less, or for another queue.",
		"作业 {job} 将永远排队（{reason}），因此已取消。请减少资源或换一个队列。")
	JobCancelled   = define("job_cancelled", StatusInterrupted, "Batch job {job} was cancelled, so it is not submitted again.", "作业 {job} 已被取消，因此不再重新提交。")
	BatchJobFailed = failure("batch_job_failed",
		"Batch job {job} ended ({status}) without a word from snipe's agent. Compute nodes must see the home folder. {output}",
		"作业 {job} 已结束（{status}），但 snipe 的 agent 没有任何报告。计算节点必须能访问主目录。{output}")
	BatchJobForgotten = failure("batch_job_forgotten",
		"The scheduler no longer knows batch job {job}, and snipe's agent has left no word. Either the job was cancelled while it waited, or compute nodes do not see the home folder. {output}",
		"调度器已查不到作业 {job}，snipe 的 agent 也没有任何报告。作业可能在排队时被取消了，也可能是计算节点无法访问主目录。{output}")
	KilledAgainAndAgain = failure("killed_again_and_again",
		"{count} batch jobs in a row were killed within minutes, the last of them {job}, so no more are submitted. Ask the cluster's administrators why, then run the same command again.",
		"包括 {job} 在内，已连续 {count} 个作业在几分钟内被终止，因此不再提交。请向管理员了解原因后再运行同一条命令。")
	NotCancelled = failure("not_cancelled", "the scheduler still lists job {job}", "调度器中仍有作业 {job}")

	CardsHeader  = text("cards_header", "GPU|NAME|MEMORY MiB|LOAD|TEMP|POWER|STATE|OWNER|COMMAND", "GPU|型号|显存 MiB|负载|温度|功耗|状态|用户|命令")
	CardIdle     = text("card_idle", "idle", "空闲")
	CardBusy     = text("card_busy", "busy", "占用")
	CardReserved = text("card_claimed", "claimed: {label}", "已预订：{label}")
	QueueLine    = text("queue_line", "Waiting {place}: {user} ({label}) for {gpus} card(s), since {duration}", "排队第 {place} 位：{user}（{label}）需要 {gpus} 张，已等 {duration}")
	HolderLine   = text("holder_line",
		"{user} has kept {memory} MiB of GPU {index} at under 10 % load for {duration}",
		"{user} 占用 GPU {index} 的 {memory} MiB 显存，负载低于 10% 已有 {duration}")
	UsageHeader = text("usage_header", "DAY|USER|GPU-HOURS", "日期|用户|卡时")
	NoUsage     = text("no_usage", "No use has been recorded.", "还没有使用记录。")
)
