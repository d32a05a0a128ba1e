package msg

// Learned prices.
var (
	LearnedBid = text("learned_bid",
		"{gpu}: {base} would have won in {share} of {count} ten-minute observations, {hours}. A job of {length} needs that share to be outbid about once at most. "+
			"The bid is 2% more, and is kept between {floor} and {ceiling} times the minimum bid of the moment.",
		"{gpu}：在 {count} 次十分钟观测（{hours}）中，出价 {base} 有 {share} 能中标。时长 {length} 的任务需要这个比例，才能大约至多被顶掉一次。"+
			"实际出价再加 2%，并保持在当时最低出价的 {floor} 至 {ceiling} 倍之间。")
	LearnedLimit = text("learned_limit",
		"{gpu}: {base} or less was on offer within {patience} after {share} of {count} ten-minute observations, {hours}. "+
			"For a job of {length}, snipe holds out that long for this price plus 2%, and then takes the current price.",
		"{gpu}：在 {count} 次十分钟观测（{hours}）中，有 {share} 在随后 {patience} 内出现了不高于 {base} 的价格。"+
			"对时长 {length} 的任务，snipe 以此价加 2% 为限等待这么久，之后接受当前价格。")
	LearnedSameWeekday = text("learned_same_weekday", "at {span} on this day of the week", "每周同一天的 {span}")
	LearnedSameHours   = text("learned_same_hours", "at {span} on any day", "每天的 {span}")
	LearnedAllHours    = text("learned_all_hours", "at all hours", "所有时段")
	LearnedTooLittle   = text("learned_too_little",
		"{gpu}: the history is too thin ({count} usable observations; 6 different hours are needed), so the current price is used. `snipe watch` records more.",
		"{gpu}：历史记录太少（可用观测 {count} 次，至少需要覆盖 6 个小时），因此按当前价格。可用 `snipe watch` 记录更多。")
	LearnedScarce = text("learned_scarce",
		"{gpu}: after more than a quarter of {count} ten-minute observations no card came within {patience}, so the first is taken at the current price.",
		"{gpu}：在 {count} 次十分钟观测中，超过四分之一在随后 {patience} 内都没有卡，因此一有卡就按当前价格租用。")
	LearnedNoWait = text("learned_no_wait", "{gpu}: there is no time to hold out for a better price, so the current price is used.", "{gpu}：没有时间等更低的价格，因此按当前价格。")
)
