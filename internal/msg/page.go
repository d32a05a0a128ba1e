package msg

// The daemon's page: its server.
var (
	PageReady = text("page_ready", "The page is at {url}", "网页地址：{url}")
	PageAt    = text("page_at",
		"The page is at {url}. `snipe daemon url` prints that address with its token.",
		"网页地址：{url}。`snipe daemon url` 会打印带令牌的完整地址。")
	PageNotServed  = text("page_not_served", "No daemon is running. This is where the last one served the page.", "守护进程没有运行。这是它上次提供网页的地址。")
	UsualPortTaken = text("usual_port_taken",
		"The page cannot have {address}, so it takes a free port. --listen or SNIPE_LISTEN chooses one for good.",
		"网页无法使用 {address}，改用一个空闲端口。可用 --listen 或 SNIPE_LISTEN 固定端口。")
	DemoPast = text("demo_past",
		"The lab and the past weeks are made up. Ctrl-C ends the demo and removes all of it. To use the command line on it, in another terminal:\n  export SNIPE_CONFIG={config} SNIPE_HOME={home}",
		"实验室和过去几周的记录是虚构的。按 Ctrl-C 结束演示并全部删除。要用命令行操作这个演示，请在另一个终端执行：\n  export SNIPE_CONFIG={config} SNIPE_HOME={home}")
	ListenInvalid = usage("listen_invalid",
		"Cannot listen on \"{address}\". Give a port, or an address such as {example}.",
		"无法监听“{address}”。请给出端口，或形如 {example} 的地址。")
	ListenNotLoopback = usage("listen_not_loopback",
		"The page listens only on this computer, and {address} is open to others. Use 127.0.0.1:{port}.\nFrom another computer, or a phone's SSH app, forward the port: ssh -L {port}:127.0.0.1:{port} THIS-COMPUTER",
		"网页只监听本机，而 {address} 对外开放。请使用 127.0.0.1:{port}。\n要从其他电脑或手机的 SSH 应用访问，请转发端口：ssh -L {port}:127.0.0.1:{port} 本机地址")
	ListenFailed = failure("listen_failed",
		"The page cannot listen on {address}: {detail}\nChoose another port with --listen or SNIPE_LISTEN, or do without the page: --listen off.",
		"网页无法监听 {address}：{detail}\n请用 --listen 或 SNIPE_LISTEN 换一个端口，或用 --listen off 关闭网页。")
	PageFileUnusable = failure("page_file_unusable",
		"Cannot keep the page's token in {path}: {detail}\nDelete that file, and the daemon makes a new token.",
		"无法在 {path} 保存网页令牌：{detail}\n删除该文件后，守护进程会生成新令牌。")
	PageNeverServed = failure("page_never_served",
		"No daemon has served the page yet. Start one with `snipe daemon`.", "还没有守护进程提供过网页。请运行 `snipe daemon`。")
	PageNeedsToken = text("page_needs_token",
		"This needs the page's token. `snipe daemon url` prints the address with it.",
		"需要网页令牌。`snipe daemon url` 会打印带令牌的地址。")
	PageWrongHost = text("page_wrong_host",
		"The page answers only as localhost or 127.0.0.1. From elsewhere, use an SSH tunnel.",
		"网页只响应 localhost 或 127.0.0.1。从别处访问请使用 SSH 隧道。")
	PageWrongOrigin = text("page_wrong_origin", "Requests from other sites are refused.", "不接受来自其他网站的请求。")
)

// The daemon's page: its words. The browser fills their fields in.
var (
	PageRuns      = text("page_runs", "Runs", "运行")
	PageSweeps    = text("page_sweeps", "Sweeps", "扫参")
	PageMachines  = text("page_machines", "Machines", "机器")
	PageMarket    = text("page_market", "Market", "行情")
	PageLab       = text("page_lab", "Lab", "实验室")
	PageSchedules = text("page_schedules", "Schedules", "定时")
	PageSpending  = text("page_spending", "Spending", "花费")
	PageOtherLang = text("page_other_lang", "中文", "English")
	PageSimulated = text("page_simulated",
		"Demo: the markets, machines, lab and past weeks are simulated. Nothing is paid.", "演示：平台、机器、实验室和过去几周的记录均为模拟，不产生费用。")
	PagePoint   = text("page_point", "Point or tap for the figures.", "指向或点按可查看数值。")
	PageOffline = text("page_offline", "The daemon does not answer. What you see may be old.", "守护进程没有响应，当前内容可能已过时。")

	PageOpen       = text("page_open", "Under way", "进行中")
	PageBilling    = text("page_billing", "Machines billing", "计费中的机器")
	PageToday      = text("page_today", "Spent today", "今日花费")
	PageLast30Days = text("page_last_30_days", "Last 30 days", "最近 30 天")
	PageEver       = text("page_ever", "All time", "累计")
	PageOlder      = text("page_older", "Older runs", "更早的运行")
	PageNewest     = text("page_newest", "Back to the newest", "回到最新")
	PageAllRuns    = text("page_all_runs", "All runs", "全部运行")
	PageMachine    = text("page_machine", "Machine", "机器")
	PageCost       = text("page_cost", "Cost", "费用")
	PagePerHour    = text("page_per_hour", "{price} per GPU-hour", "每卡时 {price}")
	PageCheckpoint = text("page_checkpoint", "Last checkpoint", "最近的检查点")
	PagePolls      = text("page_looks", "polls: {count}", "已查询 {count} 次")
	PageTimeline   = text("page_timeline", "Timeline", "时间线")
	PageEarlier    = text("page_earlier", "Earlier events: snipe status {run}", "更早的事件：snipe status {run}")
	PageLog        = text("page_log", "Log", "日志")
	PageLogCut     = text("page_log_cut", "All of it: snipe logs {run}", "完整日志：snipe logs {run}")
	PageNoLog      = text("page_no_log", "No output yet.", "还没有输出。")
	PageStop       = text("page_stop", "Stop run", "停止运行")
	PageStopping   = text("page_stopping", "Stopping…", "正在停止…")
	PageStopAsk    = text("page_stop_ask", "Stop {name}?", "停止 {name}？")
	PageStopMeans  = text("page_stop_means",
		"A hunt ends. A job saves its last checkpoint, and a machine that snipe started is turned off.",
		"抢卡会结束；任务会保存最后的检查点，snipe 开启的机器会关机。")
	PageNewOutput   = text("page_new_output", "Show what is new", "查看最新内容")
	PageItsSweep    = text("page_its_sweep", "Its sweep", "所属扫参")
	PageChecked     = text("page_checked", "Last checked", "上次核对：")
	PageChecking    = text("page_checking", "Asking the market…", "正在向平台核对……")
	PageMetric      = text("page_metric", "Metric", "指标")
	PageMainMetrics = text("page_main_metrics", "Main metrics", "主要指标")
	PageNoRuns      = text("page_no_runs", "Nothing has run yet. To rent a card and run a job on it:\n`snipe --type 4090 --workdir . -- python train.py`", "还没有运行过任务。租一张卡并在上面运行：\n`snipe --type 4090 --workdir . -- python train.py`")

	PageCancel         = text("page_cancel", "Cancel", "取消")
	PageClose          = text("page_close", "Close", "关闭")
	PageConfirm        = text("page_confirm", "Confirm", "确认")
	PageShowPrice      = text("page_show_price", "Show the price", "查看价格")
	PageStart          = text("page_start", "Start a saved job", "运行已保存的任务")
	PageSavedJob       = text("page_saved_job", "Job", "任务")
	PageStopAll        = text("page_stop_all", "Stop all", "全部停止")
	PageStopAllAsk     = text("page_stop_all_ask", "Stop every run?", "停止所有运行？")
	PageStopTrialMeans = text("page_stop_trial_means", "This trial ends. The rest of its sweep goes on.", "这次试验会结束，扫参的其余试验继续进行。")
	PageStopSweep      = text("page_stop_sweep", "Stop sweep", "停止扫参")
	PageExtend         = text("page_extend", "Extend", "延长")
	PageExtendAsk      = text("page_extend_ask", "Extend {name}", "延长 {name}")
	PageMoreTime       = text("page_more_time", "More time", "增加时长")
	PageMoreBudget     = text("page_more_budget", "More budget", "追加预算")
	PageRetryAsk       = text("page_retry_ask", "Run {name} again?", "重新运行 {name}？")

	PageAllSweeps  = text("page_all_sweeps", "All sweeps", "全部扫参")
	PageTrial      = text("page_trial", "Trial", "试验")
	PageBestOf     = text("page_best_of", "Best {metric}", "最佳 {metric}")
	PageLast       = text("page_last", "Last", "最新")
	PageState      = text("page_state", "State", "状态")
	PageTime       = text("page_time", "Time", "用时")
	PageBudget     = text("page_budget", "Budget", "预算")
	PageSomeTrials = text("page_some_trials", "These are the first {count} of {total} trials. `snipe results {name}` lists them all.", "这是 {total} 次试验中的前 {count} 次。`snipe results {name}` 会列出全部。")
	PageNoSweeps   = text("page_no_sweeps", "There has been no sweep yet. To try several values:\n`snipe sweep --param lr=1e-4,1e-3 --type 4090 --workdir . -- python train.py`", "还没有进行过扫参。尝试多个取值：\n`snipe sweep --param lr=1e-4,1e-3 --type 4090 --workdir . -- python train.py`")

	PageAnHour      = text("page_an_hour", "Per hour", "每小时")
	PageKeptOnBy    = text("page_kept_on_by", "Kept on by", "因何开着")
	PageStopsIfIdle = text("page_stops_if_idle", "Stops if idle", "空闲则关机")
	PageWiped       = text("page_wiped", "Disk is wiped", "磁盘清空")
	PageUp          = text("page_up", "Switch on", "开机")
	PageUpAsk       = text("page_up_ask", "Switch {name} on?", "给 {name} 开机？")
	PageDown        = text("page_down", "Switch off", "关机")
	PageDownAsk     = text("page_down_ask", "Switch {name} off?", "给 {name} 关机？")
	PageDownMeans   = text("page_down_means", "Its jobs save a last checkpoint and end, and the machine stops. Where the market erases a stopped machine, as Lambda does, its other files are lost.", "机器上的任务会保存最后的检查点并结束，机器随后关机。在关机即清除磁盘的平台（如 Lambda）上，其他文件会丢失。")
	PageNoMachines  = text("page_no_machines", "snipe holds no machine. To get one for the day:\n`snipe up dev --type 4090`", "snipe 没有持有任何机器。要一台用一天：\n`snipe up dev --type 4090`")

	PageModel     = text("page_model", "Market and model", "平台与型号")
	PageSpot      = text("page_spot", "spot", "竞价")
	PageInStock   = text("page_in_stock", "Polls that found cards", "查询时有卡的比例")
	PagePrice     = text("page_price", "Lowest price per GPU-hour", "每卡时最低价")
	PageBest      = text("page_best", "Best time to hunt: {from}–{to}, when {share} of polls found cards.", "最佳抢卡时段：{from}–{to}，{share} 的查询有卡。")
	PageSeen      = text("page_seen", "From snipe's own polls since {date}, in {zone} time.", "来自 snipe 自 {date} 起的查询，时区 {zone}。")
	PageCell      = text("page_cell", "{when}: {share} in stock, {idle} idle on average, {price}", "{when}：{share} 有卡，平均空闲 {idle} 张，{price}")
	PageUnseen    = text("page_unseen", "not seen", "未查询")
	PageNoHistory = text("page_no_history",
		"No stock has been recorded yet. Every hunt records it. To record it without renting:\n`snipe watch --type 4090`",
		"还没有库存记录。每次抢卡都会记录库存。只记录而不租用：\n`snipe watch --type 4090`")

	PageByOwner   = text("page_by_owner", "Cards by owner", "各人占用的卡")
	PageIdle      = text("page_idle", "idle", "空闲")
	PageUnknown   = text("page_unknown", "unknown", "未知")
	PageLoad      = text("page_load", "load {percent}", "负载 {percent}")
	PageIdleSince = text("page_idle_since", "held but unused since {time}", "自 {time} 起占而不用")
	PageWaiting   = text("page_waiting", "Waiting", "排队中")
	PageNoLabs    = text("page_no_labs", "No lab servers. Add an account with `provider: host` to the configuration.", "没有实验室服务器。请在配置中添加 `provider: host` 的账号。")

	PageNext        = text("page_next", "Next, in your time zone ({zone})", "接下来（你的时区：{zone}）")
	PageWindow      = text("page_window", "hunts for up to {duration}", "最多抢 {duration}")
	PageUntil       = text("page_until", "stops at {time}", "{time} 停止")
	PageLastRun     = text("page_last_run", "Last run", "上次运行")
	PageInZone      = text("page_in_zone", "in {zone}", "时区：{zone}")
	PageDaemonZone  = text("page_daemon_zone", "the time zone of the daemon's computer ({zone})", "守护进程所在电脑的时区（{zone}）")
	PageCannotStart = text("page_cannot_start", "cannot start", "无法启动")
	PageRunNow      = text("page_run_now", "Run now", "立即运行")
	PageRunNowAsk   = text("page_run_now_ask", "Run {name} now?", "立即运行 {name}？")
	PagePause       = text("page_pause", "Pause", "暂停")
	PageResume      = text("page_resume", "Resume", "恢复")
	PageNoSchedules = text("page_no_schedules", "No schedules. Add one with `snipe schedule add`.", "没有定时任务。可用 `snipe schedule add` 添加。")

	PageByDay     = text("page_by_day", "By day, in {currency}", "按天（{currency}）")
	PageThisMonth = text("page_this_month", "This month", "本月")
	PageMonthLeft = text("page_month_left", "{left} left of the monthly limit", "月度限额还剩 {left}")
	PageByMonth   = text("page_by_month", "By month and account", "按月份和账号")
	PageNoCosts   = text("page_no_costs", "Nothing has been rented yet. To see what is for rent, and at what price:\n`snipe offers`", "还没有租用记录。查看有哪些卡可租及其价格：\n`snipe offers`")
	PageByModel   = text("page_by_model", "By model", "按型号")
	PageGPUHours  = text("page_gpu_hours", "{hours} GPU-hours", "{hours} 卡时")
	PageEstimate  = text("page_estimate", "Estimates from list prices. The market's bill is what counts.", "按标价估算，以平台账单为准。")
)
