package msg

// Logins to servers and clusters.
var (
	SSHHostUnknown = usage("ssh_host_unknown",
		"{host} is not in known_hosts. Log in once with `{command}` and check its key.",
		"known_hosts 中没有 {host}。请先用 `{command}` 登录一次并核对密钥。")
	SSHKeyMismatch = failure("ssh_key_mismatch",
		"{host} shows another key than {file} has, so nothing was sent to it. Find out why before you change that file.",
		"{host} 出示的密钥与 {file} 中的不同，因此没有向它发送任何内容。请先查明原因再修改该文件。")
	SSHLoginRefused = usage("ssh_login_refused",
		"{host} refused the login of {user} ({detail}). Add your key to ssh-agent (ssh-add), or check the account's ssh_key or password.",
		"{host} 拒绝了 {user} 的登录（{detail}）。请把密钥加入 ssh-agent（ssh-add），或检查账号的 ssh_key 或 password。")
	SSHNeedsPerson = usage("ssh_needs_person",
		"{host} asks \"{question}\", and nobody has answered. Answer it in a terminal, for example with `snipe doctor`. Other commands and the daemon then use that login until it has been unused for 10 minutes, except on Windows.",
		"{host} 询问“{question}”，但无人回答。请在终端中回答，例如执行 `snipe doctor`。此后其他命令和守护进程会沿用这次登录，直到它闲置 10 分钟（Windows 除外）。")
	SSHConfigUnusable = usage("ssh_config_unusable",
		"ssh cannot use its configuration for {host}: {detail}",
		"ssh 无法使用 {host} 的配置：{detail}")
	SSHMissing = usage("ssh_missing",
		"snipe logs in to servers and clusters with the program ssh, which is not on the PATH. Install OpenSSH's client: openssh-client on Linux, or the optional feature \"OpenSSH Client\" on Windows.",
		"snipe 通过 ssh 程序登录服务器和集群，但 PATH 中没有它。请安装 OpenSSH 客户端：Linux 上是 openssh-client，Windows 上是可选功能“OpenSSH 客户端”。")
	SSHSays = text("ssh_says", "ssh {host}: {text}", "ssh {host}：{text}")
)
