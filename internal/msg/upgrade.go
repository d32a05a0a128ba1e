package msg

// Two releases of snipe that meet at one ledger.
var (
	LedgerUpgraded = text("ledger_upgraded",
		"The ledger has been upgraded for this version of snipe. A copy of the old one is in {file}.",
		"账本已升级，以适用于此版本的 snipe。旧账本的副本保存在 {file}。")
	OldDaemonRuns = failure("old_daemon_runs",
		"The daemon{process} is from before the upgrade, and the ledger cannot be upgraded while it runs. If it is the service, run `snipe service install`. Otherwise end it with Ctrl-C or `kill`, and run `snipe daemon` again. Its jobs keep running. Until then `snipe status`, `cost`, `logs`, `ssh` and `stop` work.",
		"守护进程{process} 是升级之前启动的，它运行期间无法升级账本。如果它是系统服务，请执行 `snipe service install`；否则请用 Ctrl-C 或 `kill` 结束它，再重新执行 `snipe daemon`。它的任务会继续运行。在此之前，`snipe status`、`cost`、`logs`、`ssh` 和 `stop` 仍然可用。")
	OldSnipeDrives = failure("old_snipe_drives",
		"Run {name} is driven by a snipe{process} from before the upgrade, and the ledger cannot be upgraded while that runs. Wait for it, or end the run with `snipe stop {run}`. Once its job has started you can also press Ctrl-C there, leave the job running, and run `snipe resume {run}`. Until then `snipe status`, `cost`, `logs`, `ssh` and `stop` work.",
		"运行 {name} 由升级之前启动的 snipe{process} 接管，它运行期间无法升级账本。请等它结束，或用 `snipe stop {run}` 结束该运行。任务启动之后，也可以在那里按 Ctrl-C 并让任务继续运行，再执行 `snipe resume {run}`。在此之前，`snipe status`、`cost`、`logs`、`ssh` 和 `stop` 仍然可用。")
	LedgerTooNew = failure("ledger_too_new",
		"The ledger has been upgraded by a newer snipe, and this one cannot read it. Use the newer one.",
		"账本已被更新版本的 snipe 升级，此版本无法读取。请使用更新的版本。")
	LedgerSuperseded = failure("ledger_superseded",
		"A newer snipe has upgraded the ledger, so this process CAN RECORD NOTHING MORE and will order nothing. It still stops a machine whose job ends while it runs. Go on with the newer snipe: `snipe status` shows what is open, and `snipe resume RUN` resumes it.",
		"账本已被更新版本的 snipe 升级，本进程无法再记录任何内容，也不会再下单。本进程运行期间若有任务结束，它仍会关闭那台机器。请改用更新的 snipe：`snipe status` 可查看未结束的运行，`snipe resume 运行` 可接管它。")
	DaemonSuperseded = failure("daemon_superseded",
		"A newer snipe has upgraded the ledger, so this daemon ends. Its jobs keep running. The service starts again by itself; otherwise run `snipe daemon` with the newer snipe.",
		"账本已被更新版本的 snipe 升级，守护进程将退出，它的任务会继续运行。系统服务会自动重启；否则请用更新的 snipe 执行 `snipe daemon`。")
)
