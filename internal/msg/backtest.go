package msg

// What `snipe backtest` says.
var (
	PoliciesHeader = text("policies_header", "POLICY|COST, % OF ON-DEMAND|MISSED|WINDOWS", "策略|成本（按量计费的 %）|超期|窗口数")
	TariffsHeader  = text("tariffs_header",
		"TARIFF|PER HOUR OF WORK|WAIT, HOURS|INTERRUPTIONS|MISSED|WINDOWS", "价目表|每小时工作的成本|等待（小时）|中断次数|超期|窗口数")
	TraceReading  = text("trace_reading", "Reading {file}…", "正在读取 {file}…")
	Replaying     = text("replaying", "Replaying: {done} of {total}", "正在回放：{done}/{total}")
	TraceZoneless = text("trace_zoneless",
		"The times in {trace} name no zone, and are read as UTC. If that is wrong, give --timezone.",
		"{trace} 中的时间没有时区，按 UTC 读取。如果不对，请给出 --timezone。")

	BacktestTooTight = usage("backtest_too_tight",
		"--deadline must be at least --work plus --changeover, and --work above zero.", "--deadline 不能短于 --work 与 --changeover 之和，且 --work 须大于零。")
	BacktestNoHistory = usage("backtest_no_history",
		"The ledger has no history to replay of that GPU and account. Record some with `snipe watch`, or name CSV files.",
		"账本中没有该显卡和账号的历史可供回放。请先用 `snipe watch` 记录，或给出 CSV 文件。")
	BacktestNeedsRate = usage("backtest_needs_rate",
		"{what} is not in {currency}, as the prices are. Give it in {currency}, or add a rate under `exchange_rates` in the configuration.",
		"{what} 的货币不是价格所用的 {currency}。请改用 {currency}，或在配置的 `exchange_rates` 中添加汇率。")
	TraceTooShort = usage("trace_too_short",
		"{trace} covers {length} at a stretch, less than the deadline of {deadline}. Use a longer trace or a shorter job.",
		"{trace} 连续覆盖的时间只有 {length}，短于期限 {deadline}。请换用更长的记录或更短的任务。")
	TraceTooFine = usage("trace_too_fine",
		"{trace} has a row every {tick}, so the deadline is more than {most} rows. Thin the rows out, or shorten the job.",
		"{trace} 每 {tick} 一行，期限因此超过 {most} 行。请减少行数或缩短任务。")
	TraceTooCoarse = usage("trace_too_coarse",
		"{trace} has a row every {tick}. In whole rows, the work and one changeover do not fit the deadline: lengthen --deadline.",
		"{trace} 每 {tick} 一行。按整行计算，工作量加一次切换超出了期限，请加长 --deadline。")
	TraceUnpriced = usage("trace_unpriced",
		"{trace} has no prices to try a tariff on. Add a column such as usd_per_hour, or drop --tariff.",
		"{trace} 中没有价格，无法比较价目表。请添加 usd_per_hour 之类的列，或去掉 --tariff。")
	TraceTooLarge = usage("trace_too_large",
		"{file} is larger than {most} MiB. Split it, and name all the parts.", "{file} 超过 {most} MiB。请拆分后一并给出。")
	TraceNoHeader = usage("trace_no_header",
		"{file} has no header near its top. A trace is CSV text that begins with a line such as: time,available,usd_per_hour",
		"{file} 的开头没有表头。记录应为 CSV 文本，首行形如：time,available,usd_per_hour")
	TraceNoStock = usage("trace_no_stock",
		"{file}: line {line}: no column says whether a GPU could be had. Call that one \"available\", or keep only times and prices.",
		"{file} 第 {line} 行：没有表示是否有卡的列。请把该列命名为“available”，或只保留时间和价格两列。")
	TraceNoRows    = usage("trace_no_rows", "{file} needs at least two rows under its header.", "{file} 的表头之下至少要有两行。")
	TraceBadQuotes = usage("trace_bad_quotes",
		"{file}: line {line}: a quotation mark is stray or not closed. Remove or close it.", "{file} 第 {line} 行：引号多余或未闭合，请删除或补全。")
	TraceRagged = usage("trace_ragged",
		"{file}: line {line} has {found} cells, and the header {want}. Make them agree; a cell with the separator in it needs quotes.",
		"{file} 第 {line} 行有 {found} 个单元格，而表头有 {want} 个。请使两者一致；含分隔符的单元格要加引号。")

	RepeatedColumn = text("twin_column", "the column \"{other}\" has the same role: keep one, or join them", "与“{other}”列作用相同，请只保留一列或将其合并")
	NotStock       = text("not_stock", "\"{value}\" is not 0, 1 or a count of machines", "“{value}”不是 0、1 或机器数量")
	NotPrice       = text("not_price",
		"\"{value}\" is not clearly a price above zero: write it like 2.5 or ¥2.5", "“{value}”不是明确的正数价格，请写成 2.5 或 ¥2.5")
	MixedCurrencies = text("mixed_currencies", "prices in {one} among prices in {other}: use one currency", "{other} 价格中混有 {one} 价格，请只用一种货币")
	NotTime         = text("not_time", "\"{value}\" is not a time such as 2027-01-05 03:00:00", "“{value}”不是形如 2027-01-05 03:00:00 的时间")
	DayOrMonth      = text("day_or_month",
		"\"{value}\" may have its day or its month first: write the year first, as in 2027-01-05", "无法判断“{value}”是日在前还是月在前，请把年份写在最前，如 2027-01-05")
	TimeOutOfOrder = text("time_out_of_order",
		"\"{value}\" repeats the time on line {other}, or turns back from it: sort the rows, and keep one for each time",
		"“{value}”与第 {other} 行的时间重复或顺序相反，请按时间排序，每个时间只保留一行")
)
