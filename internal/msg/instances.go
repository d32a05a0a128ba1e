package msg

// Cloning the user's instance.
var (
	RefusedUnwanted = text("refused_unwanted", "left out by --avoid", "已被 --avoid 排除")
	WillClone       = text("will_clone",
		"If the host of {instance} is still full after {duration}, it is cloned once, with its data disk, to a free host in its region. The clone bills while it is copied.",
		"如果 {duration} 后 {instance} 所在主机仍无空闲卡，将把它连同数据盘克隆一次到同地区的空闲主机。拷贝期间克隆实例照常计费。")
	CannotClone = usage("cannot_clone",
		"Instance {instance} cannot be cloned: {detail}. Clone it on the market's website, or leave out --clone-after.",
		"无法克隆实例 {instance}：{detail}。请到平台网站上克隆，或去掉 --clone-after。")
	CloningGivenUp = text("cloning_given_up",
		"Gave up cloning {instance}, and waiting for a card on its own host: {detail}",
		"已放弃克隆 {instance}，继续等待它所在的主机：{detail}")
	Copying = text("copying",
		"Copying {instance} to {clone}, at {price} per GPU-hour. The job starts once the copy is whole; leave both instances alone until then.",
		"正在把 {instance} 拷贝到 {clone}，每卡时 {price}。拷贝完成后才会启动任务，在此之前请不要操作这两个实例。")
	CopyFailed   = text("copy_failed", "the copy of its data disk failed", "数据盘拷贝失败")
	CopyUnproven = text("copy_unproven", "the market never showed its copy as complete", "平台始终没有显示拷贝完成")
	Cloned       = text("cloned",
		"{instance} is cloned to {clone}. From now on use --instance {clone}: new work is only there. It costs {price} per GPU-hour while on, and the original {before}. {disk} The original is unchanged; release it on the market's website once you no longer need it.",
		"{instance} 已克隆为 {clone}。今后请使用 --instance {clone}，新的成果只在它上面。它开机时每卡时 {price}，原实例为 {before}。{disk}原实例未作改动，不再需要时请到平台网站上释放。")
	EachDiskCosts = text("each_disk_costs", "The disk of each costs about {cost} a day, also while off.", "两者的磁盘每天各约 {cost}，关机也计费。")
	EachDiskBills = text("each_disk_bills", "Each has {size} of extra disk, which bills also while off.", "两者各有 {size} 扩容磁盘，关机也计费。")
	TakingOver    = text("taking_over", "Instance {instance} is still on from run {run}; taking it over", "实例 {instance} 自运行 {run} 起一直开机，现由本次运行接管")
	StaysWithRun  = text("stays_with_run",
		"Instance {instance} stays on, and bills, for run {run}. Stop it with: snipe stop {run}",
		"实例 {instance} 仍由运行 {run} 保持开机并计费。关机：snipe stop {run}")
	MachineHandedOver = text("machine_handed_over",
		"Run {run} is over, but its instance {instance} is still on: run {heir} has taken it over. Stop it with: snipe stop {heir}",
		"运行 {run} 已经结束，但它的实例 {instance} 仍在开机：已由运行 {heir} 接管。关机：snipe stop {heir}")
	LimitOfRun     = text("limit_of_run", "{reason} of run {run}", "运行 {run} 的{reason}")
	LimitInherited = text("limit_inherited",
		"Instance {instance} will be stopped at {time}, whatever runs there, because of {reason}",
		"实例 {instance} 将在 {time} 关机，无论上面在运行什么，原因：{reason}")
	Reusing         = text("reusing", "Starting instance {instance} again, which the last run of {name} used", "重新启动实例 {instance}，即 {name} 上次运行所用的实例")
	ReplacedDeleted = text("replaced_deleted",
		"Deleted instance {instance} of run {run}: this run has replaced it, and its results are safe elsewhere",
		"已删除运行 {run} 的实例 {instance}：它已被本次运行的实例取代，其结果已在别处保存")
	ReplacedKept = text("replaced_kept",
		"This run has replaced instance {instance} of run {run}, which is kept because it may have files that exist nowhere else. {disk} To delete it: snipe stop --release {run}",
		"本次运行已取代运行 {run} 的实例 {instance}；它上面可能有别处没有的文件，因此保留。{disk}删除它：snipe stop --release {run}")
	DiskCostsMonthly = text("disk_costs_monthly", "Its disk bills about {cost} a month.", "它的磁盘每月约计费 {cost}。")
	NoDiskPrice      = text("no_disk_price", "The market lists no price for its disk.", "平台没有列出它的磁盘价格。")
	NoDiskBills      = text("no_disk_bills", "Neither lists a disk that bills while off.", "两者都没有列出关机后仍计费的磁盘。")
	CloneUnused      = text("clone_unused",
		"The clone {clone} was not used and is off; {instance} is still the one to use. {disk} Delete the clone with `snipe stop --release --force {run}` once the run is over.",
		"克隆实例 {clone} 未被使用，现已关机；请继续使用 {instance}。{disk}本次运行结束后可用 `snipe stop --release --force {run}` 删除克隆实例。")
	CloneHasData = usage("clone_has_data",
		"{clone} is a clone of your instance and holds your data. To delete it all the same: `snipe stop --release --force {run}`.",
		"{clone} 是你的实例的克隆，存有你的数据。如仍要删除：`snipe stop --release --force {run}`。")
	FollowsClone = text("follows_clone",
		"Using {clone} in place of {instance}: an earlier run of this name carried on in that clone.",
		"改用 {clone} 代替 {instance}：此前的同名运行已转到这个克隆实例上。")
	HasClone = text("has_clone",
		"{instance} was cloned to {clone}, which may have newer work. To use that, give --instance {clone}.",
		"{instance} 曾被克隆为 {clone}，那里可能有更新的成果。如要使用它，请指定 --instance {clone}。")
	HalfCopied = usage("half_copied",
		"The market does not show the copy to {clone} as complete. Wait for it, or use the instance that it was cloned from.",
		"平台尚未显示 {clone} 拷贝完成。请等待拷贝结束，或使用克隆的源实例。")
)

// Rehearsing --setup.
var (
	RehearsalNeedsInstance = usage("rehearsal_needs_instance",
		"--rehearse needs --instance: only an instance that exists can start without a GPU. Rent one, stop it, and name it; or leave out --rehearse, and a failed setup keeps the card for --hold.",
		"--rehearse 需要 --instance：只有已有的实例才能无卡开机。请先租一台、关机后再指定它；或去掉 --rehearse，--setup 失败后显卡会按 --hold 保留。")
	Rehearsing = text("rehearsing",
		"Run {run}: trying --setup on {instance} without a GPU, at {price} an hour for at most {duration}. The setup runs again before the job, so it must be safe to run twice.",
		"运行 {run}：在 {instance} 上以无卡模式试运行 --setup，每小时 {price}，最长 {duration}。任务开始前它还会再运行一次，因此必须可以重复执行。")
	Rehearsed       = text("rehearsed", "--setup works on {instance}.", "--setup 在 {instance} 上运行成功。")
	RehearsalFailed = usage("rehearsal_failed",
		"--setup failed on {instance} with status {status}, so no card was taken; `snipe logs {run}` has its output. If it only lacked a GPU, skip that step while $SNIPE_REHEARSAL is set.",
		"--setup 在 {instance} 上失败，退出码 {status}，因此没有占用显卡；输出见 `snipe logs {run}`。如果只是因为没有显卡，请在设置了 $SNIPE_REHEARSAL 时跳过该步骤。")
	RehearsalUnfinished = failure("rehearsal_unfinished",
		"The rehearsal on {instance} did not come to an end, so the hunt has not begun. See `snipe status {run}`, then run the command again.",
		"{instance} 上的试运行没有结束，因此尚未开始抢卡。请查看 `snipe status {run}`，然后重新运行命令。")
	RehearsalProvesNothing = text("rehearsal_proves_nothing",
		"The rehearsal on {instance} could not show whether the setup works, so the hunt goes ahead: {reason}",
		"{instance} 上的试运行没有结论，继续抢卡：{reason}")
	RehearsalCutShort = text("rehearsal_cut_short", "it was cut short.", "它被提前终止了。")
	SetupNeedsGPU     = text("setup_needs_gpu",
		"--setup seems to have failed because there was no GPU, and its later steps were not tried. Skip that step while $SNIPE_REHEARSAL is set.",
		"--setup 似乎因为没有显卡而失败，之后的步骤未经试运行。请在设置了 $SNIPE_REHEARSAL 时跳过该步骤。")
	SetupNeedsMemory = text("setup_needs_memory",
		"--setup seems to have run out of memory, of which there is little without a GPU, and its later steps were not tried. Skip that step while $SNIPE_REHEARSAL is set.",
		"--setup 似乎耗尽了内存（无卡模式的内存很小），之后的步骤未经试运行。请在设置了 $SNIPE_REHEARSAL 时跳过该步骤。")
)
