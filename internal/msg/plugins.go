package msg

// Plug-ins, and `snipe provider`.
var (
	PluginBroken = failure("plugin_broken",
		"The plug-in of {account} failed ({detail}). Fix or update it; `snipe provider check {account}` tests it.",
		"{account} 的插件出错（{detail}）。请修复或更新插件，可用 `snipe provider check {account}` 检查。")
	NothingToCheck = usage("nothing_to_check",
		"{name} is neither an account in {file} nor a plug-in: the PATH has no executable snipe-provider-{name}. `snipe provider list` shows what there is.",
		"{name} 既不是 {file} 中的账号，也不是插件：PATH 中没有可执行文件 snipe-provider-{name}。可用 `snipe provider list` 查看现有的平台。")
	CheckWithoutAccount = text("check_without_account",
		"No account in {file} has the provider {name}, so it is checked without a token.",
		"{file} 中没有 provider 为 {name} 的账号，因此不带令牌进行检查。")

	ProvidersHeader = text("providers_header", "PROVIDER|FROM|ABILITIES", "平台|来源|能力")
	ProviderBuiltIn = text("provider_built_in", "built in", "内置")
	PluginShadowed  = text("plugin_shadowed", "not used: the name is snipe's own. Rename the file.", "未使用：该名称是 snipe 内置的，请重命名文件。")

	ChecksHeader = text("checks_header", "CHECK|RESULT|DETAIL", "检查项|结果|详情")
	CheckPassed  = text("check_passed", "pass", "通过")
	CheckFailed  = text("check_failed", "FAIL", "失败")
	CheckSkipped = text("check_skipped", "skip", "跳过")

	CheckOpened      = text("check_opened", "prices in {currency}; abilities: {abilities}", "以 {currency} 计价；能力：{abilities}")
	CheckCounted     = text("check_counted", "{count} listed", "共 {count} 项")
	CheckBalance     = text("check_balance", "{balance}", "{balance}")
	CheckNoAbility   = text("check_no_ability", "it lacks that ability", "不具备该能力")
	CheckNoBalance   = text("check_no_balance", "it cannot be told for this account", "无法得知此账号的余额")
	CheckNoToken     = text("check_no_token", "the account has no token", "账号没有令牌")
	CheckNeedsModels = text("check_needs_models", "it needs the models", "需要先取得型号列表")
	CheckNoOffers    = text("check_no_offers", "no offer to judge; try another --type", "没有可检查的报价，请换一个 --type")
	CheckNoInstances = text("check_no_instances",
		"none listed; check again with one running to test its fields", "没有实例；有实例运行时再检查一次，可验证其各字段")
	CheckNoModels = text("check_no_models",
		"There is no model, or one without a name. List every model, in stock or not.", "没有型号，或有型号缺少名称。请列出所有型号，无论是否有货。")
	CheckStrangeModel = text("check_strange_model",
		"Host {host} offers \"{model}\", which was not listed or not asked for. Spell a model the same way in both.",
		"主机 {host} 提供的“{model}”不在型号列表中，或并非所求。两处的型号名称应当一致。")
	CheckBadOffer = text("check_bad_offer",
		"An offer needs a host, a page count, a price in the market's currency and the terms that were asked for: {offer}",
		"报价须有主机、页数、以平台货币计的价格，且计费方式与请求一致：{offer}")
	CheckBadInstance = text("check_bad_instance",
		"Instance {instance} needs an id of its own, a price in the market's currency, and a whole login or none.",
		"实例 {instance} 须有唯一的 id、以平台货币计的价格，登录信息要么完整要么为空。")
	CheckBadBalance      = text("check_bad_balance", "The balance is {balance}. Give it in {currency}.", "余额为 {balance}，应以 {currency} 计。")
	CheckStrangerRefused = text("check_stranger_refused", "refused", "已被拒绝")
	CheckStrangerListed  = text("check_stranger_listed",
		"A wrong token got a list of instances. Reply with the error `credentials`: a failure that reads as an empty account can cause a second order.",
		"错误的令牌也取得了实例列表。应返回 `credentials` 错误：把失败当成空账号可能导致重复下单。")
	CheckStrangerKind = text("check_stranger_kind",
		"A wrong token got another error ({detail}). Reply with the error `credentials`, or snipe keeps trying with a token that has expired.",
		"错误的令牌得到了别的错误（{detail}）。应返回 `credentials` 错误，否则令牌过期后 snipe 会一直重试。")
)
