package msg

// Learned prices.
var (
	LearnedBid = text("learned_bid",
		"{gpu}: {base} would have won in {share} of {count} ten-minute observations, {hours}. A job of {length} needs that share to be outbid about once at most. "+
			"The bid is 2% more, and is kept between {floor} and {ceiling} times the minimum bid of the moment.",
		"{gpu}：在 {count} 次十分钟观测（{hours}）中，出价 {base} 有 {share} 能中标。时长 {length} 的任务需要这个比例，才能大约至多被顶掉一次。"+
			"实际出价再加 2%，并保持在当时最低出价的 {floor} 至 {ceiling} 倍之间。")
	LearnedLimit = text("learned_limit",
		"{gpu}: {base} or less was on offer within {patience} after at least {share} of {count} ten-minute observations, {hours}. "+
			"For a job of {length}, snipe holds out that long for this price plus 5%, and then takes the current price.",
		"{gpu}：在 {count} 次十分钟观测（{hours}）中，至少 {share} 在随后 {patience} 内出现了不高于 {base} 的价格。"+
			"对时长 {length} 的任务，snipe 以此价加 5% 为限等待这么久，之后接受当前价格。")
	LearnedSameWeekday = text("learned_same_weekday", "at {span} on this day of the week", "每周同一天的 {span}")
	LearnedSameHours   = text("learned_same_hours", "at {span} on any day", "每天的 {span}")
	LearnedAllHours    = text("learned_all_hours", "at all hours", "所有时段")
	LearnedTooLittle   = text("learned_too_little",
		"{gpu}: too little history is recorded ({count} usable observations; 6 different hours are needed), so the current price is used. `snipe watch` records more.",
		"{gpu}：历史记录太少（可用观测 {count} 次，至少需要覆盖 6 个小时），因此按当前价格。可用 `snipe watch` 记录更多。")
	LearnedScarce = text("learned_scarce",
		"{gpu}: after more than a quarter of {count} ten-minute observations no card came within {patience}, so the first is taken at the current price.",
		"{gpu}：在 {count} 次十分钟观测中，超过四分之一在随后 {patience} 内都没有卡，因此一有卡就按当前价格租用。")
	LearnedNoWait = text("learned_no_wait", "{gpu}: there is no time to hold out for a better price, so the current price is used.", "{gpu}：没有时间等更低的价格，因此按当前价格。")
)

// snipe bid.
var (
	BidBarePrice    = text("bid_bare_price", "{price} per GPU-hour", "每卡每小时 {price}")
	BidCurrentPrice = text("bid_current_price", "the market's current price", "平台的当前价格")
	BidCapped       = text("bid_capped", "That is --max-price: the tariff alone gives {price}.", "此为 --max-price：价目本身给出的是 {price}。")
	BidAtMost       = text("bid_at_most", "It is never above --max-price, {price}.", "不会高于 --max-price（{price}）。")
	LastSeenPrice   = text("last_seen_price",
		"The current price is taken to be {price}, as seen on {account} at {time}. A run goes by what it sees itself.",
		"当前价格按 {price} 计（{time} 在 {account} 看到的）。实际运行时以它自己看到的为准。")
	WhichHistory = usage("which_history", "Each has its own history: {found}. Choose one with --type and --on.", "以下各有自己的历史记录：{found}。请用 --type 和 --on 选一个。")
)

// snipe history.
var (
	RecordedHeader = text("recorded_header", "ACCOUNT|GPU|WATCHED|WAIT|UNTIL", "账号|GPU|已观测|等待|截至")
	NoHistory      = text("no_history",
		"Nothing is recorded of that yet. Every hunt adds to the history; to record without renting, leave this running for a day or more:\n  {command}",
		"还没有相关记录。每次抢卡都会积累历史；若只想记录而不租用，请让下面的命令运行一天以上：\n  {command}")
	HistoryTitle = text("history_title",
		"{gpu} on {account}: watched for {watched}, {from} to {to}; hours in {zone}",
		"{account} 的 {gpu}：共观测 {watched}，{from} 至 {to}；时区 {zone}")
	HistoryHeader = text("history_header", "HOUR|IN STOCK||PRICE||WAIT|M T W T F S S", "时间|有卡比例||价格||等待|1 2 3 4 5 6 7")
	HistoryLegend = text("history_legend",
		"By weekday, cards were there:  # mostly   + at times   . never   ? not watched",
		"周一至周日：# 多数时候有卡   + 有时有卡   . 从未有卡   ? 未观测")
	ExpectedWait = text("expected_wait",
		"\nExpected wait: {wait}. That is the mean time from a watched ten minutes to the\nnext with a card. Time that was not watched is unknown; > means at least.",
		"\n预计等待：{wait}。即从任一观测过的十分钟到下一个有卡的十分钟的平均时间。\n未观测的时间按未知处理；> 表示至少。")
	BestWindow = text("best_window",
		"Best window: {from}-{to}, with cards in {share} of polls, at {price}.\n  {command}",
		"最佳时段：{from}-{to}，{share} 的查询有卡，价格 {price}。\n  {command}")
	NoBestWindow = text("no_best_window", "No time of day was better than the others.", "没有哪个时段明显更好。")
	HistoryThin  = text("history_thin",
		"Less than a day has been recorded, which is too little to rely on. To record more without renting:\n  {command}",
		"观测不足一天，仅供参考。若想记录更多而不租用：\n  {command}")
)

// snipe watch.
var (
	Watching        = text("watching_market", "Watching {account} every {every}. Nothing will be rented", "每 {every} 查看一次 {account}，不会租用")
	CameInStock     = text("came_in_stock", "In stock on {account}, and not rented: {stock}", "{account} 有卡了（未租用）：{stock}")
	WatchOver       = text("watch_over", "Polls recorded: {looks}. `snipe history` shows them", "已记录 {looks} 次查询，可用 `snipe history` 查看")
	WatchSawNothing = failure("watch_saw_nothing",
		"No market answered in time, so nothing was recorded. Check the network, or give a longer --timeout.",
		"没有平台及时应答，因此没有任何记录。请检查网络，或加长 --timeout。")
)
