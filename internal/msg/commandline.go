package msg

// What is wrong with a command line. Most are the detail of a [BadUsage].
var (
	UnknownFlag = usage("unknown_flag",
		"There is no flag {flag}. Nearest: {near}",
		"没有 {flag} 这个参数。最接近的：{near}")
	UnknownSubcommand = usage("unknown_subcommand",
		"`{command}` has no command \"{word}\". Nearest: {near}",
		"`{command}` 没有“{word}”这个命令。最接近的：{near}")
	FlagLacksValue = usage("flag_lacks_value",
		"{flag} needs a value.",
		"{flag} 后面缺少值。")
	FlagTakesNoValue = usage("flag_takes_no_value",
		"{flag} is a switch: give it alone, or as {flag}=false.",
		"{flag} 是开关：请单独使用，或写成 {flag}=false。")
	BadFlagValue = usage("bad_flag_value",
		"{flag} cannot be \"{value}\": {detail}",
		"{flag} 不能是“{value}”：{detail}")
	WantTimeOfDay = usage("want_time_of_day",
		"give a time of day on the 24-hour clock, such as 08:00",
		"请给出 24 小时制的时刻，如 08:00")
	WantDeadline = usage("want_deadline",
		"give a length of time such as 60h or 2d, a time of day such as 08:00, or a date and time such as 2027-01-05T08:00",
		"请给出时长（如 60h 或 2d）、时刻（如 08:00），或日期加时间（如 2027-01-05T08:00）")
	WantPair = usage("want_pair",
		"give it as KEY=VALUE",
		"请写成 KEY=VALUE")
	ZoneInCron = usage("zone_in_cron",
		"the zone belongs in --timezone",
		"时区应写在 --timezone 中")
	DayNeverComes = usage("day_never_comes",
		"that day never comes",
		"没有这样的日子")
	NumberTooLarge = usage("number_too_large",
		"that number is too large",
		"这个数太大了")
	WantChoice = usage("want_choice",
		"give one of {choices}",
		"请从 {choices} 中选一个")
	FlagsRequired = usage("flags_required",
		"`{command}` needs {flags}.",
		"`{command}` 需要给出 {flags}。")
	ArgumentMissing = usage("argument_missing",
		"An argument is missing: {usage}",
		"缺少参数：{usage}")
	ArgumentsSurplus = usage("arguments_surplus",
		"There are too many arguments; put a value with spaces in quotes. Usage: {usage}",
		"参数太多；含空格的值请加引号。用法：{usage}")
)
