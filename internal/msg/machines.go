package msg

// Named machines.
var (
	BadMachineName = usage("bad_machine_name",
		"\"{name}\" cannot be a machine's name, because ssh has to take it too. Use up to 40 small letters, digits, - and _, such as dev.",
		"“{name}”不能用作机器名，因为 ssh 也要用这个名字。请用不超过 40 个小写字母、数字、- 和 _，如 dev。")
	UnknownMachine   = usage("unknown_machine", "There is no machine \"{name}\". {known}", "没有名为“{name}”的机器。{known}")
	KnownMachines    = text("known_machines", "These are known: {names}.", "已有的机器：{names}。")
	NoMachinesYet    = text("no_machines_yet", "To get one: snipe up NAME --type 4090", "获取一台：snipe up NAME --type 4090")
	NoNamedMachines  = text("no_named_machines", "There are no named machines. `snipe status` lists the runs.", "没有命名的机器。各次运行可用 `snipe status` 查看。")
	CommandNeedsDash = usage("command_needs_dash", "Put -- before the job's command: snipe run [flags] -- {word} …", "请在任务命令前加上 --：snipe run [参数] -- {word} …")
	NameIsMachine    = usage("name_is_machine",
		"{name} is a machine's name. To run on that machine, use --machine {name}. Otherwise choose another --name.",
		"{name} 是一台机器的名字。要在它上面运行，请用 --machine {name}；否则请换一个 --name。")
	ContradictsMachine = usage("contradicts_machine",
		"{flag} does not fit machine {name}, which has {gpus} × {gpu} on {account}. Drop the flag. To give the name another machine: snipe down {name}, and then snipe up {name} --new",
		"{flag} 与机器 {name}（{account} 上的 {gpus} × {gpu}）不符，请去掉该参数。要给这个名字换一台机器：先 snipe down {name}，再 snipe up {name} --new")
	StillUp   = usage("still_up", "Machine {name} is on. Stop it before you get a new one: snipe down {name}", "机器 {name} 正开着。换新机器前请先关机：snipe down {name}")
	ModeInUse = usage("mode_in_use",
		"To add or drop its GPU, machine {name} has to restart, and run {run} is at work there. Wait for it, or end it: snipe stop {run}",
		"切换有卡或无卡模式需要重启机器 {name}，但运行 {run} 还在上面。请等它结束，或停止它：snipe stop {run}")
	NothingToClone  = usage("nothing_to_clone", "{name} has no machine yet that --clone-after could copy.", "{name} 还没有可供 --clone-after 克隆的机器。")
	MachineIsOff    = failure("machine_is_off", "Machine {name} is off. To start it: snipe up {name}", "机器 {name} 已关机。开机：snipe up {name}")
	MachineVanished = failure("machine_vanished",
		"The market no longer lists instance {instance}, which was machine {name}. To rent another and prepare it the same way: snipe up {name} --new",
		"平台上已经没有实例 {instance}（即机器 {name}）。要另租一台并同样准备好：snipe up {name} --new")
	ServerGone = usage("server_gone",
		"Machine {name} is {host}, which account {account} no longer lists. To choose another server: snipe up {name} --new",
		"机器 {name} 是 {host}，但账号 {account} 里已经没有它。要另选一台：snipe up {name} --new")
	MachineUnreachable = failure("machine_unreachable",
		"Machine {name} cannot be reached: {detail}\nNothing was sent. It may be on and billing; to stop it: snipe down {name}",
		"连不上机器 {name}：{detail}\n没有发送任何内容。它可能仍在开机计费；关机：snipe down {name}")
	NoAnswerOverSSH = text("no_answer_over_ssh", "the market shows it as on, and it does not answer over SSH", "平台显示它已开机，但 SSH 没有响应")
	MachineUnfit    = failure("machine_unfit", "The cards of {instance} failed their check: {detail}", "{instance} 的显卡未通过校验：{detail}")
	UpUnfinished    = failure("up_unfinished",
		"An earlier `snipe up {name}` was cut short. To finish it: snipe resume {run}    To call it off: snipe down {name}",
		"之前的 `snipe up {name}` 中断了。继续：snipe resume {run}    取消：snipe down {name}")
	RunOnMachineAgain = failure("run_on_machine_again",
		"This run cannot go on by itself. Start its job again with --machine {name}.",
		"这次运行无法自行继续。请用 --machine {name} 重新运行它的任务。")
	PredecessorFailed = failure("predecessor_failed",
		"The job comes after run {run}, which is not known to have succeeded, so it was not started.",
		"任务排在运行 {run} 之后，但无法确认那次运行已成功，因此没有启动。")
	PredecessorElsewhere = usage("predecessor_elsewhere",
		"--after waits only for a run on the same machine, and run {run} is not on {name}.",
		"--after 只能等待同一台机器上的运行，而运行 {run} 不在 {name} 上。")

	AwaitingUp      = text("awaiting_up", "Waiting for `snipe up {name}` to finish", "等待 `snipe up {name}` 完成")
	StartingMachine = text("starting_machine", "Machine {name} is off; starting it", "机器 {name} 已关机，正在开机")
	UpWithoutGPU    = text("up_without_gpu", "Starting machine {name} without a GPU", "正在以无卡模式启动机器 {name}")
	RentsFirst      = text("rents_first",
		"A new machine can only be rented with its cards. It is restarted without them as soon as it is there.",
		"新机器只能带卡租用。租到后会立即以无卡模式重启。")
	HostFull = text("host_full",
		"The host of machine {name} has no free card. snipe goes on waiting. Or press Ctrl-C, and then:\n{clone}\n  rent a new one, prepared the same way:  snipe up {name} --new",
		"机器 {name} 所在的主机没有空闲卡，snipe 会继续等。也可以按 Ctrl-C，然后：\n{clone}\n  另租一台并同样准备好：snipe up {name} --new")
	OrClone         = text("or_clone", "  copy it to a host that has one:          snipe up {name} --clone-after 1m", "  克隆到有卡的主机：snipe up {name} --clone-after 1m")
	NoCloning       = text("no_cloning", "  (this market cannot copy a machine to another host)", "  （这个平台不能把机器克隆到别的主机）")
	MachinePrepared = text("machine_prepared", "The machine is ready", "机器已准备好")
	UpWhileUsed     = text("up_while_used",
		"Machine {name} is on at {cost} an hour, and stops itself once it has been idle for {hold}.\nRun: snipe -m {name} -- COMMAND    Log in: snipe ssh {name}    Stop: snipe down {name}",
		"机器 {name} 已开机，每小时 {cost}；空闲满 {hold} 后自动关机。\n运行：snipe -m {name} -- COMMAND    登录：snipe ssh {name}    关机：snipe down {name}")
	UpForGood = text("up_for_good",
		"Machine {name} is on at {cost} an hour, until you stop it.\nRun: snipe -m {name} -- COMMAND    Log in: snipe ssh {name}    Stop: snipe down {name}",
		"机器 {name} 已开机，每小时 {cost}，直到你关闭它。\n运行：snipe -m {name} -- COMMAND    登录：snipe ssh {name}    关机：snipe down {name}")
	OnMachine      = text("on_machine", "Run {run} on machine {name}", "运行 {run}，在机器 {name} 上")
	TakingOverHeld = text("taking_over_held",
		"Run {run} of this project is holding instance {instance}; using that instead of renting another",
		"本项目的运行 {run} 正留着实例 {instance}，直接使用它，不再另租")
	WouldUseWarm        = text("would_use_warm", "Would use instance {instance}, which run {run} has on", "将使用运行 {run} 开着的实例 {instance}")
	WaitingForRun       = text("waiting_for_run", "{place}: waiting for run {run} to succeed", "{place}：等待运行 {run} 成功")
	DetachedFromMachine = text("detached_from_machine",
		"Machine {name} goes on with the job.\nWatch: snipe logs -f {run}    Reattach: snipe resume {run}    Stop: snipe stop {run}",
		"任务在机器 {name} 上继续。\n查看：snipe logs -f {run}    接续：snipe resume {run}    停止：snipe stop {run}")
	AlreadyDown       = text("already_down", "Nothing of snipe's is running on machine {name}", "机器 {name} 上没有 snipe 的运行")
	SwitchedOffByName = text("switched_off_by_name", "Machine {name} had been started outside snipe, and is off now", "机器 {name} 是在 snipe 之外开机的，现已关机")
	NotOursToDelete   = text("not_ours_to_delete", "{instance} is not snipe's to delete. Only the name {name} is forgotten", "{instance} 不是 snipe 创建的，不会删除；只是不再记住名字 {name}")
)

// `snipe machines`, `snipe clean` and the demo of a day.
var (
	MachinesHeader = text("machines_header",
		"NAME|STATE|GPU|INSTANCE|RUN|COST|AN HOUR|KEPT ON BY|STOPS IF IDLE|DISK WIPED",
		"名称|状态|显卡|实例|运行|已花费|每小时|因何开着|空闲则关机|磁盘清空")
	NoMachines        = text("no_machines", "snipe holds no machine, and has left none.", "snipe 没有持有或留下任何机器。")
	StateOn           = text("state_on", "on", "开机")
	StateOnUnattended = text("state_on_unattended", "on, and no run will stop it", "开机，且没有运行负责关机")
	StateServer       = text("state_server", "lab server", "实验室服务器")
	StateNoMachine    = text("state_no_machine", "no machine", "没有机器")

	ClutterHeader  = text("clutter_header", "MACHINE|WHAT|RUN|VERDICT", "机器|内容|运行|结论")
	NothingToClean = text("nothing_to_clean", "No stopped machine or old job folder is left.", "没有留下已关机的机器或旧任务文件夹。")
	WholeMachine   = text("whole_machine", "the stopped machine", "已关机的机器")
	FolderOfSize   = text("folder_of_size", "{folder} ({size})", "{folder}（{size}）")
	CanGo          = text("can_go", "can go: it holds nothing unique", "可删除：没有独有内容")
	KeptForItsName = text("kept_for_its_name", "stays: it is machine {name}. To delete it: snipe down {name} --release", "保留：它是机器 {name}。删除：snipe down {name} --release")
	KeptUnlisted   = text("kept_unlisted", "stays: the market has not shown it", "保留：平台没有列出它")
	KeptOnlyCopy   = text("kept_only_copy", "stays: it may have the only copy of {path}. To get that: snipe fetch {run} {path}", "保留：{path} 可能只有这一份。取回：snipe fetch {run} {path}")
	KeptUndeclared = text("kept_undeclared",
		"stays: it may have files that no run declared. To delete it: snipe stop --release {run}",
		"保留：上面可能有任何运行都没声明过的文件。删除：snipe stop --release {run}")
	KeptUniqueFiles  = text("kept_unique_files", "stays: {count} file(s) may exist only there, such as {names}", "保留：有 {count} 个文件可能只有这一份，如 {names}")
	KeptInUse        = text("kept_in_use", "stays: a job is using it", "保留：有任务正在使用")
	KeptUnreadable   = text("kept_unreadable", "stays: it cannot be read ({detail})", "保留：无法读取（{detail}）")
	FoldersUnchecked = text("folders_unchecked", "The job folders on {instance} were not checked: {detail}", "没有检查 {instance} 上的任务文件夹：{detail}")
	FolderNotRemoved = failure("folder_not_removed", "{folder} was not removed. Run `snipe clean` again to see why.", "没有删除 {folder}。再运行一次 `snipe clean` 可查看原因。")
	TouchedSince     = failure("touched_since", "Instance {instance} has been started or deleted meanwhile, and was left alone.", "实例 {instance} 在此期间被启动或删除过，因此没有动它。")
	AskClean         = text("ask_clean", "Delete the {count} that can go?", "删除这 {count} 项可删除的内容吗？")
	CleanNeedsYes    = text("clean_needs_yes", "Nothing was deleted, because nobody is there to ask. To delete what can go: snipe clean --yes", "无法询问，因此没有删除任何内容。删除可删除的内容：snipe clean --yes")
	Cleaned          = text("cleaned", "Deleted {count} of {total}", "已删除 {count} 项，共 {total} 项")

	DemoTypes = text("demo_types", "You type: snipe {words}", "你输入：snipe {words}")
	DemoEdits = text("demo_edits", "You fix the typo in train.sh", "你改正了 train.sh 里的笔误")
)
