package msg

// snipe init.
var (
	AskMarkets = text("ask_markets",
		"Where do you rent GPUs? Any of {markets}, or none [autodl]:",
		"在哪些平台租卡？可选 {markets}，不租则填 none [autodl]：")
	AskHosts    = text("ask_hosts", "Your lab's GPU servers, as for ssh, with commas [none]:", "实验室的 GPU 服务器，写法同 ssh，用逗号分隔 [无]：")
	AskMaxPrice = text("ask_max_price", "The most to pay per GPU-hour, such as ¥2.2 or $0.40 [no limit]:", "每卡每小时最多付多少，如 ¥2.2 或 $0.40 [不限]：")
	AskWebhook  = text("ask_webhook",
		"The webhook URL of a chat group to tell, such as Feishu's, WeCom's or Slack's (not shown) [none]:",
		"接收通知的群机器人 Webhook 地址，如飞书、企业微信、钉钉（输入不显示）[无]：")
	AskWebhookSecret = text("ask_webhook_secret", "Its signing secret (not shown) [none]:", "它的签名密钥（输入不显示）[无]：")
	AskAutoDLStore   = text("ask_autodl_store",
		"Keep checkpoints and environments on AutoDL's file storage (autodl-fs)? It needs no other account, and 20 GB are free. Switch it on in AutoDL's console for each region that you rent in. [y/N]",
		"把检查点和环境保存在 AutoDL 的文件存储（autodl-fs）上吗？无需其他账号，20 GB 以内免费。需先在 AutoDL 控制台为要租用的地区开通。[y/N]")
	AskEager = text("ask_eager",
		"Always hunt at full speed? That polls every 7 seconds instead of about once a minute, within the limit of 10 requests a minute, and wins a scarce card several times as often. [y/N]",
		"总是全速抢卡吗？每 7 秒查询一次（否则约一分钟一次），不超过每分钟 10 次请求的上限；卡紧张时，抢到的机会是原来的数倍。[y/N]")
	NoSuchMarket  = usage("no_such_market", "There is no market \"{name}\". Nearest: {near}", "没有“{name}”这个平台。最接近的：{near}")
	BadAnswer     = usage("bad_answer", "That answer cannot be used: {detail}. An empty answer skips the question.", "这个回答不可用：{detail}。留空可跳过此问题。")
	AnswerTooLong = usage("answer_too_long", "That is more than {size} bytes. Give only what is asked for.", "输入超过 {size} 字节。请只输入所需的内容。")
	ConfigExists  = usage("config_exists",
		"{file} is there already. Edit it, or replace it with `snipe init --force`.",
		"{file} 已存在。请直接编辑，或用 `snipe init --force` 覆盖。")
	ConfigUnwritable = usage("config_unwritable", "Cannot write {file}: {detail}\nName another file with --config.", "无法写入 {file}：{detail}\n可用 --config 指定别的文件。")
	ConfigWritten    = text("config_written", "Wrote {file}. Next:", "已写入 {file}。接下来：")

	StarterHead = text("starter_head",
		"snipe's configuration. Keep it private. After a change, run `snipe config check`.\nconfigs/config.yaml in snipe's source shows every key.",
		"snipe 的配置文件，请勿外传。修改后可运行 `snipe config check` 检查。\n全部配置项见 snipe 源码中的 configs/config.yaml。")
	StarterAccounts = text("starter_accounts",
		"`snipe login NAME` gives a market its token. Every market is hunted on; a server or cluster only when --on names it.",
		"平台的令牌用 `snipe login 名称` 设置。默认在所有平台抢卡；服务器和集群只在 --on 指定时使用。")
	StarterNotify = text("starter_notify",
		"Who is told of a card, the end of a job, or trouble. `snipe notify test` tries it.",
		"抢到卡、任务结束或出问题时通知谁。可用 `snipe notify test` 测试。")
	StarterStores = text("starter_stores",
		"Where checkpoints go, so that a job can move to another machine. Without a store they stay on its disk.\nOn AutoDL, the store autodl-fs needs no entry here.",
		"检查点上传到哪里，以便任务换机器后继续。不配置存储时，检查点留在机器的磁盘上。\n在 AutoDL 上可直接使用存储 autodl-fs，无需在此配置。")
	StarterDefaults = text("starter_defaults",
		"Any flag of a run, for when the command line and the job file are silent. max_price is per GPU-hour.",
		"运行参数的默认值，命令行和任务文件优先。max_price 是每卡每小时的价格上限。")
)

// snipe login.
var (
	TokenAtAutoDL = text("token_at_autodl",
		"1. Log in at https://www.autodl.com and open the browser's console (F12, then Console).\n2. Enter  copy(localStorage.token)  which copies your login token. It is not the developer token.",
		"1. 登录 https://www.autodl.com ，打开浏览器控制台（按 F12，选“控制台”）。\n2. 输入  copy(localStorage.token)  复制登录令牌。注意它不是开发者 Token。")
	TokenAtAutoDLPro = text("token_at_autodl_pro",
		"Log in at https://www.autodl.com and copy the developer token (设置 > 开发者Token).",
		"登录 https://www.autodl.com ，复制开发者 Token（设置 > 开发者Token）。")
	TokenAtCompShare = text("token_at_compshare",
		"Create a key pair at https://console.compshare.cn/uaccount/api_manage. The token is its private key.",
		"在 https://console.compshare.cn/uaccount/api_manage 创建密钥对。令牌即其中的私钥。")
	TokenAtVast   = text("token_at_vast", "Create an API key at https://console.vast.ai", "请在 https://console.vast.ai 创建 API 密钥。")
	TokenAtRunPod = text("token_at_runpod",
		"Create an API key in RunPod's console. With the scope billing:read, snipe can watch the balance.",
		"请在 RunPod 控制台创建 API 密钥。带上 billing:read 权限，snipe 才能查看余额。")
	TokenAtLambda = text("token_at_lambda", "Create an API key at https://cloud.lambda.com", "请在 https://cloud.lambda.com 创建 API 密钥。")
	AskToken      = text("ask_token", "Paste the token and press Enter (it is not shown):", "粘贴令牌后按回车（输入不显示）：")
	NotAToken     = usage("not_a_token",
		"That is not a token: it is empty, or cut short with \"…\", or has other text in it. Log in on the market's website, and copy it again.",
		"这不是令牌：内容为空、被“…”截断，或夹杂了其他文字。请先登录平台网站，再重新复制。")
	LoginRefused = usage("login_refused",
		"The market refused that token ({detail}), and nothing was changed. Log in on its website anew, and copy the whole token.",
		"平台拒绝了这个令牌（{detail}），未做任何更改。请重新登录平台网站，并完整复制令牌。")
	OtherAccount = usage("other_account",
		"Account {account} has another token than when run {run} got instance {instance}, and that token sees nothing of the run's. It may be another account's, so snipe does nothing, and the instance MAY STILL BILL. Give {account} its own token again. If the instance is gone, close the run with: snipe stop --force {run}",
		"账号 {account} 的令牌与运行 {run} 获得实例 {instance} 时不同，而且看不到该运行的任何实例，可能属于另一个账号。因此 snipe 不做任何操作，该实例可能仍在计费。请为 {account} 恢复它自己的令牌。如果该实例已不存在，可这样结束运行：snipe stop --force {run}")
	LoginBlind = usage("login_blind",
		"That token does not see instance {instance} of the open run {run}, so it may be another account's, and was not kept. If the instance is gone, keep it with --no-check.",
		"这个令牌看不到未结束的运行 {run} 的实例 {instance}，可能属于另一个账号，因此未保存。如果该实例已不存在，请加 --no-check 保存。")
	LoginUnchecked = failure("login_unchecked",
		"{detail}\nThe token was not kept. Try again, or keep it unchecked with --no-check.",
		"{detail}\n令牌未保存。请重试，或用 --no-check 跳过检查直接保存。")
	NoSuchLogin = usage("no_such_login",
		"Name an account of the configuration, or one of {markets}. Nearest: {near}",
		"请指定配置中的账号，或以下平台之一：{markets}。最接近的：{near}")
	WhichAccount     = usage("which_account", "There are several accounts at {provider}. Name one: {accounts}", "{provider} 上有多个账号，请指定一个：{accounts}")
	SharedHasNoToken = usage("site_has_no_token",
		"Account {account} is not a market, and has no token. snipe logs in to servers with your ssh; `snipe doctor` tries that.",
		"账号 {account} 不是租卡平台，没有令牌。服务器按 ssh 的方式登录，可用 `snipe doctor` 测试。")
	NoSuchOption     = usage("no_such_option", "--option: {provider} takes only these: {known}", "--option：{provider} 只支持：{known}")
	LoginNeedsOption = usage("login_needs_option", "This market also needs --option {key}=VALUE.", "该平台还需要 --option {key}=值。")
	KeptInFile       = text("kept_in_file", "Logged in to {account}. The token is in {file}, for you alone to read.", "已登录 {account}。令牌保存在 {file}，仅你本人可读。")
	KeptInKeyring    = text("kept_in_keyring",
		"Logged in to {account}. The token is in the system's keyring, which a service or cron job may not reach.",
		"已登录 {account}。令牌保存在系统钥匙串中，系统服务和 cron 任务可能读不到。")
	LoginExpires  = text("login_expires", "It expires on {time}.", "它将于 {time} 过期。")
	LoginOutranks = text("login_outranks", "The variable {name} is not used until `snipe logout {account}`.", "在执行 `snipe logout {account}` 之前，不再使用环境变量 {name}。")
	LoggedOut     = text("logged_out", "Forgot the token of {account}. At the market it is still valid.", "已删除 {account} 的令牌。它在平台上仍然有效。")
	NotLoggedIn   = usage("not_logged_in", "There is no login of that name. There are: {accounts}", "没有这个名称的登录。现有：{accounts}")
	NoToken       = usage("no_token", "Account {account} has no token. Run `snipe login {account}`.", "账号 {account} 没有令牌。请运行 `snipe login {account}`。")

	LoginsUnusable = usage("logins_unusable",
		"Cannot use the logins in {file}: {detail}\nDelete that file, and run `snipe login` again.",
		"无法使用 {file} 中的登录信息：{detail}\n请删除该文件，再重新运行 `snipe login`。")
	KeyringUnusable = usage("keyring_unusable",
		"Cannot use the system's keyring ({detail}). Unlock it, or run `snipe login {account}` without --keyring, which keeps the token in a private file.",
		"无法使用系统钥匙串（{detail}）。请先解锁，或运行不带 --keyring 的 `snipe login {account}`，把令牌保存到私有文件。")
	KeyringItemLeft = failure("keyring_item_left",
		"The login is forgotten, but its token is still in the system's keyring ({detail}). Delete snipe's item {item} there.",
		"登录已删除，但令牌仍留在系统钥匙串中（{detail}）。请手动删除其中 snipe 的条目 {item}。")

	TokenAwaited = text("token_awaited",
		"{detail} The hunt there goes on by itself once there is a new token.",
		"{detail}有了新令牌后，会自动在该账号继续抢卡。")
	TokenRenewed = text("token_renewed", "Account {account} has a new token. Going on with that.", "账号 {account} 有了新令牌，继续运行。")
	NoNewToken   = define("no_new_token", StatusGaveUp,
		"Gave up: no new token came in the time that the hunt had.",
		"抢卡时限内没有等到新令牌，放弃。")
)

// snipe doctor and snipe config check.
var (
	Examining      = text("examining", "Checking. Nothing is rented or started.", "正在检查，不会租用或启动任何机器。")
	FindingsHeader = text("findings_header", "RESULT|CHECK|NAME|DETAIL", "结果|检查项|名称|详情")
	CheckWarned    = text("check_warned", "warning", "警告")
	SeeRemedy      = text("see_remedy", "see [{number}]", "见 [{number}]")
	Remedy         = text("remedy", "\n[{number}] {detail}", "\n[{number}] {detail}")

	NoConfigFile   = text("no_config_file", "there is none; `snipe init` writes one", "不存在；可用 `snipe init` 生成")
	ConfigReadable = text("config_readable", "The file holds secrets, and others can read it. Run: chmod 600 {file}", "文件中含有密钥，且其他用户可读。请运行：chmod 600 {file}")
	NoAccountYet   = text("no_account_yet",
		"There is no account but this computer. Run `snipe login autodl`, or `snipe init`.",
		"除本机外还没有任何账号。请运行 `snipe login autodl` 或 `snipe init`。")

	TokenFromLogin    = text("token_from_login", "token from `snipe login`", "令牌来自 `snipe login`")
	TokenInKeyring    = text("token_in_keyring", "token from the keyring", "令牌来自系统钥匙串")
	TokenFromVariable = text("token_from_variable", "token from the variable {name}", "令牌来自环境变量 {name}")
	TokenInFile       = text("token_in_file", "token from the configuration", "令牌来自配置文件")
	TokenLastsUntil   = text("token_lasts_until", "{source}, good until {time}", "{source}，有效期至 {time}")

	ChatReached    = text("chat_reached", "its server answers; --send tries a message", "服务器有响应；加 --send 可试发消息")
	ChannelUntried = text("channel_untried", "only a message would tell: use --send", "只有发消息才能验证：请加 --send")
	ChatUnreached  = failure("chat_unreached",
		"The chat service cannot be reached ({detail}). Check the channel's url and the network; one abroad may need HTTPS_PROXY.",
		"无法连接通知服务（{detail}）。请检查渠道的 url 和网络；境外服务可能需要设置 HTTPS_PROXY。")
	TestUndelivered = failure("test_undelivered",
		"The test message was not delivered ({detail}). Compare the channel's url, secret and keyword with the robot's settings.",
		"测试消息未送达（{detail}）。请对照机器人的设置检查渠道的 url、secret 和 keyword。")

	StoreWorks     = text("store_works", "written, read, listed and deleted from", "写入、读取、列出和删除均正常")
	StoreOnMachine = text("store_on_machine", "a folder on the GPU machine, tried there by each run", "是 GPU 机器上的目录，每次运行时在那里测试")

	HostUnreached = failure("host_unreached",
		"Cannot work on {host} ({detail}). Check that ssh logs in there without a question, and the account's `hosts`, `ssh_key` or `password`.",
		"无法使用 {host}（{detail}）。请确认 ssh 无需交互即可登录，并检查账号的 `hosts`、`ssh_key` 或 `password`。")
	CardsCounted    = text("cards_counted", "{count} card(s)", "{count} 张卡")
	NoCardThere     = failure("no_card_there", "{place} shows no card. Check that nvidia-smi lists some there.", "{place} 上没有显卡。请确认那里的 nvidia-smi 能列出显卡。")
	QueueAccepts    = text("queue_accepts", "the queue would accept a job", "队列可以接受作业")
	SchedulerSilent = failure("scheduler_silent",
		"The scheduler cannot be asked ({detail}). If its commands are not on a login's PATH, set the account's `profile`.",
		"无法询问调度器（{detail}）。如果它的命令不在登录后的 PATH 中，请设置账号的 `profile`。")
	AgentAtHand = text("agent_at_hand", "a Linux build is available, or Go to make one", "已有 Linux 版本，或可用 Go 构建")

	ClockAgrees     = text("clock_agrees", "agrees with {host}", "与 {host} 一致")
	ClockUncompared = text("clock_uncompared", "no server told the time", "没有服务器可供对时")
	ClockOff        = failure("clock_off",
		"This computer's clock is {duration} away from that of {host}, which upsets timers, tariffs and signed requests. Have the system set the time automatically.",
		"本机时钟与 {host} 相差 {duration}，会影响定时关机、分时价格和带签名的请求。请在系统设置中开启自动对时。")

	NoProxy         = text("no_proxy", "none is set", "未设置")
	ProxyAnswers    = text("proxy_answers", "{address} answers; SSH does not use it", "{address} 有响应；SSH 不经过它")
	BadProxy        = usage("bad_proxy", "{name} is not a proxy's address. Write it like http://127.0.0.1:7890, or unset it.", "{name} 不是有效的代理地址。请写成 http://127.0.0.1:7890 的形式，或取消该变量。")
	ProxyDown       = failure("proxy_down", "The proxy in {name} does not answer ({detail}). Start it, or unset the variable.", "{name} 中的代理没有响应（{detail}）。请启动代理，或取消该变量。")
	AllProxyIgnored = text("all_proxy_ignored",
		"snipe does not read ALL_PROXY. If it is to use that proxy, set HTTPS_PROXY too.",
		"snipe 不读取 ALL_PROXY。如需使用该代理，请同时设置 HTTPS_PROXY。")
)

// The test rental of `snipe doctor --rent`.
var (
	TestRentalCosts = text("test_rental_costs",
		"The test rents 1 × {gpu} on {account}, at {price} an hour, and deletes it afterwards. That should cost about {usually}, and is limited to {most}.",
		"测试将在 {account} 租用 1 × {gpu}，每小时 {price}，结束后删除。预计花费约 {usually}，上限为 {most}。")
	TestRentalUnpriced = text("test_rental_unpriced",
		"The test rents 1 × {gpu} on {account}, and deletes it afterwards. That market shows a price only after the order. It should bill for a few minutes, and is limited to {longest}.",
		"测试将在 {account} 租用 1 × {gpu}，结束后删除。该平台下单后才显示价格。预计计费几分钟，上限为 {longest}。")
	AskTestRental      = text("ask_test_rental", "Rent it?", "要租用吗？")
	TestRentalNeedsYes = usage("test_rental_needs_yes", "Nothing was rented, because there is no terminal to ask in. To agree, add --yes.", "没有终端可以询问，因此没有租用。如果同意，请加 --yes。")
	NothingToTestOn    = define("nothing_to_test_on", StatusGaveUp, "{account} has no free card to test on. Try again later.", "{account} 目前没有可供测试的空闲卡，请稍后再试。")
	AwaitingSelfStop   = text("awaiting_self_stop", "Waiting up to {duration} for the machine to stop itself", "等待机器自行关机，最多 {duration}")
	TestStepFailed     = text("test_step_failed", "The test did not get past this step. The lines above say why, and so does `snipe status {run}`.", "测试没能通过这一步。原因见上面的输出，或 `snipe status {run}`。")
	DidNotStopItself   = text("did_not_stop_itself",
		"The machine did not stop itself within {duration}. Until that is fixed, keep snipe running for as long as a job runs on this market.",
		"机器在 {duration} 内没有自行关机。在问题解决之前，在这个平台上运行任务时请让 snipe 保持运行。")
	ReportWritten = text("report_written",
		"Wrote {file}. It has no token or password, but does show your balance and your instances' addresses.",
		"已写入 {file}。其中没有令牌和密码，但含有你的余额和实例地址。")
)
