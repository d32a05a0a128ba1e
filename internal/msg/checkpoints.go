package msg

// Saving and restoring.
var (
	NotSaved = text("not_saved",
		"{count} file(s) or folder(s) are incomplete or unreadable, and were not saved. The checkpoint keeps the last good version of each, if there is one: {files}",
		"有 {count} 项不完整或无法读取，没有保存。如有上一个完好版本，检查点会沿用它：{files}")
	CheckpointsFailing = text("checkpoints_failing",
		"The last {count} checkpoints could not be uploaded ({detail}). If {instance} is lost now, so is the work since. Check the store's key and its free space.",
		"最近 {count} 次检查点都未能上传（{detail}）。如果此时 {instance} 丢失，这之后的进度也会丢失。请检查存储的密钥和剩余空间。")
	NotPruned = text("not_pruned", "Older generations could not be removed: {detail}", "未能清理旧的检查点：{detail}")
	FellBack  = text("fell_back",
		"Generation {damaged} is damaged ({detail}), so generation {generation}, saved {time}, is used instead",
		"第 {damaged} 代检查点已损坏（{detail}），改用 {time} 保存的第 {generation} 代")
	TornSetAside       = text("torn_set_aside", "Incomplete, and moved to {dir}: {files}", "以下内容不完整，已移到 {dir}：{files}")
	ForeignCheckpoints = text("foreign_checkpoints",
		"This run did not write what is already in {path}, so snipe neither saves it nor resumes from it: {names}",
		"{path} 里已有的这些内容不是本次运行写入的，snipe 不会保存，也不会从中恢复：{names}")
	ForeignSetAside = text("foreign_set_aside",
		"Not written by this run, and moved to {dir} so that the job does not take them for its newest checkpoint: {names}",
		"以下内容不是本次运行写入的，已移到 {dir}，以免任务把它们当作最新的检查点：{names}")
	Receiving   = text("receiving", "Fetching {what}: {bytes} of {total} ({percent}%)", "正在下载 {what}：{bytes} / {total}（{percent}%）")
	Staged      = text("staged", "{path} is in store {store}: {size}, of which {sent} had to be sent", "{path} 已放入存储 {store}：共 {size}，本次上传 {sent}")
	DataFetched = text("data_fetched", "Fetched {path} from the store: {files} file(s), {size}", "已从存储下载 {path}：{files} 个文件，{size}")

	StagingFailed = failure("staging_failed",
		"{path} could not be put in store {store}: {detail}\nRun the command again: the upload goes on where it was.",
		"未能把 {path} 放入存储 {store}：{detail}\n请重新运行，上传会从中断处继续。")
	DataNotFetched = failure("data_not_fetched", "{path} could not be fetched from the store: {detail}", "未能从存储下载 {path}：{detail}")
)

// The checkpoint commands.
var (
	StoreFailed = failure("store_failed",
		"Store {store} failed: {detail}\nCheck its address and key, and try again. An upload goes on where it was.",
		"存储 {store} 出错：{detail}\n请检查地址和密钥后重试。上传会从中断处继续。")
	CannotSave    = usage("cannot_save", "{path} cannot be read ({detail}). Correct the path or its permissions.", "无法读取 {path}（{detail}）。请检查路径和权限。")
	NothingToSave = failure("nothing_to_save",
		"There is no complete file to save in {path}. Wait until the trainer has finished writing, or add --as-is to save the files as they are.",
		"{path} 里没有可保存的完整内容。请等训练程序写完，或加 --as-is 原样保存。")
	NoFilesToSave = failure("no_files_to_save", "There are no files in {path}. Check the path.", "{path} 里没有文件。请检查路径。")
	StoreInside   = usage("store_inside",
		"The store {store} lies inside {path}, and would be saved into itself. Choose a folder outside it.",
		"存储 {store} 位于 {path} 之内，会被保存到它自己里面。请另选一个目录。")
	NoCheckpointOfRun = usage("no_checkpoint_of_run",
		"{name} has no checkpoint of run {run}. `snipe checkpoint list` shows the runs.",
		"{name} 没有运行 {run} 的检查点。`snipe checkpoint list` 可列出各次运行。")
	NothingNew       = text("nothing_new", "No complete file has changed since generation {generation}", "自第 {generation} 代以来没有新的完整内容")
	NoSuchGeneration = usage("no_such_generation",
		"{name} has no generation {generation}. `snipe checkpoint list` shows those that it has.",
		"{name} 没有第 {generation} 代。`snipe checkpoint list` 可列出现有的各代。")
	GenerationsHeader  = text("generations_header", "NAME|GENERATION|RUN|SAVED|FILES|SIZE|STATE", "名称|代|运行|保存时间|文件数|大小|状态")
	NoGenerations      = text("no_generations", "Store {store} has no such checkpoints.", "存储 {store} 里没有这样的检查点。")
	GenerationStored   = text("generation_stored", "stored", "已保存")
	GenerationWhole    = text("generation_whole", "whole", "完好")
	GenerationFinal    = text("generation_final", "{state}, job finished", "{state}，任务已完成")
	GenerationDamaged  = text("generation_damaged", "DAMAGED: {detail}", "已损坏：{detail}")
	GenerationsDamaged = failure("generations_damaged",
		"{count} generation(s) would not restore. If you still have the files, `snipe checkpoint save --resend` sends their pieces again.",
		"有 {count} 代无法恢复。如果原文件还在，可用 `snipe checkpoint save --resend` 重新上传。")
	Pruned      = text("pruned", "Removed {generations} generation(s) and {pieces} piece(s), {size}", "已删除 {generations} 代、{pieces} 个数据块，共 {size}")
	WouldPrune  = text("would_prune", "Would remove {generations} generation(s) and {pieces} piece(s), {size}", "将删除 {generations} 代、{pieces} 个数据块，共 {size}")
	PruneUnsafe = failure("prune_unsafe",
		"Nothing was removed: generation {generation} is to stay, but cannot be read ({detail}), so snipe cannot tell which pieces it needs. Try later, or add --damaged to give it up.",
		"未删除任何内容：第 {generation} 代需要保留，但无法读取（{detail}），因此无法判断它需要哪些数据块。请稍后再试，或加 --damaged 放弃这一代。")
	PruneDeferred = text("prune_deferred",
		"Nothing was removed: {name} is being saved or pruned, or a save broke off within the hour. Try later, or add --unfinished if you know that none is under way.",
		"未删除任何内容：{name} 正在保存或清理，或一小时内有保存中断过。请稍后再试；确认没有保存在进行时可加 --unfinished。")
)
