package msg

// The user's SSH configuration and editor.
var (
	NameIsUsersHost = usage("name_is_users_host",
		"Your ssh already knows a host \"{name}\", which a machine of that name would hide. Choose another name.",
		"你的 ssh 已经认识一台名为“{name}”的主机，同名的机器会把它遮住。请换一个名字。")
	IncludeByHand = failure("include_by_hand",
		"{file} cannot be changed: {detail}\nPut this line at its top yourself:\n{line}",
		"无法修改 {file}：{detail}\n请自行把这一行加到文件最前面：\n{line}")
	SSHConfigUnwritten = failure("ssh_config_unwritten", "The files for your ssh cannot be written: {detail}", "无法写入供 ssh 使用的文件：{detail}")
	SSHEntryStale      = failure("ssh_entry_stale",
		"Machine {name} is a lab server now. To renew its entry: snipe ssh-config --install",
		"机器 {name} 现在是一台实验室服务器。更新它的条目：snipe ssh-config --install")
	EditorNeedsInclude = usage("editor_needs_include",
		"The editor logs in with your ssh, which does not know snipe's machines yet. Run this once: snipe ssh-config --install",
		"编辑器通过你的 ssh 登录，而它还不认识 snipe 的机器。请先执行一次：snipe ssh-config --install")
	NoEditor = failure("no_editor",
		"No editor could be started ({detail}). Name its program with --editor, or connect it to the SSH host {name} and open {dir}.",
		"无法启动编辑器（{detail}）。请用 --editor 指定程序，或在编辑器中连接 SSH 主机 {name} 并打开 {dir}。")

	AskToInclude = text("ask_to_include",
		"The editor logs in with your ssh. Add one Include line to its configuration, with a backup?",
		"编辑器通过你的 ssh 登录。要在它的配置中加入一行 Include 吗（会先备份）？")
	IncludeAdded    = text("include_added", "{file} includes snipe's machines. Log in to one with: ssh NAME", "{file} 已引入 snipe 的机器。登录：ssh NAME")
	BackupAt        = text("backup_at", "What it had before is in {file}", "原来的内容已备份到 {file}")
	IncludeRemoved  = text("include_removed", "{file} no longer includes snipe's machines", "{file} 不再引入 snipe 的机器")
	NoInclude       = text("no_include", "{file} does not include snipe's machines", "{file} 没有引入 snipe 的机器")
	NotIncluded     = text("not_included", "Your ssh does not read these yet. To have it do so: snipe ssh-config --install", "你的 ssh 还没有读取这些条目。引入：snipe ssh-config --install")
	NoSSHEntry      = text("no_ssh_entry", "Machine {name} is left out of the SSH configuration: {detail}", "SSH 配置中略过了机器 {name}：{detail}")
	WindowsNotFound = text("windows_not_found",
		"Your folder on Windows was not found ({detail}), so an editor that runs there will not know the machines",
		"没有找到你在 Windows 上的用户目录（{detail}），因此在那边运行的编辑器不会认识这些机器")
)

// Forwarded ports.
var (
	UnknownApp = usage("unknown_app", "\"{value}\" cannot be opened. Say jupyter, tensorboard or a port's number.", "无法打开“{value}”。请写 jupyter、tensorboard 或端口号。")
	BadForward = usage("bad_forward",
		"-L {value} is not PORT or PORT:HOST:PORT, such as 8888:localhost:8888. The port is opened for this computer only.",
		"-L {value} 不是 PORT 或 PORT:HOST:PORT 的形式，如 8888:localhost:8888。端口只对本机开放。")
	PortUnusable = usage("port_unusable", "Port {port} of this computer cannot be used: {detail}", "无法使用本机的端口 {port}：{detail}")
	AppMissing   = usage("app_missing",
		"{app} is not installed where the machine's jobs run. Install it there with: pip install {package}\n{log}",
		"机器上运行任务的环境里没有安装 {app}。请在那里安装：pip install {package}\n{log}")
	AppFailed      = failure("app_failed", "{app} did not start. Its output, and that of --setup, ends with:\n{log}", "{app} 没有启动。它和 --setup 的最后输出是：\n{log}")
	AppUnprotected = failure("app_unprotected",
		"{app} let a request in without its token, so it was ended. Take what turns its login off out of its configuration on the machine.",
		"{app} 不带令牌也能访问，因此已被结束。请从它在机器上的配置中去掉关闭登录验证的设置。")

	Opening       = text("opening", "Opening {what} on {name}", "正在打开 {name} 上的 {what}")
	Forwarding    = text("forwarding", "That address works on this computer until you press Ctrl-C", "在按下 Ctrl-C 之前，本机可以使用这个地址")
	NoBrowser     = text("no_browser", "No browser could be started ({detail}). Open the address yourself", "无法启动浏览器（{detail}），请自行打开该地址")
	TunnelBroken  = text("tunnel_broken", "The connection to {name} has broken; connecting again", "与 {name} 的连接已断开，正在重连")
	TunnelBack    = text("tunnel_back", "Connected to {name} again", "已重新连上 {name}")
	PortRefused   = text("port_refused", "Nothing answers at {address} on {name}: {detail}", "{name} 上的 {address} 没有响应：{detail}")
	AppGoesOn     = text("app_goes_on", "{app} goes on running there. To end it: snipe open {name} {app} --stop", "{app} 仍在机器上运行。结束它：snipe open {name} {app} --stop")
	AppStopped    = text("app_stopped", "{app} on {name} has ended", "{name} 上的 {app} 已结束")
	AppNotRunning = text("app_not_running", "No {app} that snipe started is running on {name}", "{name} 上没有由 snipe 启动的 {app}")
)

// Copies.
var (
	CopyNeedsOneMachine = usage("copy_needs_one_machine",
		"Either the sources or the destination must be on one machine, written as NAME:PATH. For example: snipe cp weights.pt dev:",
		"源和目标必须有且只有一方在某台机器上，写成 NAME:PATH。例如：snipe cp weights.pt dev:")
	NotCopied = failure("not_copied", "{path} was not copied: {detail}", "未能复制 {path}：{detail}")

	Copied               = text("copied", "Copied {path} to {to}: {files} file(s), {size}", "已把 {path} 复制到 {to}：{files} 个文件，{size}")
	LinksNotCopied       = text("links_not_copied", "Left out, because they are links to nothing in the folder: {names}", "以下链接不指向目录内的内容，已略过：{names}")
	CredentialsNotCopied = text("credentials_not_copied",
		"Left out, because they hold keys or passwords: {names}. To copy such a file, name it by itself",
		"以下文件含有密钥或密码，已略过：{names}。要复制这类文件，请单独指定它")
	SecretsNotCopied = text("secrets_not_copied", "Left out, because they hold snipe's own tokens: {names}", "以下文件含有 snipe 自己的令牌，已略过：{names}")
)
