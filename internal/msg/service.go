package msg

// The system's service.
var (
	ServiceFileUnusable = failure("service_file_unusable",
		"The service's variables in {file} cannot be used: {detail}. Run `snipe service install` again.",
		"无法使用 {file} 中保存的服务环境变量：{detail}。请重新运行 `snipe service install`。")
	ServiceNoSystemd = failure("service_no_systemd",
		"No systemd answers for this user ({detail}).\n"+
			"After su or sudo: log in as yourself, and leave out sudo. In WSL: set systemd=true under [boot] in /etc/wsl.conf.\n"+
			"In a container, or with no systemd: run `snipe daemon` in tmux, or from an @reboot line of your crontab.",
		"连不上当前用户的 systemd（{detail}）。\n"+
			"用了 su 或 sudo：请直接以本人身份登录，不要加 sudo。在 WSL 中：请在 /etc/wsl.conf 的 [boot] 下设置 systemd=true。\n"+
			"在容器里或没有 systemd：请在 tmux 中运行 `snipe daemon`，或写进 crontab 的 @reboot 行。")
	ServiceNeedsAdministrator = failure("service_needs_administrator",
		"Only an administrator can change Windows' services. Open a terminal with \"Run as administrator\", set your variables there, and try again.",
		"只有管理员才能更改 Windows 服务。请“以管理员身份运行”终端，在其中设置好环境变量后重试。")
	ServiceRefused = failure("service_refused",
		"The service could not be changed or read ({manager}): {detail}. See: {log}",
		"无法更改或读取服务（{manager}）：{detail}。请查看：{log}")
	ServiceFleeting = usage("service_fleeting",
		"{file} is in a temporary folder, where a service would not find it later. Install snipe with `go install ./cmd/snipe`, or move it, and run that copy.",
		"{file} 位于临时目录，服务以后会找不到它。请用 `go install ./cmd/snipe` 安装或把它移走，再用那一份运行。")
	ServiceBadVariable = usage("service_bad_variable",
		"Here --env takes a variable's name alone. Set its value in this shell.",
		"此处的 --env 只接受变量名，变量的值请在当前 shell 中设置。")
	ServiceDoesNotRun = failure("service_does_not_run",
		"The service is installed, but no daemon is running. See why: {log}\n`snipe service install` starts it again.",
		"服务已安装，但守护进程没有运行。查看原因：{log}\n运行 `snipe service install` 可重新启动它。")

	ServiceStopping = text("service_stopping", "Stopping the daemon, which may take a minute. Jobs go on.", "正在停止守护进程，可能需要一分钟。任务不受影响。")
	ServiceKept     = text("service_kept",
		"Kept for the service, in the private file {file}: {names}. When one changes, run `snipe service install` again.",
		"已为服务保存到私有文件 {file}：{names}。其中任何一个变动后，请重新运行 `snipe service install`。")
	ServiceUnset = text("service_unset",
		"Not set in this shell, so the service lacks: {names}. If it needs them, set them and install again.",
		"当前 shell 没有设置，因此服务拿不到：{names}。如果需要，请设置后重新安装。")
	ServiceAfterHand = text("service_after_hand",
		"A daemon that was started by hand is running. The service takes over once you end it.",
		"已有一个手动启动的守护进程在运行。结束它之后，服务会接手。")
	ServiceOtherAccount = text("service_other_account",
		"On Windows the service runs as LocalSystem, and so does any command in your configuration. It cannot use your SSH agent or mapped drives.",
		"在 Windows 上，服务以及配置中的命令都以 LocalSystem 身份运行，无法使用你的 SSH agent 和映射的网络驱动器。")
	ServiceRemoved = text("service_removed", "Removed the service, and the variables kept for it.", "已移除服务以及为它保存的环境变量。")

	ServiceRuns          = text("service_runs", "The daemon is running as a service ({manager}). Its log: {log}", "守护进程正作为服务运行（{manager}）。日志：{log}")
	ServiceByHand        = text("service_by_hand", "A daemon is running, but not as a service.", "守护进程正在运行，但不是由服务启动的。")
	ServiceAbsent        = text("service_absent", "No service is installed, and no daemon is running.", "没有安装服务，也没有守护进程在运行。")
	ServiceDoesNotLinger = text("service_does_not_linger",
		"It stops when you log out. To keep it running, you or an administrator must run: sudo loginctl enable-linger $USER",
		"你退出登录后它就会停止。要让它一直运行，需要你或管理员执行：sudo loginctl enable-linger $USER")
	ServiceNeedsLogin = text("service_needs_login", "It runs only while you are logged in. Locking the screen is fine.", "它只在你登录期间运行，锁屏没有影响。")
)
