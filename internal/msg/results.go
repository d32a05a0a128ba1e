package msg

// Sending files.
var (
	CredentialsLeftOut = text("credentials_left_out",
		"Not sent, because they hold keys or passwords ({count}): {names}. If the job needs one, add a line such as !{first} to .snipeignore, or pass its values with --env.",
		"以下文件含有密钥或密码，不会发送（{count} 项）：{names}。如果任务需要其中某个，请在 .snipeignore 中加一行，如 !{first}，或用 --env 传入它的值。")
	OwnSecretsLeftOut = text("own_secrets_left_out",
		"Never sent, because they hold snipe's own tokens or secrets ({count}): {names}",
		"以下内容含有 snipe 自己的令牌或密钥，永远不会发送（{count} 项）：{names}")
	HoldsOwnSecret = usage("holds_own_secret",
		"{path} holds the token of one of snipe's accounts, and whoever runs the GPU machine could spend your money with it. Take the token out.",
		"{path} 含有 snipe 某个账号的令牌，GPU 机器的管理者拿到它就能花你的钱。请把令牌移除。")
	TooLargeForDisk = usage("too_large_for_disk",
		"The files to send have {size}, and the disk of a machine on {account} has {disk}. Ask for a larger one with --disk {enough}G, or send less.",
		"要发送的文件共 {size}，而 {account} 上机器的磁盘只有 {disk}。请用 --disk {enough}G 申请更大的磁盘，或减少发送的内容。")
	TooLargeForInstance = usage("too_large_for_instance",
		"The files to send have {size}, and the disk of instance {instance} has {disk}. Enlarge it on the market's website, or send less.",
		"要发送的文件共 {size}，而实例 {instance} 的磁盘只有 {disk}。请到平台网站上扩容，或减少发送的内容。")
	TooLargeForShared = usage("too_large_for_site",
		"the files to send have {size}, and {dir} has only {free} free. Make room there, or choose another disk with --remote-dir",
		"要发送的文件共 {size}，而 {dir} 只剩 {free}。请清理空间，或用 --remote-dir 选择其他磁盘")
)

// Saving results and bringing them home.
var (
	SavingLast            = text("saving_last", "The job has ended; saving what it left to the store", "任务已结束，正在把它留下的内容保存到存储")
	LeftOutAgain          = text("left_out_again", "Two checkpoints in a row on {instance} lack the same files. {reason}", "{instance} 上连续两个检查点都缺少相同的文件。{reason}")
	LastCheckpointPartial = failure("last_checkpoint_partial",
		"The last checkpoint is incomplete. These are only on the disk of {instance}: {files}. To get them: snipe fetch {run} {path}",
		"最后的检查点不完整。以下内容只在 {instance} 的磁盘上：{files}。取回：snipe fetch {run} {path}")
	ResultsNotSaved = text("results_not_saved", "The store does not have all of {path}: {detail}", "存储中的 {path} 不完整：{detail}")
	ResultsRestored = text("results_restored", "Restored the job's earlier results to {dir}: {files} file(s), {size}", "已把任务之前的结果恢复到 {dir}：{files} 个文件，{size}")
	EditsKept       = text("edits_kept",
		"Left as they are, because you have changed them since they were sent ({count}): {names}. The machine's versions are in {dir}",
		"以下文件在发送之后被你修改过，保持原样（{count} 项）：{names}。机器上的版本放在 {dir}")
	LinksDangle = text("links_dangle",
		"These links point out of the folder, to nothing that the machine has, and were not downloaded ({count}): {names}",
		"以下链接指向文件夹之外，且目标在机器上并不存在，没有取回（{count} 项）：{names}")
	SomeNotFetched = failure("some_not_fetched", "{count} could not be sent: {names}", "有 {count} 项无法发送：{names}")
	NoNewFiles     = failure("no_new_files", "there are no files at that path that the job wrote", "该路径下没有任务写出的文件")
	StoreIsBehind  = text("store_is_behind",
		"The store has {path} only as it was at {time}, before the job's last save",
		"存储中的 {path} 只是 {time} 时的状态，早于任务的最后一次保存")
)

// Logs.
var (
	LogCut        = text("log_cut", "{size} of the job's output are left out here, to keep the log within its limit", "为使日志不超过上限，此处省略了任务的 {size} 输出")
	LogIncomplete = text("log_incomplete",
		"This log is incomplete: instance {instance} went off before its end was copied.",
		"日志不完整：实例 {instance} 在日志结尾被复制之前就已关机。")
	LogOnDisk = text("log_on_disk", "{reason} `snipe fetch {run}` reads the rest from its disk.", "{reason}`snipe fetch {run}` 可从它的磁盘读取其余部分。")
)
