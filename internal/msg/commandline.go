package msg

// What is wrong with a command line. Each is the detail of a [BadUsage].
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
	NumberNeeded = usage("number_needed",
		"give a whole number such as 3",
		"请写整数，如 3")
	NumberTooLarge = usage("number_too_large",
		"that number is too large",
		"这个数太大了")
	ChoiceNeeded = usage("choice_needed",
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
