package msg

// Bids.
var (
	WouldBid = text("would_bid",
		"Would bid {price} per GPU-hour for {gpus} × {gpu} on host {host} in {region}, on {account}",
		"将在 {account} 为 {region} 主机 {host} 上的 {gpus} × {gpu} 出价每卡每小时 {price}")
	BidPlaced  = text("bid_placed", "Bid {price} per GPU-hour for instance {instance}; waiting for it to boot", "已为实例 {instance} 出价每卡每小时 {price}，等待开机")
	BidChanged = text("bid_changed",
		"The bid for instance {instance} is now {price} per GPU-hour (it was {before}; the lowest that wins is {min})",
		"实例 {instance} 的出价改为每卡每小时 {price}（原为 {before}，最低中标价 {min}）")
	BidNotChanged = text("bid_not_changed",
		"The bid for instance {instance} could not be changed ({detail})",
		"实例 {instance} 的出价未能修改（{detail}）")
	BidsByTariff = text("bids_by_tariff",
		"Bidding on {account} by the tariff {name}. The job goes on if this computer sleeps, but only a running snipe changes the bid or replaces a lost machine.",
		"在 {account} 按价目 {name} 出价。本机休眠时任务会继续，但只有 snipe 在运行时才能改出价、在机器丢失后重新租用。")
	NoSpotThere    = text("no_spot_there", "{account} takes no bids, so it is hunted at its fixed prices", "{account} 不接受出价，按固定价格查询")
	SpotStartsOver = text("spot_starts_over", "With no --checkpoint, a job that is outbid starts again from nothing", "没有 --checkpoint，任务被抢占后会从头开始")
	SpotNeedsStore = usage("spot_needs_store",
		"--spot with --checkpoint needs a store off the machine, which may be taken away at any moment. Add --store with an s3:// or sftp:// store.",
		"--spot 与 --checkpoint 同用时需要机器之外的存储，因为机器随时可能被收走。请用 --store 指定一个 s3:// 或 sftp:// 存储。")
	SpotMismatch = usage("spot_mismatch",
		"Instance {instance} does not match --spot. Give that flag for a spot instance, and leave it out for an on-demand one.",
		"实例 {instance} 的租用方式与请求不符。竞价实例必须加 --spot，按需实例则不能加。")
	SpotAlone = text("spot_alone",
		"Meanwhile its bid stays as it is. If it is outbid, the job waits until it wins again, or until `snipe resume {run}` finds another machine.",
		"在此期间出价保持不变。若被抢占，任务会等到重新中标，或等 `snipe resume {run}` 另找机器。")
	NoTimerThere = text("no_timer_there",
		"{account} has no shutdown timer, so until the job has started only this snipe can end the bill",
		"{account} 没有定时关机，任务开始之前只有当前的 snipe 能停止计费")
	NotABid     = text("not_a_bid", "the market made it an on-demand rental instead of a bid", "平台把它建成了按需实例，而不是竞价实例")
	RefusalLeft = text("refusal_left",
		"The order was refused ({detail}), yet it made instance {instance}, which is being deleted",
		"订单被拒绝（{detail}），但仍生成了实例 {instance}，正在删除")
	StartNotWithdrawn = failure("start_not_withdrawn",
		"Instance {instance} MAY START BILLING: its start is queued and could not be withdrawn ({detail}). Stop it on the market's website.",
		"实例 {instance} 可能开始计费：它的开机请求在排队，且未能撤回（{detail}）。请到平台网站上停止它。")
)

// Several markets.
var (
	WhichCurrency = usage("which_currency",
		"{flag} has no currency, and these markets charge in {currencies}. Write it with its sign, such as ¥2.5 or '$0.40', or choose one market with --on.",
		"{flag} 没有写币种，而这些平台分别以 {currencies} 计价。请带上符号，如 ¥2.5 或 '$0.40'，或用 --on 只选一个平台。")
	PricesNotCompared = text("prices_not_compared",
		"With no `exchange_rates:` for {currencies}, the account that is named first wins when both have a card",
		"没有为 {currencies} 配置 `exchange_rates:`，两边都有卡时选排在前面的账号")
)

// Losing a machine.
var (
	Outbid = text("outbid",
		"Instance {instance} was outbid: the lowest bid that wins is now {min} per GPU-hour",
		"实例 {instance} 被更高的出价抢占：当前最低中标价为每卡每小时 {min}")
	WentOff    = text("went_off", "Instance {instance} went off while its job was running (status {status})", "实例 {instance} 在任务运行期间停机（状态 {status}）")
	WentSilent = failure("went_silent",
		"Instance {instance} has not answered for {duration}, and is given up",
		"实例 {instance} 已有 {duration} 没有响应，放弃它")
	SilentAtLimit = define("silent_at_limit", StatusGaveUp,
		"Instance {instance} does not answer, and is being stopped because of {reason}.",
		"实例 {instance} 没有响应，因 {reason} 正在停止它。")
	StaysSilent = failure("stays_silent",
		"Instance {instance} IS BILLING, and has not answered for {duration}. With no sign of life it is stopped at {until}. If the fault is this computer's network, press Ctrl-C and leave the job to go on.",
		"实例 {instance} 正在计费，但已有 {duration} 没有响应。若仍无任何迹象，将在 {until} 关机。如果是本机网络的问题，请按 Ctrl-C 让任务自行继续。")
	LostRaising  = text("lost_raising", "{reason}. Raising the bid to get it back.", "{reason}。正在提高出价以夺回。")
	LostHunting  = text("lost_hunting", "{reason}. Hunting for another machine.", "{reason}。正在寻找另一台机器。")
	LostWaiting  = text("lost_waiting", "{reason}. The checkpoints are only on its disk, so snipe waits to start it again.", "{reason}。检查点只在它的磁盘上，因此 snipe 会等待重新开机。")
	LostTooOften = failure("lost_too_often",
		"Giving up: {count} machines in a row were lost before the job had saved a checkpoint. Save more often (--every), or rent without --spot.",
		"放弃：连续 {count} 台机器在任务保存检查点之前就丢失了。请更频繁地保存（--every），或不用 --spot。")
	LostKept = text("lost_kept",
		"Instance {instance} is off and kept: it may hold work that is in no store. To delete it: snipe stop --release {run}",
		"实例 {instance} 已关机并保留：上面可能有尚未存入存储的成果。删除它：snipe stop --release {run}")
	LostCameBack = failure("lost_came_back",
		"Instance {instance}, which the run had given up, has come back on. snipe is stopping it.",
		"已被放弃的实例 {instance} 又自行开机了，snipe 正在停止它。")
	Woke      = text("woke", "Instance {instance} is back on after {duration}", "实例 {instance} 在 {duration} 后恢复运行")
	Signalled = text("signalled", "Instance {instance} told the agent to end; what could be saved is saved", "实例 {instance} 要求 snipe agent 退出；能保存的已保存")
	MovedOn   = failure("moved_on",
		"The run has gone on without instance {instance}, so that is being stopped.",
		"这次运行已不再使用实例 {instance}，正在停止它。")
	NoWordAfterWake = failure("no_word_after_wake",
		"Instance {instance} came back on and could not learn whether it is still wanted, so it is being stopped. `snipe resume {run}` continues the run.",
		"实例 {instance} 恢复运行后无法确认是否仍被需要，正在停止它。可用 `snipe resume {run}` 继续这次运行。")
	EndedAway = text("ended_away", "The job ended while snipe was away. {result}", "任务在 snipe 离线期间结束。{result}")
)

// What a run leaves behind.
var (
	StoppedSometime = text("stopped_sometime",
		"Instance {instance} is off. The market does not say since when, so it cost at most {cost}",
		"实例 {instance} 已关机。平台没有给出关机时间，费用至多 {cost}")
	DiskWiped          = text("disk_wiped", "The market wipes its disk on {time}.", "平台将在 {time} 清除它的磁盘。")
	StillListed        = failure("still_listed", "the market still lists it", "平台的列表里仍有它")
	ResultsUncollected = text("results_uncollected",
		"The results of run {run}, made on instance {instance}, have not been downloaded. To get them: snipe fetch {run}",
		"运行 {run} 在实例 {instance} 上的结果尚未取回。取回：snipe fetch {run}")
	ResultsUntil = text("results_until", "{results}\nThe market wipes its disk on {time}.", "{results}\n平台将在 {time} 清除它的磁盘。")
	DiskBills    = text("disk_bills",
		"The disk of instance {instance} bills about {cost} a month, on or off. To delete it: snipe stop --release {run}",
		"实例 {instance} 的磁盘无论开关机每月约计费 {cost}。删除它：snipe stop --release {run}")
	ExtraDiskBills = text("extra_disk_bills",
		"Instance {instance} is off, but its extra disk may bill. To delete it: snipe stop --release {run}",
		"实例 {instance} 已关机，但扩容的磁盘可能仍在计费。删除它：snipe stop --release {run}")
	LeakedInstanceBills = failure("stray_bills",
		"Instance {instance} on {account} IS BILLING, and no run is using it. Run {run} made it. If you are not using it either, stop it on the market's website, or delete it: snipe stop --release {run}",
		"{account} 上的实例 {instance} 正在计费，却没有任何运行在使用它。它由运行 {run} 创建。如果你也没在用，请到平台网站上关机，或删除它：snipe stop --release {run}")
	AccountUnchecked = text("account_unchecked", "{account} could not be checked for instances that still bill: {detail}", "未能检查 {account} 上是否还有计费的实例：{detail}")
	Deleted          = text("deleted", "Instance {instance} is deleted", "实例 {instance} 已删除")
	NothingToDelete  = text("nothing_to_delete", "Run {run} has left no instance of its own", "运行 {run} 没有留下自己创建的实例")
	WouldLoseResults = usage("would_lose_results",
		"Instance {instance} may hold the only copy of {path}. Get it with `snipe fetch {run} {path}`, or add --force to delete it.",
		"实例 {instance} 上可能有 {path} 的唯一副本。请先用 `snipe fetch {run} {path}` 取回，或加 --force 一并删除。")
	EarlierDiskUnsafe = usage("earlier_disk_unsafe",
		"The job went on without instance {instance}, which may have files in {path} that are nowhere else. Start it on the market's website to copy them, or add --force to delete it.",
		"任务已离开实例 {instance} 继续运行，但它的 {path} 里可能有别处没有的文件。请到平台网站上开机复制，或加 --force 一并删除。")
	NothingToFetch = usage("nothing_to_fetch",
		"Run {run} had no --output or --checkpoint. Name what to download: snipe fetch {run} PATH",
		"运行 {run} 没有 --output 或 --checkpoint。请指明要取回的内容：snipe fetch {run} 路径")
	NoDiskLeft = usage("no_disk_left",
		"Run {run} has no machine whose disk is still there. `snipe checkpoint restore` reads its store, if it had one.",
		"运行 {run} 已没有磁盘尚存的机器。如果它用过存储，可用 `snipe checkpoint restore` 读取。")
	Fetching = text("fetching",
		"Run {run}: fetching {path} from instance {instance}, which is on only for as long as that takes",
		"运行 {run}：从实例 {instance} 取回 {path}，取完即关机")
)
