package msg

// The job's shell and its processes.
var (
	WaitingForBackground = text("waiting_for_background",
		"The command ended with status {status} and left work running. Waiting for {work}.",
		"命令已结束（状态 {status}），但后台仍有任务在运行。正在等待 {work}。")
	BackgroundFailed = text("background_failed",
		"{work}, which the command had put in the background, failed with status {status}. Its own log may say why.",
		"命令放到后台的 {work} 失败了，退出码 {status}。原因请查看它自己的日志。")
	ViewerEnded = text("viewer_ended",
		"The command is only waiting for {viewer}, and no work is left for that to show. Ending it.",
		"命令只是在等待 {viewer}，而它要显示的任务已不在运行，现将其结束。")
	BackgroundGivenUp = text("background_given_up",
		"Ended what the command had left running, because it made no progress for {duration}: {work}",
		"命令留在后台的进程已有 {duration} 没有任何进展，现已将其结束：{work}")
	OtherCardUsed = text("other_card_used",
		"The job was given GPU {given} on {host}, but points itself at GPU {others}, which someone else may be using. Remove its own CUDA_VISIBLE_DEVICES, or ask for those cards with --devices.",
		"任务在 {host} 上分到的是 GPU {given}，却指向了 GPU {others}，这些卡可能有别人在用。请去掉任务自己设置的 CUDA_VISIBLE_DEVICES，或用 --devices 指定要用的卡。")
	CondaNeedsBash = text("conda_needs_bash",
		"snipe: conda cannot activate an environment in this shell, so the script is stopped before it runs the wrong Python. Run the script with bash, or source conda.sh in it first.",
		"snipe：conda 无法在这个 shell 中激活环境，为避免用错 Python，脚本已被终止。请用 bash 运行该脚本，或先在脚本中 source conda.sh。")

	ProfileIncomplete = text("profile_incomplete",
		"The job may lack some of what the start-up files of {shell} set up: {reason}",
		"任务可能缺少 {shell} 启动文件中的部分设置：{reason}")
	ProfileExits = text("profile_exits", "they end the shell, or replace it with another program, before its first prompt", "启动文件在出现提示符之前就退出了 shell，或把它换成了别的程序")
	ProfileHangs = text("profile_hangs", "a command in them had not finished after {duration}", "其中有命令运行 {duration} 仍未结束")

	LoginRunsNoCommands = failure("login_runs_no_commands",
		"The login's start-up files do not let SSH commands run: they end the shell, hang, or start another program ({detail}). Put those lines after the test for an interactive shell, in bash `[[ $- == *i* ]] || return`.",
		"登录时的启动文件使 SSH 命令无法执行：它们退出了 shell、卡住了，或启动了别的程序（{detail}）。请把这些行放到交互式判断之后，bash 中是 `[[ $- == *i* ]] || return`。")
)
