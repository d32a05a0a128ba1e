package msg

// A state folder that several hosts share.
var (
	LedgerHasNoLocks = failure("ledger_has_no_locks",
		"The file system of {dir} has no file locks, so the ledger cannot be kept safely there. Point SNIPE_HOME at a folder on another one, or ask for it to be mounted with locks (Lustre's option is `flock`).",
		"{dir} 所在的文件系统不支持文件锁，无法安全地保存账本。请用 SNIPE_HOME 指定其他文件系统上的目录，或请管理员启用文件锁（Lustre 的挂载选项是 `flock`）。")
	LedgerOnOtherHost = failure("ledger_on_other_host",
		"snipe is using {dir} on {host}, and that file system's locks are not known to hold between hosts. Run this command on {host}. If no snipe runs there any more, delete {file}",
		"{host} 上的 snipe 正在使用 {dir}，而该文件系统的锁不一定能跨主机生效。请在 {host} 上执行这条命令。如果那里已没有 snipe 在运行，请删除 {file}")
	LedgerInWALMode = failure("ledger_in_wal_mode",
		"Another snipe has the ledger in {dir} open in a mode that only its own host can share. It is an older release, or runs on the file server. Run this command there, or end that snipe once: its jobs keep running, and afterwards all hosts can share the ledger.",
		"另一个 snipe 正以只能在其本机共享的模式打开 {dir} 中的账本。它是旧版本，或运行在文件服务器上。请在那台主机上执行这条命令，或把它结束一次：它的任务会继续运行，此后所有主机都能共用账本。")
	RunOnOtherHost = usage("run_on_other_host",
		"Run {run} is for the cards of {host}, where it was started with --on local. Run this command on {host}.",
		"运行 {run} 是在 {host} 上用 --on local 启动的，使用那台主机的显卡。请在 {host} 上执行这条命令。")
	DaemonOnOtherHost = usage("daemon_on_other_host",
		"A daemon on {host} is already at work on {dir}, for all hosts that share that folder. To run it here, end that one first.",
		"{host} 上已有守护进程在使用 {dir}，它为共用该目录的所有主机服务。如需在本机运行，请先结束它。")
	PageOnOtherHost = text("page_on_other_host",
		"This address works only on {host}, or through a tunnel to it.",
		"这个地址只在 {host} 上有效，或需通过通往它的隧道访问。")
)
