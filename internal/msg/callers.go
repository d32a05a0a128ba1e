package msg

// The rights of the page, a chat channel and a coding assistant.
var (
	NotCallersRun     = usage("not_callers_run", "You can do that here only to a run that was started from here with a budget, and {run} is not one. Use the command line.", "{run} 不是从这里带预算启动的，因此不能在这里这样操作。请使用命令行。")
	NameNotCallers    = usage("name_not_callers", "The name {name} belongs to a run that was not started from here. Choose another.", "名称 {name} 属于一个不是从这里启动的运行。请换一个名称。")
	LocalNotAllowed   = usage("local_not_allowed", "A job cannot be run on this computer from here.", "不能从这里在本机运行任务。")
	AccountNotAllowed = usage("account_not_allowed", "The account {account} cannot be used from here. Allowed: {allowed}", "不能从这里使用账号 {account}。允许的账号：{allowed}")
	FolderNotAllowed  = usage("folder_not_allowed", "{path} cannot be sent or written from here. Allowed: {allowed}. The user can add folders under `rights:` in the configuration.", "不能从这里发送或写入 {path}。允许的目录：{allowed}。可在配置文件的 `rights:` 下添加目录。")
	MachineNotAllowed = usage("machine_not_allowed",
		"The machine {name} cannot be used from here, because its account or its budget is not within the rights given to this caller. Use the command line.",
		"不能从这里使用机器 {name}：它的账号或预算不在这里被授予的权限之内。请使用命令行。")
	MachineHasNone = usage("machine_has_none", "{name} has no machine that could be started again. Get one with `snipe up {name}`.", "{name} 没有可以重新开机的机器。请用 `snipe up {name}` 获取一台。")
	AllowanceSpent = usage("allowance_spent",
		"Nothing is left of what may be spent from here. A run that is under way counts at its whole budget.",
		"这里可用的额度已经用完。进行中的运行按其全部预算计算。")
	BeyondAllowance = usage("beyond_allowance",
		"{budget} is more than the {left} that may still be spent from here. A run that is under way counts at its whole budget.",
		"{budget} 超过了这里剩余的额度 {left}。进行中的运行按其全部预算计算。")
	RunBegun         = text("run_begun", "Started as {run}.", "已启动，编号 {run}。")
	DoneBefore       = text("done_before", "The same request has been made before, for {run}. Nothing more was done.", "同样的请求之前已经执行过（{run}），没有再次执行。")
	NothingToConfirm = usage("nothing_to_confirm",
		"There is nothing to confirm: that question was answered, replaced by another, or asked more than {duration} ago. Give the command again.",
		"没有待确认的操作：这个问题已经回答过、被新的问题取代，或已超过 {duration}。请重新发出命令。")
)

// What an action would cost.
var (
	QuoteJob        = text("quote_job", "Run: {command}", "运行：{command}")
	QuoteSweep      = text("quote_sweep", "{count} trials, on up to {machines} machine(s).", "共 {count} 次试验，最多使用 {machines} 台机器。")
	QuoteUp         = text("quote_up", "Start the machine {name}, which last had this price:", "给机器 {name} 开机，它上次的价格是：")
	QuoteMachine    = text("quote_machine", "{gpus} × {gpu} on {account}, at {cost} an hour.", "{account} 上的 {gpus} × {gpu}，每小时 {cost}。")
	QuoteUnpriced   = text("quote_unpriced", "{gpus} × {gpu} on {account}, which names no price.", "{account} 上的 {gpus} × {gpu}，没有标价。")
	QuoteNoneFree   = text("quote_none_free", "No card can be had now. snipe would wait for one.", "现在没有可用的卡，snipe 会一直等到有卡。")
	QuoteListed     = text("quote_listed", "{gpu} is listed at {price} per GPU-hour.", "{gpu} 的标价是每卡时 {price}。")
	QuoteMaxPrice   = text("quote_max_price", "It pays at most {price} per GPU-hour.", "每卡时最多支付 {price}。")
	QuoteMaxTime    = text("quote_max_time", "It runs for at most {duration}.", "最多运行 {duration}。")
	QuoteBudget     = text("quote_budget", "It costs at most {budget} in all.", "总花费不超过 {budget}。")
	QuoteNoBudget   = text("quote_no_budget", "It has no budget.", "没有设置预算。")
	QuoteAllowance  = text("quote_allowance", "{left} may still be spent from here.", "这里的剩余额度为 {left}。")
	QuoteMoreBudget = text("quote_more_budget", "Add {amount} to the budget of {run}, which is {budget}.", "给 {run} 追加 {amount} 预算（当前为 {budget}）。")
	QuoteMoreTime   = text("quote_more_time", "Give {run} {duration} more.", "把 {run} 延长 {duration}。")
	QuoteCosts      = text("quote_costs", "That costs up to {cost}.", "最多多花 {cost}。")
)

// Commands from a chat.
var (
	CannotListen = usage("cannot_listen",
		"a channel of kind {kind} cannot receive commands: remove `allow`, and use a Telegram bot or `snipe notify feishu`",
		"{kind} 类型的渠道无法接收命令：请删除 `allow`，改用 Telegram 机器人或 `snipe notify feishu`")
	Listening     = text("listening", "Taking commands from channel {channel}", "正在接收渠道 {channel} 的命令")
	ListenBroke   = text("listen_broke", "No commands can be received from channel {channel}: {detail}. Trying again.", "无法接收渠道 {channel} 的命令：{detail}。正在重试。")
	OtherListener = text("other_listener", "another program is listening for this bot, or it has a webhook", "另有程序在接收这个机器人的消息，或它设置了 webhook")
	SenderIgnored = text("sender_ignored", "Ignoring {sender} on channel {channel}. To take their commands, add that id to the channel's `allow`.", "已忽略渠道 {channel} 上的 {sender}。要接收此人的命令，请把这个 ID 加入渠道的 `allow`。")
	CommandStale  = text("command_stale", "\"{command}\" was sent {duration} ago, so nothing was done. Send it again if you still want it.", "“{command}”是 {duration} 前发出的，因此没有执行。如果仍然需要，请重新发送。")
	ChatHelp      = text("chat_help",
		"status [RUN]\nlogs [RUN]\nplot [RUN]\nstop RUN, or stop all\nextend RUN 2h, or extend RUN 10 for more budget\nretry [RUN]\nup MACHINE\ndown MACHINE\nrun JOB",
		"状态 [运行]\n日志 [运行]\n曲线 [运行]\n停止 运行，或：停止 全部\n延长 运行 2h；追加预算：延长 运行 10\n重试 [运行]\n开机 机器\n关机 机器\n运行 任务")
	ChatWhichJob     = text("chat_which_job", "Which saved job?", "要运行哪个已保存的任务？")
	ChatWhichMachine = text("chat_which_machine", "Which machine?", "哪台机器？")
	NoSavedJobs      = text("no_saved_jobs", "No job is saved. Name job files under `jobs:` in the configuration.", "还没有保存的任务。请在配置文件的 `jobs:` 下列出任务文件。")
	SayHowMuch       = usage("say_how_much", "Say how much more: a time such as 2h, or an amount such as 10.", "请说明追加多少：时长如 2h，或金额如 10。")
	ChatAskStop      = text("chat_ask_stop", "Stop {run}? Its job saves a last checkpoint, and its machine is switched off.", "停止 {run}？任务会保存最后的检查点，机器随后关机。")
	ChatAskStopAll   = text("chat_ask_stop_all", "Stop every run, and switch their machines off?", "停止所有运行，并关闭它们的机器？")
	ChatAskDown      = text("chat_ask_down", "End the jobs on {name}, and switch it off?", "结束 {name} 上的任务并关机？")
	ChatSayYes       = text("chat_say_yes", "Answer yes or no.", "请回复“确认”或“取消”。")
	OneMoment        = text("one_moment", "One moment…", "请稍候……")
	ChatStopped      = text("chat_stopped", "Stopped: {run}", "已停止：{run}")
	ChatAllStopped   = text("chat_all_stopped", "Every run has been stopped.", "所有运行都已停止。")
	ChatCancelled    = text("chat_cancelled", "Nothing was done.", "已取消，没有执行任何操作。")
	ButtonYes        = text("button_yes", "Yes", "确认")
	ButtonNo         = text("button_no", "No", "取消")

	ScanToMakeBot = text("scan_to_make_bot", "Scan this with Feishu or Lark to make your own bot, or open: {url}", "用飞书或 Lark 扫码，创建你自己的机器人；也可以打开：{url}")
	BotNotMade    = failure("bot_not_made", "The bot was not made: {detail}", "机器人没有创建成功：{detail}")
	BotMade       = text("bot_made",
		"The channel {channel} now tells you of your runs. While `snipe daemon` runs, it also takes commands, from you alone. Send it: help",
		"渠道 {channel} 现在会通知你运行的情况。`snipe daemon` 运行期间，它还会接收命令，且只接收你的命令。给它发“帮助”试试。")
	BotForgotten = text("bot_forgotten", "snipe has forgotten the bot. You can delete its app in Feishu's developer console.", "snipe 已删除这个机器人的凭据。可以到飞书开发者后台删除它的应用。")
)

// The server for coding assistants.
var (
	ProjectTooWide = usage("project_too_wide",
		"{dir} would be the project, all of which the assistant could send to a rented machine. Name the project's own folder with --project.",
		"项目目录将是 {dir}，助手可以把其中的所有内容发到租来的机器上。请用 --project 指定项目自己的目录。")
	WantInsideJob = usage("want_inside_job", "{what} must be a path inside the job's folder, such as results", "{what} 必须是任务目录之内的路径，如 results")
	BadArgument   = usage("bad_argument", "{name}: {detail}", "{name}：{detail}")
	WantEnvValue  = usage("want_env_value", "each entry of env must be NAME=VALUE", "env 的每一项都必须是 NAME=VALUE")
	StartBroke    = failure("start_broke", "The process that was to do this has ended without an answer. See status before you try again.", "负责此操作的进程没有回应就退出了。重试之前请先查看状态。")
)
