package msg

// What is wrong in a file that a person wrote. Most are causes, which follow the file's name, line and key.
var (
	AtLine = usage("at_line", "line {line}: {detail}", "第 {line} 行：{detail}")
	AtKey  = usage("at_key", "{key}: {detail}", "{key}：{detail}")

	FileTooLarge  = usage("file_too_large", "it is larger than the limit of {most} KiB: is it the right file?", "文件超过 {most} KiB 的上限，请确认没有选错文件")
	NestedTooDeep = usage("nested_too_deep", "it is nested more than {most} deep: flatten it", "嵌套超过 {most} 层，请减少层数")
	TooManyValues = usage("too_many_values",
		"with its aliases written out it has more than {most} values: use fewer", "展开别名后超过 {most} 个值，请减少")
	TooMuchText = usage("too_much_text",
		"with its aliases written out it is larger than {most} KiB: use fewer", "展开别名后超过 {most} KiB，请减少别名")
	LineTooLong = usage("line_too_long", "it is longer than the limit of {most} KiB: is it the right file?", "此行超过 {most} KiB 的上限，请确认没有选错文件")
	NotText     = usage("not_text",
		"this is not UTF-8 text: save the file as UTF-8", "不是 UTF-8 文本，请把文件另存为 UTF-8")
	NotYAML = usage("not_yaml",
		"this is not YAML ({detail}). Check the indentation, and put text that has a colon, a comma or brackets in 'single quotes'",
		"不是有效的 YAML（{detail}）。请检查缩进；含冒号、逗号或括号的文字要加英文单引号")
	TabIndent = usage("tab_indent", "it is indented with a tab: use spaces", "缩进中有制表符（Tab），请改用空格")
	StrayKey  = usage("stray_key",
		"it is indented, which makes it part of the value above: line it up with the other keys, or put that value in 'single quotes'",
		"此行有缩进，会被当作上一个值的一部分。请与其他键对齐，或给那个值加英文单引号")
	SecondDocument = usage("second_document", "there is a second document after ---: keep one", "--- 之后还有第二份文档，请只保留一份")
	OtherVersion   = usage("other_version", "this snipe reads version {version}; a later one needs a newer snipe", "此 snipe 只能读取版本 {version}；更高的版本需要更新 snipe")
	NeedsQuotes    = usage("needs_quotes",
		"YAML gives a leading ! a meaning of its own: put the value in 'single quotes'", "开头的 ! 在 YAML 中有特殊含义，请给该值加英文单引号")
	NoSuchAnchor = usage("no_such_anchor",
		"a leading * makes an alias, and no & before it has that name: correct it, or put the value in 'single quotes'",
		"开头的 * 表示别名，但前面没有同名的 & 锚点。请更正，或给该值加英文单引号")
	CurlyQuotes       = usage("curly_quotes", "it is in curly quotation marks: use plain ones, \" or '", "用了中文引号，请改用英文的 \" 或 '")
	BackslashInQuotes = usage("backslash_in_quotes",
		"in double quotes a backslash begins an escape, such as \\t: use 'single quotes', or / in a path",
		"双引号中的反斜杠表示转义（如 \\t），请改用单引号，或在路径中使用 /")
	DoubtfulComma = usage("doubtful_comma",
		"a full-width comma may part two items or belong to one: use a plain comma, or put that item in quotes",
		"无法判断全角逗号是分隔符还是内容，请改用英文逗号，或给该项加引号")
	ForeignPath = usage("foreign_path",
		"that is a path on a Windows computer, and this is none: write it relative to this file", "这是 Windows 上的路径，而本机不是 Windows，请改为相对于本文件的路径")
	PathIsRemote = usage("path_is_remote",
		"this is a path on the GPU machine, which runs Linux: write it relative to the job's folder, such as out",
		"这里应是 GPU 机器（Linux）上的路径，请写成相对于任务目录的路径，如 out")

	NoSuchKey       = usage("no_such_key", "there is no key \"{key}\". Nearest: {near}", "没有“{key}”这个键。最接近的：{near}")
	NoSuchWord      = usage("no_such_word", "\"{word}\" is not one of {known}. Nearest: {near}", "“{word}”不是 {known} 之一。最接近的：{near}")
	GivenTwice      = usage("given_twice", "it is given twice, first on line {other}: keep one", "与第 {other} 行重复，请只保留一个")
	NoValue         = usage("no_value", "it has no value: give one, or remove it", "没有值，请填写或删除")
	IdleKey         = usage("idle_key", "{what} does not use this key: remove it", "对 {what} 不起作用，请删除")
	ProviderMissing = usage("provider_missing", "it is missing: add a line such as `provider: {near}`", "缺少此键，请添加一行，如 `provider: {near}`")
	NotAList        = usage("not_a_list", "it takes one value, not a list", "只能有一个值，不能是列表")

	WantOneValue = usage("want_one_value",
		"expected one value here. Put text that has a colon or brackets in 'single quotes'", "这里应是单个值。含冒号或括号的文字要加英文单引号")
	WantKeys     = usage("want_keys", "expected keys here, each written as `key: value`", "这里应是若干“键: 值”")
	WantBool     = usage("want_bool", "give true or false", "请写 true 或 false")
	WantCount    = usage("want_count", "give a whole number such as 30", "请给出整数，如 30")
	WantPositive = usage("want_positive", "give a whole number from 1", "请给出不小于 1 的整数")
	WantDuration = usage("want_duration",
		"give a length of time with its unit, such as 30s, 5m, 2h or 1d12h", "请给出带单位的时长，如 30s、5m、2h 或 1d12h")
	WantInterval = usage("want_interval", "give an interval above zero, such as 5m", "请给出大于零的间隔，如 5m")
	WantSize     = usage("want_size", "give a size such as 500M or 20G", "请给出大小，如 500M 或 20G")
	WantRate     = usage("want_rate",
		"give a rate of 10K or more with its unit, such as 500K, 5M (bytes a second) or 40Mbit",
		"请给出带单位且不低于 10K 的速率，如 500K、5M（字节每秒）或 40Mbit")
	WantPrice = usage("want_price",
		"give a price above zero, such as 2.2 or ¥2.2", "请给出大于零的价格，如 2.2 或 ¥2.2")
	WantZone = usage("want_zone",
		"give a time zone's IANA name, such as Asia/Shanghai", "请给出 IANA 时区名，如 Asia/Shanghai")
	WantCards        = usage("want_cards", "give a number of cards from 1, such as 2, 2-4 or 2-", "请给出不小于 1 的卡数，如 2、2-4 或 2-")
	WantIndices      = usage("want_indices", "give cards' indices, such as 0,2-3", "请给出显卡编号，如 0,2-3")
	WantExchangeRate = usage("want_exchange_rate",
		"write an exchange rate with both its currencies, such as USD: ¥7.10", "汇率要写明两种货币，如 USD: ¥7.10")
	WantInstances = usage("want_instances",
		"write true, false or a list of instances, such as [my-instance]", "请写 true、false 或实例列表，如 [my-instance]")
	WantBraces = usage("want_braces", "write a variable as {example}", "环境变量请写成 {example}")
	EmptyName  = usage("empty_name", "a name in the list is empty", "列表中有空的名称")

	TariffNoPeriods = usage("tariff_no_periods",
		"there are no periods: add one such as {from: \"00:00\", base: 2.0}", "没有 periods（时段），请添加，如 {from: \"00:00\", base: 2.0}")
	TariffNoZone = usage("tariff_no_zone",
		"timezone is missing: say whose clock the periods follow, such as Asia/Shanghai", "缺少 timezone，请注明时段按哪个时区计，如 Asia/Shanghai")
	WantCurrency    = usage("want_currency", "\"{value}\" is not a three-letter code such as CNY", "“{value}”不是 CNY 这样的三字母货币代码")
	WantClock       = usage("want_clock", "\"{value}\" is not a time between 00:00 and 23:59", "“{value}”不是 00:00 到 23:59 之间的时刻")
	WantFactor      = usage("want_factor", "\"{value}\" is not a number between 0.01 and 100", "“{value}”不是 0.01 到 100 之间的数")
	RepeatedPeriods = usage("twin_periods",
		"this period and that on line {other} both start at {time}: remove one", "此时段与第 {other} 行的时段都从 {time} 开始，请删除一个")
	PeriodUnpriced = usage("period_unpriced", "give the period a base price, a factor or both", "请为该时段给出 base（基价）或 factor（系数）")
	BaseNoCurrency = usage("base_no_currency", "it has no currency: add a line such as `currency: CNY`", "没有货币，请添加一行，如 `currency: CNY`")
	BaseForeign    = usage("base_foreign", "it is in {given}, but the tariff is in {currency}: use one currency", "货币是 {given}，而价目表用的是 {currency}，请只用一种货币")
	BaseVanishes   = usage("base_vanishes", "base × factor rounds to zero: raise one of them", "base × factor 舍入后为零，请调高其中之一")
)

// What is wrong with the files to send.
var (
	WorkdirTooLarge = usage("workdir_too_large",
		"The work directory {path} has more than {files} files and folders, or {size} GiB. List what the job does not need in .snipeignore, and send data sets with --data.",
		"工作目录 {path} 超过 {files} 个文件和文件夹，或 {size} GiB。请把任务用不到的内容写入 .snipeignore，数据集请用 --data 发送。")
	WindowsScript = usage("windows_script",
		"{file} was saved for Windows (CRLF line ends or a byte-order mark), and Linux cannot run it. Save it as UTF-8 with LF (in VS Code, click CRLF in the status bar), or run dos2unix on it. `*.sh text eol=lf` in .gitattributes keeps it so.",
		"{file} 是按 Windows 格式保存的（CRLF 换行或带 BOM），在 Linux 上无法运行。请另存为 LF 换行的 UTF-8（在 VS Code 中点击状态栏的 CRLF），或对它运行 dos2unix。在 .gitattributes 中写入 `*.sh text eol=lf` 可避免再次发生。")
	OtherWindowsScripts = text("other_windows_scripts",
		"{file} was saved for Windows (CRLF line ends or a byte-order mark). If the job runs it, that will fail: save it as UTF-8 with LF. Such scripts: {count}.",
		"{file} 是按 Windows 格式保存的（CRLF 换行或带 BOM）。任务若运行它将会失败，请另存为 LF 换行的 UTF-8。此类脚本共 {count} 个。")
)

// What is wrong with a file that snipe keeps.
var (
	StateFileDamaged = failure("state_file_damaged", "it is damaged", "文件已损坏")
	NewerStateFile   = failure("newer_state_file",
		"{file} was written by a newer snipe, and is left as it is. Upgrade this one, or point SNIPE_HOME at another folder.",
		"{file} 由更新版本的 snipe 写入，未作改动。请升级 snipe，或用 SNIPE_HOME 指定别的目录。")
)
