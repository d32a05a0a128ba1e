package msg

// What the commands other than a run print. A header's titles are separated by |.
var (
	RunsHeader = text("runs_header",
		"RUN|NAME|STATE|BEGAN|GPU|INSTANCE|COST|CHECKPOINT",
		"运行|名称|状态|开始时间|显卡|实例|费用|检查点")
	StateHunting    = text("state_hunting", "hunting", "抢卡中")
	StateQueued     = text("state_queued", "queued", "排队中")
	StateOrdering   = text("state_ordering", "ordering", "下单中")
	StateStarting   = text("state_starting", "starting", "启动中")
	StateRunning    = text("state_running", "running", "运行中")
	StateStopping   = text("state_stopping", "stopping", "收尾中")
	StateKept       = text("state_kept", "left on", "保持开机")
	StateKeptFailed = text("state_kept_failed", "failed ({status}), left on", "失败（{status}），保持开机")
	StateSucceeded  = text("state_succeeded", "succeeded", "已完成")
	StateFailed     = text("state_failed", "failed", "失败")
	StateGaveUp     = text("state_gave_up", "gave up", "已放弃")
	StateStopped    = text("state_stopped", "stopped", "已停止")
	StateUnknown    = text("state_unknown", "ended, status unknown", "已结束，退出码未知")
	StateEnded      = text("state_ended", "ended while away", "离线期间结束")
	StateOff        = text("state_off", "machine off", "机器已停")
	StateOrphaned   = text("state_orphaned", "{state} (resume or stop it)", "{state}（请 resume 或 stop）")
	Ago             = text("ago", "{duration} ago", "{duration} 前")

	CostHeader = text("cost_header", "FOR|GPU-HOURS|COST", "项目|卡时|费用")
	Total      = text("total", "total", "合计")
	NoCosts    = text("no_costs", "Nothing has been rented.", "还没有租用记录。")

	OffersHeader = text("offers_header",
		"ACCOUNT|GPU|MEMORY|IDLE|PER GPU-HOUR|REGION|HOST|REFUSED",
		"账号|显卡|显存|空闲|每卡每小时|地区|主机|不可用原因")
	NoOffers        = text("no_offers", "No idle cards right now.", "目前没有空闲显卡。")
	InstancesHeader = text("instances_header",
		"ACCOUNT|INSTANCE|NAME|STATUS|GPU|IDLE ON HOST|PER GPU-HOUR|REGION",
		"账号|实例|名称|状态|显卡|主机空闲卡|每卡每小时|地区")
	StatusWithoutGPU = text("status_without_gpu", "{status} (no GPU)", "{status}（无卡）")
	NoInstances      = text("no_instances", "There are no instances.", "没有实例。")
	KeyForgotten     = text("key_forgotten", "The next host key that {instance} shows will be trusted", "将信任 {instance} 下次出示的主机密钥")
	SSHFailed        = failure("ssh_failed",
		"SSH to {instance} failed ({detail}). A machine that has just booted needs a moment.",
		"无法通过 SSH 连接 {instance}（{detail}）。刚开机的机器需要稍等片刻。")

	BidPrice  = text("bid_price", "{price} per GPU-hour ({factor} × {base})", "每卡每小时 {price}（{factor} × {base}）")
	BidFactor = text("bid_factor", "{factor} × the market's minimum bid (give --min-bid for a price)", "{factor} × 平台最低出价（加 --min-bid 可算出价格）")
	BidUntil  = text("bid_until", "until {until} ({zone})", "有效至 {until}（{zone}）")
	BadTime   = usage("bad_time",
		"--at {value} is not a time with its offset, such as 2027-01-05T03:00:00+08:00.",
		"--at {value} 不是带时区的时间，正确写法如 2027-01-05T03:00:00+08:00。")

	NoSuchCheckpoint = usage("no_such_checkpoint",
		"Store {store} has no checkpoint named {name}. `snipe checkpoint list` shows those that it has; a job's file:// store is a folder on the GPU machine.",
		"存储 {store} 中没有名为 {name} 的检查点。可用 `snipe checkpoint list` 查看名称；file:// 存储是 GPU 机器上的目录。")

	TestMessage    = text("test_message", "This is a test. Messages about your GPUs will arrive here.", "这是一条测试消息。显卡的通知会发到这里。")
	ChannelsHeader = text("channels_header", "CHANNEL|KIND|RESULT", "渠道|类型|结果")
	Delivered      = text("delivered", "delivered", "已送达")

	DemoBanner = text("demo_banner",
		"DEMO: the market, the machine, its cards and the chat group are simulated on this computer, and nothing is paid.\nThe account's rate is raised from 10 to {rate} requests a minute.",
		"演示：平台、机器、显卡和群聊都是在本机模拟的，不产生任何费用。\n账号的请求上限已从每分钟 10 次调高到 {rate} 次。")
	WebhookReceived = text("webhook_received", "The simulated Feishu group received:\n{text}", "模拟的飞书群收到：\n{text}")
	SandboxFailed   = failure("sandbox_failed", "The sandbox could not start: {detail}", "沙盒启动失败：{detail}")
	SandboxReady    = text("sandbox_ready",
		`A simulated market ({market}) is at {url}, until Ctrl-C. In another terminal:

  export SNIPE_CONFIG={config} SNIPE_HOME={home}
  snipe offers
  snipe {flags} -- nvidia-smi
`,
		`模拟的平台（{market}）已在 {url} 启动，按 Ctrl-C 结束。请在另一个终端执行：

  export SNIPE_CONFIG={config} SNIPE_HOME={home}
  snipe offers
  snipe {flags} -- nvidia-smi
`)
)
