package msg

// A market that fails in part, and the reasons why it or one of its offers is passed over.
var (
	PartSkipped = text("part_skipped",
		"{account}: going on without what could not be read ({part}: {detail})",
		"{account}：略过无法读取的部分，其余照常（{part}：{detail}）")
	CheckPartUnread = text("check_part_unread", "A part of the market could not be read ({part}: {detail})", "平台有一部分无法读取（{part}：{detail}）")
	KeepsRefusing   = text("keeps_refusing",
		"{account} has refused {count} orders in a row for a reason that snipe does not know ({detail}). The hunt goes on, in case that means sold out. If the cause is your request or your account, end the run with `snipe stop` and put that right.",
		"{account} 已连续 {count} 次拒绝下单，原因 snipe 无法识别（{detail}）。这可能只是没有库存，因此继续抢卡。如果问题出在请求或账号上，请用 `snipe stop` 结束运行后处理。")
	OffersGivenUp = text("offers_given_up",
		"{account}: after {count} failed orders in a row ({detail}), the hunt goes on without {hosts}. If the cause is your request or your account, end the run with `snipe stop` and put that right.",
		"{account}：连续 {count} 次下单失败（{detail}），不再尝试 {hosts}，其余照常。如果问题出在请求或账号上，请用 `snipe stop` 结束运行后处理。")
	RefusedOrders     = text("refused_orders", "its orders are refused", "下单被拒绝")
	RefusedContract   = text("refused_contract", "the host's contract ends too soon; for a short job, give --max-time", "主机的合约即将到期；短任务请加 --max-time")
	RefusedNetwork    = text("refused_network", "network too slow", "网络太慢")
	NeedsSecondFactor = usage("needs_second_factor",
		"Account {account} has two-factor authentication, and this key has not passed it, or its session is over ({detail}). Log in with the market's own client (on Vast.ai, `vastai tfa login`), and give the session key that it saves to `snipe login {account}`.",
		"账号 {account} 开启了两步验证，而这个密钥尚未通过验证，或其会话已过期（{detail}）。请用平台自己的客户端登录（Vast.ai 用 `vastai tfa login`），再把它保存的会话密钥交给 `snipe login {account}`。")
)
