package msg

// What is wrong with a request or a configuration, each with its remedy.
var (
	BadUsage = usage("bad_usage",
		"{detail}\nSee `{command} --help`.",
		"{detail}\n用法见 `{command} --help`。")
	UnknownCommand = usage("unknown_command",
		"There is no command \"{word}\". Did you mean `snipe {near}`?",
		"没有“{word}”这个命令。你要找的是不是 `snipe {near}`？")
	JobNeedsDash = usage("job_needs_dash",
		"\"{word}\" is not one of snipe's commands. To run it on a GPU, put it after two dashes: snipe --type 4090 -- {word} …\n`snipe help commands` lists snipe's own.",
		"“{word}”不是 snipe 的命令。要在显卡上运行它，请写在两个短横线之后：snipe --type 4090 -- {word} …\nsnipe 自己的命令见 `snipe help commands`。")
	NothingAsked = usage("nothing_asked",
		"Say which GPU to rent (--type 4090, or --min-vram 40G) or which of your instances to power on (--instance NAME). `snipe offers` and `snipe instances` list them.",
		"请指定要租的显卡（--type 4090 或 --min-vram 40G）或要开机的实例（--instance 名称）。可用 `snipe offers` 和 `snipe instances` 查看。")
	FlagsClash = usage("flags_clash", "{a} and {b} do not go together: drop one.", "{a} 与 {b} 不能同时使用，请去掉一个。")
	FlagNeeds  = usage("flag_needs", "{flag} needs {need}.", "{flag} 需要同时给出 {need}。")
	HoldZero   = usage("hold_zero",
		"With no command, --hold 0 would stop the machine at once. To leave it on for good, use --then keep.",
		"没有任务命令时，--hold 0 会立即关机。若想一直开着，请用 --then keep。")
	EmptyCommand = usage("empty_command",
		"The command is empty. If it comes from a shell variable, check that the variable is set.",
		"任务命令为空。如果它来自 shell 变量，请检查变量是否已设置。")
	BadName = usage("bad_name",
		"\"{name}\" cannot be a run's name: use up to 40 letters, digits, '.', '_' and '-', starting with a letter or digit.",
		"“{name}”不能用作名称：最多 40 个字符，可用文字、数字、“.”、“_”和“-”，并以文字或数字开头。")
	BadEnvName = usage("bad_env_name",
		"--env number {position} is not NAME or NAME=VALUE, with a name of letters, digits and '_'.",
		"第 {position} 个 --env 不是 NAME 或 NAME=VALUE 的形式（名称只能含字母、数字和“_”）。")
	EnvUnset = usage("env_unset",
		"--env {name}: that variable is not set here. Export it, or write --env {name}=VALUE.",
		"--env {name}：本机没有设置这个变量。请先导出它，或写成 --env {name}=值。")
	BadPattern = usage("bad_pattern",
		"--checkpoint {pattern} is not a valid glob: check its brackets.",
		"--checkpoint {pattern} 不是有效的通配符，请检查括号。")

	BadFile    = usage("bad_file", "{file}: {detail}", "{file}：{detail}")
	BadKey     = usage("bad_key", "{file}: line {line}: {key}: {detail}", "{file} 第 {line} 行：{key}：{detail}")
	UnknownKey = usage("unknown_key",
		"{file}: line {line}: there is no key \"{key}\". Nearest: {near}",
		"{file} 第 {line} 行：没有“{key}”这个键。最接近的：{near}")
	NotConfigured = usage("not_configured",
		"There is no \"{name}\" under `{section}:` in {file}. Add it, or use one that is there: {near}",
		"{file} 的 `{section}:` 下没有“{name}”。请添加，或改用已有的：{near}")
	VariableUnset = usage("variable_unset",
		"{entry} in the configuration needs the variable {name}, which is not set. Export it.",
		"配置中的 {entry} 需要环境变量 {name}，但它没有设置。请先导出。")
	NoAccount = usage("no_account",
		"There is no account yet. Run `snipe login autodl`, or the same for another market, or have `snipe init` write {file}.\nTo see snipe work without an account: snipe --demo",
		"还没有账号。请运行 `snipe login autodl`（其他平台同理），或用 `snipe init` 生成 {file}。\n没有账号也可以先看演示：snipe --demo")
	NoMarket = usage("no_market",
		"No market is configured, and other accounts are used only when named. Choose with --on: {accounts}",
		"没有配置租卡平台，其他账号只有被指定时才会使用。请用 --on 选择：{accounts}")
	NotAMarket = usage("not_a_market",
		"Account {account} is not a market. `snipe gpus --on {account}` shows a server's cards.",
		"账号 {account} 不是租卡平台。服务器上的显卡可用 `snipe gpus --on {account}` 查看。")
	UnknownProvider = usage("unknown_provider",
		"Account {account} has provider \"{provider}\". Put its plug-in, snipe-provider-{provider}, on the PATH, or use one of: {known}",
		"账号 {account} 的 provider 是“{provider}”。请把它的插件 snipe-provider-{provider} 放到 PATH 中，或改用：{known}")
	BadRate = usage("bad_rate",
		"Account {account}: rate must be at least {min}, for a poll and an order.",
		"账号 {account}：rate 至少为 {min}，才够查询和下单各一次。")
	BadBaseURL = usage("bad_base_url",
		"Account {account}: base_url must be just a scheme and a host, such as https://www.autodl.com.",
		"账号 {account}：base_url 只能包含协议和主机名，例如 https://www.autodl.com。")
	BadSSHKey = usage("bad_ssh_key",
		"Account {account}: ssh_key must be a private key without a passphrase ({detail}).",
		"账号 {account}：ssh_key 必须是没有口令的私钥（{detail}）。")
	BadChannel = usage("bad_channel", "Channel {channel}: {detail}", "通知渠道 {channel}：{detail}")
	NoChannels = usage("no_channels",
		"No channel is configured. Add one under `notify:` in {file}, or give a webhook's URL.",
		"还没有通知渠道。请在 {file} 的 `notify:` 下添加，或直接给出 webhook 地址。")
	BadStore = usage("bad_store", "Store {store}: {detail}", "存储 {store}：{detail}")

	UnknownTariff = usage("unknown_tariff",
		"{name} is neither a tariff file nor a built-in tariff ({known}).",
		"{name} 既不是价目文件，也不是内置价目（{known}）。")
	TariffNeedsBids = usage("tariff_needs_bids",
		"Tariff {name} multiplies a minimum bid, and needs --spot and a market that takes bids. Otherwise use a tariff with base prices, or --max-price.",
		"价目 {name} 以最低出价为基数，需要 --spot 和接受出价的平台。否则请改用带 base 的价目，或 --max-price。")
	WrongCurrency = usage("wrong_currency",
		"{flag} is in {given}, and this market charges in {currency}. Give it in {currency}, or add a line such as `USD: ¥7.10` under `exchange_rates:` in the configuration.",
		"{flag} 的币种是 {given}，而这个平台以 {currency} 计价。请改用 {currency}，或在配置文件的 `exchange_rates:` 下加一行，如 `USD: ¥7.10`。")

	BadToken = usage("bad_token",
		"The token of account {account} is wrong or has expired ({detail}). Run `snipe login {account}`, which says where to get a new one.",
		"账号 {account} 的令牌无效或已过期（{detail}）。请运行 `snipe login {account}`，它会说明如何获取新令牌。")
	EmptyBalance = usage("empty_balance",
		"The balance of account {account} is {balance}. Top it up on the market's website first.",
		"账号 {account} 的余额为 {balance}，请先到平台充值。")
	OutOfFunds = usage("out_of_funds",
		"The balance of account {account} is too low ({detail}). Top it up on the market's website.",
		"账号 {account} 余额不足（{detail}），请到平台充值。")
	MarketRefused = usage("market_refused",
		"{account} refused the request ({detail}). If your flags are not the cause, check the account on the market's website.",
		"{account} 拒绝了请求（{detail}）。如果问题不在请求本身，请到平台网站查看账号状态。")
	UnknownName = usage("unknown_name",
		"{flag}: {account} has no \"{name}\". Nearest: {near}",
		"{flag}：{account} 上没有“{name}”。最接近的：{near}")
	Unsupported     = usage("unsupported", "Account {account} cannot do {flag}.", "账号 {account} 不支持 {flag}。")
	NoHostThatLarge = usage("no_host_that_large",
		"No host has {gpus} such cards; the largest has {largest}. Lower --gpus.",
		"没有哪台主机有 {gpus} 张这种卡，最多只有 {largest} 张。请减小 --gpus。")
	AmbiguousInstance = usage("ambiguous_instance",
		"Several instances are called \"{name}\". Give an id: {ids}",
		"有多个实例叫“{name}”，请改用 ID：{ids}")
	InstanceMismatch = usage("instance_mismatch",
		"Instance {instance} has {gpus} × {gpu}, which is not what --type and --gpus ask for. Drop those flags, or change the instance on the market's website.",
		"实例 {instance} 的配置是 {gpus} × {gpu}，与 --type、--gpus 不符。请去掉这些参数，或到平台网站修改实例。")
	InstanceLeftOut = text("instance_left_out",
		"Run {run} is using instance {instance}, so this run takes one of the others.",
		"运行 {run} 正在使用实例 {instance}，本次运行改用其余实例之一。")
	InstanceInUse = usage("instance_in_use",
		"Run {run} is using or waiting for instance {instance}. Resume it with `snipe resume {run}`, or end it with `snipe stop {run}`.",
		"运行 {run} 正在使用或等待实例 {instance}。可用 `snipe resume {run}` 接续，或用 `snipe stop {run}` 结束。")
	NeedsRestart = usage("needs_restart",
		"Instance {instance} is on without a GPU. Getting one means restarting it, which ends what runs there. Add --allow-restart, or shut it down first.",
		"实例 {instance} 正以无卡模式运行。要用显卡必须重启，其中的程序会被中断。请加上 --allow-restart，或先自行关机。")
	PriceUnknown = usage("price_unknown",
		"The price of instance {instance} cannot be learned, so no limit can be kept: {detail}\nRun without --max-price, --tariff and --budget to accept any price.",
		"无法得知实例 {instance} 的价格，因此无法遵守限价：{detail}\n去掉 --max-price、--tariff 和 --budget 即表示接受任何价格。")

	WorkdirMissing = usage("workdir_missing",
		"The work directory {path} does not exist or is not a folder. Check --workdir.",
		"工作目录 {path} 不存在或不是文件夹，请检查 --workdir。")
	CannotSend = usage("cannot_send",
		"{path} cannot be read ({detail}). Correct the path, or list the file in .snipeignore.",
		"无法读取 {path}（{detail}）。请更正路径，或把该文件写入 .snipeignore。")
	OutputUnwritable = usage("output_unwritable",
		"Results could not be written to {dir} ({detail}). Choose another --output, or start snipe in another folder.",
		"结果将无法写入 {dir}（{detail}）。请换一个 --output，或在别的目录运行 snipe。")
	StoreUnusable = usage("store_unusable",
		"Store {store} failed its test ({detail}). Check that the bucket exists, the endpoint and region, and that the key may put, get, list and delete.",
		"存储 {store} 未通过测试（{detail}）。请检查存储桶是否存在、endpoint 和 region 是否正确，以及密钥是否有写入、读取、列举和删除权限。")
	ReleaseNeedsStore = usage("release_needs_store",
		"--then release would delete the checkpoints with the machine. Add a --store that outlives it, or use --then stop.",
		"--then release 会连同检查点一起删除。请加上不随实例消失的 --store，或改用 --then stop。")

	NameInUse = usage("name_in_use",
		"The run named {name} is still open. Resume it with `snipe resume {run}`, or end it with `snipe stop {run}`.",
		"名为 {name} 的运行尚未结束。可用 `snipe resume {run}` 接续，或用 `snipe stop {run}` 结束。")
	NameFinished = usage("name_finished",
		"{name} has finished. Add --from {name} to go on from its last checkpoint, or --fresh to start over; its checkpoints stay either way.",
		"{name} 已经完成。加 --from {name} 可从最后的检查点继续，加 --fresh 则从头开始；两种情况下原有检查点都会保留。")
	NameOtherCommand = usage("name_other_command",
		"{name} was run with another command. Add --from {name} to go on from its last checkpoint, or --fresh to start over.",
		"{name} 之前运行的是另一条命令。加 --from {name} 可从最后的检查点继续，加 --fresh 则从头开始。")
	NameEndedUnseen = usage("name_ended_unseen",
		"Whether {name} finished is not known here. Add --from {name} to go on from its checkpoints, or --fresh to start over.",
		"本机无法确定 {name} 是否已完成。加 --from {name} 可从检查点继续，加 --fresh 则从头开始。")
	NothingToResume = usage("nothing_to_resume",
		"No checkpoint of {name} was found. Check the name, --store and the region, or start over with --fresh.",
		"没有找到 {name} 的检查点。请检查名称、--store 和地区，或用 --fresh 从头开始。")
	CheckpointsElsewhere = usage("checkpoints_elsewhere",
		"The checkpoints to go on from are only on instance {instance}. Use --instance {instance}, or start over with --fresh.",
		"要接续的检查点只在实例 {instance} 上。请使用 --instance {instance}，或用 --fresh 从头开始。")

	NoAgent = usage("no_agent",
		"snipe has no Linux build of its agent to send to the GPU machine. Install Go, so that one can be built, or point SNIPE_AGENT at one.",
		"没有可发送到机器上的 Linux 版 snipe。请安装 Go 以便自动编译，或用 SNIPE_AGENT 指定一个。")
	BadAgent = usage("bad_agent",
		"SNIPE_AGENT must name a Linux build of snipe: {detail}",
		"SNIPE_AGENT 必须指向 Linux 版的 snipe：{detail}")

	NoRuns      = usage("no_runs", "There are no runs yet.", "还没有任何运行记录。")
	UnknownRun  = usage("unknown_run", "There is no run \"{run}\". `snipe status` lists them.", "没有“{run}”这次运行。可用 `snipe status` 查看。")
	RunIsOver   = usage("run_is_over", "Run {run} is over; nothing of it is running.", "运行 {run} 已经结束，没有仍在进行的部分。")
	RunIsDriven = usage("run_is_driven",
		"Another snipe process is looking after run {run}. Watch it with `snipe logs -f {run}`.",
		"另一个 snipe 进程正在处理运行 {run}。可用 `snipe logs -f {run}` 查看。")
	NoMachineYet = usage("no_machine_yet", "Run {run} has no machine to log in to.", "运行 {run} 没有可登录的机器。")
	MachineNotOn = usage("machine_not_on",
		"Instance {instance} is not on. Power it on with `snipe --instance {instance}`.",
		"实例 {instance} 没有开机。可用 `snipe --instance {instance}` 开机。")
	NeedsUnix = usage("needs_unix",
		"Jobs on this computer, the sandbox's too, need a Unix shell. On Windows, run snipe inside WSL for that.",
		"在本机运行任务（包括沙盒）需要 Unix shell。在 Windows 上请到 WSL 中运行 snipe。")
)
