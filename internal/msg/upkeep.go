package msg

// What the daemon says between runs.
var (
	TokenExpires = text("token_expires",
		"The token of account {account} expires on {time}. After that snipe can neither rent nor stop machines there. Run `snipe login {account}`.",
		"账号 {account} 的令牌将于 {time} 过期，之后 snipe 无法在该账号租用或关闭机器。请运行 `snipe login {account}`。")
	TokenExpired = text("token_expired",
		"The token of account {account} expired on {time}. snipe can neither rent nor stop machines there, nor warn of its balance and disks. Run `snipe login {account}`.",
		"账号 {account} 的令牌已于 {time} 过期。snipe 无法在该账号租用或关闭机器，也无法提醒余额和磁盘期限。请运行 `snipe login {account}`。")
	AccountUnwatched = text("account_unwatched", "The daemon cannot watch account {account}: {detail}", "守护进程无法监视账号 {account}：{detail}")
	KeyIgnored       = text("key_ignored", "`{key}` of account {account} has no effect: {detail}", "账号 {account} 的 `{key}` 不起作用：{detail}")
	NeedsServers     = text("needs_servers", "it is for `provider: host` or `local`, without `monitor: false`", "它只用于 `provider: host` 或 `local`，且不能设置 `monitor: false`")
	NeedsCPUBoot     = text("needs_cpu_boot", "it is for a market that wipes stopped instances and can boot them without a GPU", "它只用于会清除关机实例、且支持无卡模式开机的平台")

	BalanceShort = text("balance_short",
		"Account {account} has {balance}, which lasts about {duration} at {price} an hour. Its runs ({runs}) may need {needed}. Top it up, or stop a run with `snipe stop`.",
		"账号 {account} 余额 {balance}，按每小时 {price} 计算约可用 {duration}。其上的运行（{runs}）可能需要 {needed}。请充值，或用 `snipe stop` 停止一个运行。")

	WipeNear = text("wipe_near",
		"Instance {instance} is stopped, and the market wipes it with its disks on {time}. To keep it, switch it on for a moment (without a GPU will do), or set `keep_alive` for account {account}.",
		"实例 {instance} 处于关机状态，平台将在 {time} 释放它并清除磁盘。如需保留，请开机一次（无卡模式即可），或为账号 {account} 设置 `keep_alive`。")
	WipeNearAnyway = text("wipe_near_anyway",
		"The market wipes instance {instance} with its disks on {time}, and `keep_alive` has not been able to renew it. Switch it on for a moment on the market's website (without a GPU will do).",
		"平台将在 {time} 释放实例 {instance} 并清除磁盘，而 `keep_alive` 未能为它续期。请到平台网站开机一次（无卡模式即可）。")
	Renewing = text("renewing",
		"Run {run}: booting instance {instance} without a GPU for a moment, so that the market keeps its disks",
		"运行 {run}：以无卡模式短暂启动实例 {instance}，使平台继续保留它的磁盘")
	Renewed = text("renewed",
		"Instance {instance} was booted without a GPU and is off again. Its disks are now kept until {time}.",
		"实例 {instance} 已用无卡模式开机并重新关机，磁盘可保留到 {time}。")
	RenewedLeftOn = text("renewed_left_on",
		"Instance {instance} is safe from being wiped, but someone else has switched it on since. snipe leaves it on; it bills.",
		"实例 {instance} 已不会被清除，但之后被别人开机。snipe 不会关闭它，它正在计费。")
	NotRenewed = text("not_renewed",
		"`keep_alive` cannot boot instance {instance}, which the market wipes on {time}, and will try again: {detail}",
		"`keep_alive` 无法启动实例 {instance}（平台将在 {time} 清除它），稍后会重试：{detail}")
	OneWithoutGPU = text("one_without_gpu",
		"instance {instance} is on without a GPU, and only one may be at a time", "实例 {instance} 正以无卡模式运行，而同一时间只能有一个")
	OnAgain = failure("on_again", "Instance {instance} is on, so it needs no keeping alive. snipe leaves it alone.", "实例 {instance} 已开机，无需续期。snipe 不会动它。")

	IdleHolder = text("idle_holder",
		"{user} has kept {memory} MiB of GPU {index} at under 10 % load for {duration}. If that work is over, please free it.",
		"{user} 占用 GPU {index} 的 {memory} MiB 显存，负载低于 10% 已有 {duration}。如果任务已结束，请释放。")
	RunningWhenIdle = text("running_when_idle", "Idle for {duration}: running the `when_idle` command", "已空闲 {duration}，正在执行 `when_idle` 命令")
	WhenIdleFailed  = text("when_idle_failed", "The `when_idle` command failed with status {status}: {detail}", "`when_idle` 命令失败，退出码 {status}：{detail}")
)
