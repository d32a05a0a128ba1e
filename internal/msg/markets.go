package msg

// What sets markets apart.
var (
	UnknownOption = usage("unknown_option",
		"{file}, line {line}: {provider} has no option {key}. It has: {known}",
		"{file} 第 {line} 行：{provider} 没有选项 {key}。可用的有：{known}")
	NoCardThatLarge = usage("no_card_that_large",
		"{account} has no such card with {size} of memory. Lower --min-vram, or change --type.",
		"{account} 没有符合要求且显存达到 {size} 的显卡。请降低 --min-vram 或更改 --type。")
	RefusedMemory   = text("refused_memory", "too little memory", "显存不足")
	AccountFailed   = failure("account_failed", "{account} is left out: {detail}", "已略过 {account}：{detail}")
	TraceUnwritable = usage("trace_unwritable", "The file for --trace cannot be written: {detail}", "无法写入 --trace 指定的文件：{detail}")
	BlindMarket     = text("blind_market",
		"{account} tells neither stock nor price beforehand, so each poll is an order. The price is checked as soon as it shows: a machine over the limit is stopped at once, and those moments are paid for.",
		"{account} 不提供库存和报价，每次查询就是一次下单。价格一出现就会核对：超过限价的机器立即关机，但这段时间仍会计费。")
	NoOfferSearch = usage("no_shelves",
		"{account} tells neither stock nor prices, so there are none to compare or watch. Only an order finds out: `snipe --on {account} --type MODEL --max-price P`.",
		"{account} 不提供库存和价格，因此无从比较或监视。只有下单才能得知：`snipe --on {account} --type 型号 --max-price 价格`。")
	NothingToLearn = text("nothing_to_learn",
		"{account} tells no prices, so --tariff learned has no history to go by there. Only --max-price limits what a machine may cost.",
		"{account} 不提供价格，--tariff learned 在那里没有历史可依据。只有 --max-price 能限制机器的价格。")
	NoShutdownTimer = text("no_backstop",
		"The market's shutdown timer could not be set on {instance} ({detail}), so the run's limits end its bill only while snipe is attached.",
		"没能为 {instance} 设置定时关机（{detail}），因此只有 snipe 在看管时，运行的限额才能停止计费。")
	TriedInVain = text("tried_in_vain", "asked for {gpu}, and none was free", "已尝试 {gpu}，没有空闲")
	WouldTry    = text("would_try",
		"Would try to order {gpus} × {gpu} with image {image} on {account}. Whether one is free, and its price, are not known.",
		"将尝试在 {account} 下单 {gpus} × {gpu}，镜像 {image}。是否有空闲及其价格尚不可知。")
	AllTooDear = define("all_too_dear", StatusGaveUp,
		"Gave up on {account}: what it rented out was over the limit or showed no price, and each further try would be paid for. Raise --max-price, or ask for another model.",
		"放弃 {account}：租到的机器超出限价或查不到价格，而每次再试都要付费。请提高 --max-price 或换一个型号。")
	PriceHidden = text("price_hidden", "its price cannot be learned, so no limit could be kept", "无法得知它的价格，因此无法遵守限价")
	StopErases  = text("stop_erases",
		"On {account}, stopping this machine deletes its disk. Only --output and --checkpoint outlive it.",
		"在 {account} 上关机会删除磁盘，只有 --output 和 --checkpoint 的内容能保留下来。")
	ErasingNeedsStore = usage("erasing_needs_store",
		"On {account}, stopping a machine deletes its disk, so --checkpoint needs a store off the machine. Add --store with an s3:// or sftp:// store.",
		"在 {account} 上关机会删除磁盘，因此 --checkpoint 需要机器之外的存储。请用 --store 指定一个 s3:// 或 sftp:// 存储。")
	InstanceErases = usage("instance_erases",
		"Instance {instance} could only be stopped by deleting it, so snipe does not start it. Use the market's website.",
		"实例 {instance} 只能删除而不能关机，因此 snipe 不会启动它。请到平台网站上操作。")
	OffVolume = usage("off_volume",
		"On {account} a stop erases all but the volume, where the job runs, and {path} may lie outside it. Use a relative path, and no store on the machine.",
		"在 {account} 上关机会清除数据卷（任务在其中运行）以外的一切，而 {path} 可能不在数据卷内。请改用相对路径，且不要使用机器上的存储。")
	NoVolume = usage("no_volume",
		"Instance {instance} has no volume, so a stop would erase all that the job wrote. Rent a new machine, or use one that has a volume.",
		"实例 {instance} 没有数据卷，关机会清除任务写入的全部内容。请租一台新机器，或换一个有数据卷的实例。")
	KeptUnsafe = failure("kept_unsafe",
		"Instance {instance} IS BILLING: stopping it would delete what may be the only copy of {path}. Run `snipe fetch {run} {path}` and then `snipe stop {run}`, or give it up with `snipe stop --force {run}`.",
		"实例 {instance} 仍在计费：关机会删除 {path}，而它可能是唯一的副本。请先运行 `snipe fetch {run} {path}` 再运行 `snipe stop {run}`，或用 `snipe stop --force {run}` 放弃它。")
	SafeToStop = text("safe_to_stop",
		"Instance {instance} IS STILL BILLING. Its results have been downloaded, so run `snipe stop {run}`.",
		"实例 {instance} 仍在计费。结果已取回，请运行 `snipe stop {run}`。")
	CleanupDue = text("cleanup_due",
		"Instance {instance} is off, and no longer bills for its cards. Run `snipe stop {run}` before you start it by hand: that clears the shutdown timer or the key that snipe has left for it.",
		"实例 {instance} 已关机，显卡不再计费。手动开机之前请先运行 `snipe stop {run}`，以清除 snipe 为它留下的定时关机或密钥。")
	NobodyAttached = text("nobody_attached",
		"Instance {instance} IS BILLING and will not stop by itself, not even after its job. `snipe resume {run}` sees it through; `snipe stop {run}` ends it now.",
		"实例 {instance} 正在计费，即使任务结束也不会自行关机。运行 `snipe resume {run}` 接手看管，或运行 `snipe stop {run}` 立即结束。")
	GoneUnseen = failure("gone_unseen",
		"Instance {instance} went away with its disk while snipe was not attached. If the job had ended, the chat was told how.",
		"实例 {instance} 在 snipe 未看管期间连同磁盘一起消失了。如果任务当时已结束，群聊里会有结果通知。")
	ResultsGone = failure("results_gone",
		"The job has ended, but instance {instance} went away with its disk before {path} was downloaded or known to be in a store.",
		"任务已结束，但实例 {instance} 连同磁盘一起消失了，而 {path} 尚未取回，也未确认已存入存储。")
	NoAgentFor = usage("no_agent_for",
		"The machines with {models} are {arch}, and there is no snipe to send them ({detail}). Install Go, so that one can be built, or put snipe-agent-linux-{arch} beside this program.",
		"{models} 的机器是 {arch} 架构，而没有可发送给它们的 snipe（{detail}）。请安装 Go 以便构建，或把 snipe-agent-linux-{arch} 放在本程序旁边。")
	OnlyController = text("only_controller",
		"A machine on {account} cannot stop itself. Its bill ends with the job only while this snipe or a daemon is running and awake; otherwise with `snipe stop`.",
		"{account} 的机器无法自行关机。只有当前的 snipe 或守护进程保持运行且未休眠，计费才会随任务结束；否则需运行 `snipe stop`。")
	NeedsUnguarded = usage("needs_unguarded",
		"On {account} only a running snipe can end the bill, so with {flag} a machine bills on whenever none is attached. Add --unguarded to accept that, or name other accounts with --on.",
		"在 {account} 上只有运行中的 snipe 能停止计费，因此使用 {flag} 时，只要没有 snipe 在看管，机器就会继续计费。加 --unguarded 表示接受，或用 --on 指定其他账号。")
	AskUnguarded = text("ask_unguarded",
		"On {account} only a running snipe can end the bill, so with {flag} a machine bills on whenever none is attached. Go on?",
		"在 {account} 上只有运行中的 snipe 能停止计费，因此使用 {flag} 时，只要没有 snipe 在看管，机器就会继续计费。是否继续？")
)
