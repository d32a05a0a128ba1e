package msg

// What keeps a rented machine on.
var (
	UseJob     = text("use_job", "the job of run {run}", "运行 {run} 的任务")
	UseGPU     = text("use_gpu", "work on GPU {index}", "GPU {index} 上的计算")
	UseCPU     = text("use_cpu", "{program}, which is using the CPU", "正在使用 CPU 的 {program}")
	UseDisk    = text("use_disk", "{program}, which is reading or writing data", "正在读写数据的 {program}")
	UseNetwork = text("use_network", "network traffic", "网络传输")
	UseInput   = text("use_input", "input in a terminal", "终端里的输入")
	UseSession = text("use_session", "an open login, editor or notebook ({program})", "未关闭的登录、编辑器或 notebook（{program}）")
	UseUnknown = text("use_unknown", "a signal that cannot be read ({signal}), which counts as busy for a while", "无法读取的信号（{signal}），暂时视为忙碌")

	InUse      = text("in_use", "Instance {instance} is kept on by {use}.", "实例 {instance} 保持开机，原因：{use}。")
	InUseUntil = text("in_use_until",
		"Instance {instance} is kept on by {use}. If it is idle from now on, it stops at {until}.",
		"实例 {instance} 保持开机，原因：{use}。若从现在起一直空闲，将于 {until} 关机。")
	IdleUntil = text("idle_until",
		"Instance {instance} has been idle for {duration}, and stops at {until} unless it is used.",
		"实例 {instance} 已空闲 {duration}，若仍无人使用，将于 {until} 关机。")
	LeftInUse = text("left_in_use",
		"Instance {instance} was not stopped, because of {use}. It cannot stop itself, so it BILLS until you run `snipe stop {run}`.",
		"实例 {instance} 没有关机，原因：{use}。它无法自行关机，会一直计费，直到你执行 `snipe stop {run}`。")
)

// The guard's warnings and reminders.
var (
	IdleWarning = text("idle_warning",
		"Instance {instance} has been idle for {duration}, and stops in {left}. To keep it on, type in a terminal there or start some work.",
		"实例 {instance} 已空闲 {duration}，将在 {left} 后关机。若要保持开机，请在它的终端里输入内容或开始运行任务。")
	KeptIdle = text("kept_idle",
		"Instance {instance} has been idle for {duration}, and bills until you stop it: snipe stop {run}",
		"实例 {instance} 已空闲 {duration}，在你关机之前会一直计费：snipe stop {run}")
	StillInUse = text("still_in_use",
		"Instance {instance} has been on for {duration} without a job of snipe's, because of {use}. To stop it: snipe stop {run}",
		"实例 {instance} 在没有 snipe 任务的情况下已开机 {duration}，原因：{use}。关机：snipe stop {run}")
	JobIdle = text("job_idle",
		"The job on instance {instance} has used no GPU, CPU, disk or network for {duration}, and the machine bills. See `snipe logs {run}`, or end it with `snipe stop {run}`.",
		"实例 {instance} 上的任务已有 {duration} 没有使用 GPU、CPU、磁盘或网络，而机器仍在计费。请查看 `snipe logs {run}`，或用 `snipe stop {run}` 结束它。")
	OlderJobDisplaced = text("older_job_displaced",
		"Instance {instance} is also running {run}, which an older snipe started. That job goes on, but no longer stops the machine by itself. Run `snipe stop {run}` on the computer that started it once it has ended, or the machine BILLS on.",
		"实例 {instance} 上还有旧版 snipe 启动的任务 {run}。该任务会继续，但不再自行关机。请在它结束后，到启动它的电脑上执行 `snipe stop {run}`，否则机器会一直计费。")
	EarlierLimit = text("earlier_limit",
		"Instance {instance} stops in {left}, with this job if need be, because of an earlier run's limit: {reason}.",
		"实例 {instance} 将在 {left} 后关机（即使本任务尚未结束），原因是之前一次运行的限制：{reason}。")
	MachineClosing = failure("machine_closing",
		"Instance {instance} is being switched off after another job. Run this again in a minute.",
		"实例 {instance} 在另一个任务结束后正在关机。请一分钟后重新运行。")
)

// The deaths of the agent's own processes.
var (
	RunnerReplaced = text("runner_replaced",
		"snipe's process for this job on instance {instance} died or froze, and was replaced. The job was not disturbed.",
		"实例 {instance} 上负责本任务的 snipe 进程退出或卡死，已被替换。任务未受影响。")
	RunnerGivenUp = failure("runner_given_up",
		"snipe's process for the job on instance {instance} keeps dying, so nothing saves the job's checkpoints. The machine stays on for as long as it works. {detail}",
		"实例 {instance} 上负责任务的 snipe 进程反复退出，检查点已无人保存。只要机器仍在工作，它就会保持开机。{detail}")
	GuardGone = text("guard_gone",
		"Nothing on instance {instance} will stop it, because snipe's processes there were killed. It BILLS until you run `snipe stop {run}`.",
		"实例 {instance} 上的 snipe 进程已被终止，它不会自行关机，会一直计费，直到你执行 `snipe stop {run}`。")
)
