package msg

// The limits across all runs.
var (
	MonthlyShare = text("monthly_share", "its share of the monthly limit of {limit}", "它在每月限额 {limit} 中的份额")
	SweepShare   = text("sweep_share", "its share of the sweep's budget of {budget}", "它在扫参预算 {budget} 中的份额")
	MonthlyGiven = text("monthly_given",
		"Under the monthly limit of {limit}, this run may spend {amount}. While a snipe is attached to it, it is given more as far as the limit allows.",
		"按每月限额 {limit}，本次运行可花费 {amount}。只要有 snipe 在接管它，就会在限额之内继续追加。")
	MonthlySpent = define("monthly_spent", StatusGaveUp,
		"Nothing is ordered: of the monthly limit of {limit}, {spent} is spent and {promised} is set aside for runs that are under way. Stop one, or raise limits.monthly in the configuration.",
		"不再下单：每月限额 {limit} 中已花费 {spent}，另有 {promised} 留给正在进行的运行。请停止其中一个，或调高配置里的 limits.monthly。")
	TooManyMachines = define("too_many_machines", StatusGaveUp,
		"Nothing is ordered: the limit of {limit} machine(s) at once is reached, by {runs}. Stop one, or raise limits.machines in the configuration.",
		"不再下单：同时最多 {limit} 台机器，已被 {runs} 占满。请停止其中一个，或调高配置里的 limits.machines。")
	LimitNeedsRate = usage("limit_needs_rate",
		"{what} cannot be counted in {currency}. Write it with its currency, such as ¥300, and give exchange_rates in the configuration for the others that you pay in.",
		"{what} 无法按 {currency} 计算。请写明币种（如 ¥300），并在配置的 exchange_rates 中给出其他币种的汇率。")
	MonthLeft = text("month_left",
		"This month {spent} of the limit of {limit} is spent. {left} is left, of which {promised} is set aside for runs that are under way.",
		"本月限额 {limit}，已花费 {spent}，剩余 {left}，其中 {promised} 留给正在进行的运行。")
	CostLeftHeader = text("cost_left_header", "FOR|GPU-HOURS|COST|LEFT", "项目|卡时|费用|剩余")

	AskMonthly    = text("ask_monthly", "The most that all runs may cost in a month, such as ¥300 or $50 [no limit]:", "所有运行每月最多花多少，如 ¥300 或 $50 [不限]：")
	AskMachines   = text("ask_machines", "The most machines to rent at once [no limit]:", "同时最多租几台机器 [不限]：")
	StarterLimits = text("starter_limits",
		"Across all runs: the most that a calendar month may cost, and the most rented machines at once.",
		"对所有运行生效：每个自然月的花费上限，以及同时租用的机器数上限。")
)
