package msg

// Help is a command's help in Chinese. The English is where the command is defined.
type Help struct {
	Short string
	// Long has a line for each paragraph: it is wrapped when shown.
	Long string
	// Flags name their value in `backquotes`, and serve the command's subcommands too.
	// A flag that is described in the words of a run's flag needs no entry.
	Flags map[string]string
}

// ChineseHeadings has the headings and set phrases of help pages, under their English.
var ChineseHeadings = map[string]string{
	"Usage:": "用法：", "Examples:": "示例：", "Commands:": "命令：", "Flags:": "参数：", "Global flags:": "通用参数：",

	"Set up:": "初始设置：", "Machines:": "机器：", "Editors and ports:": "编辑器与端口：", "Runs:": "运行：", "Unattended:": "无人值守：", "Markets:": "租卡平台：", "Shared servers:": "共享服务器：", "Tools:": "工具：",

	"Common commands:": "常用命令：", "Common flags:": "常用参数：",
	"If you fear a bill:": "担心还在计费时：", "Environment variables:": "环境变量：", "Exit status:": "退出码：",

	"Sweeps and metrics:":         "扫参与指标：",
	"The sweep:":                  "扫参：",
	"Which cards:":                "要什么卡：",
	"My own instances:":           "自己的实例：",
	"On a named machine:":         "在命名的机器上：",
	"Price:":                      "价格：",
	"The hunt:":                   "抢卡：",
	"The job:":                    "任务：",
	"Checkpoints and results:":    "检查点与结果：",
	"Limits and deadlines:":       "限额与截止时间：",
	"While it runs, and after:":   "运行期间与结束之后：",
	"Waiting on a shared server:": "在共享服务器上等卡：",
	"On a cluster:":               "集群：",

	" (default %s)":                          "（默认 %s）",
	"`%s SUBCOMMAND --help` describes each.": "各命令的说明见 `%s SUBCOMMAND --help`。",
}

// ChineseHelp has every command's help, under its words.
var ChineseHelp = map[string]Help{
	"snipe": runHelp,

	"snipe init": {Short: "回答几个问题，生成带注释的配置文件", Flags: map[string]string{
		"force": "覆盖已有的配置文件",
	}},
	"snipe login": {Short: "检查并保存平台的令牌；NAME 是账号或平台", Flags: map[string]string{
		"keyring":  "保存到系统钥匙串；系统服务和 cron 任务可能读不到",
		"no-check": "不向平台验证，直接保存",
		"option":   "同时保存账号的选项 `KEY=VALUE`，如 sub_account=true",
	}},
	"snipe logout": {Short: "删除 login 保存的令牌"},
	"snipe doctor": {Short: "检查账号、群聊、存储和服务器是否可用",
		Long: "检查账号、通知渠道、存储、服务器、时钟和网络代理是否可用，不产生费用。\n" +
			"加上 --rent 则改为：征得你同意后，在该账号上租用最便宜的卡约一分钟，逐步试验一次完整的运行，然后删除机器，并写出一份可以附在问题反馈里的报告。",
		Flags: map[string]string{
			"send": "同时向每个渠道发送一条测试消息",
			"rent": "在这个`账号`上试验一次完整的运行，会产生少量费用",
			"type": "与 --rent 同用：只在这些`型号`中选择",
			"yes":  "与 --rent 同用：不再询问",
		}},
	"snipe config":       {Short: "管理配置文件"},
	"snipe config check": {Short: "找出配置文件和任务文件中的错误，不发送任何请求"},
	"snipe config schema": {Short: "输出配置文件的 JSON Schema，供编辑器使用", Flags: map[string]string{
		"job": "改为输出任务文件的 JSON Schema",
	}},

	"snipe up": {Short: "抢一台机器用一整天，或让它重新开机，并准备好",
		Long: "抢一台机器，给它起名，发送文件，然后保持开机。空闲满 --hold 后它会自动关机。\n" +
			"参数会被记住，其中描述任务的部分会传给每一次 `snipe --machine NAME`。\n" +
			"名字已存在时，会让原来那台机器重新开机。",
		Flags: map[string]string{
			"demo":   "在模拟平台上演示一整天的用法，不需要账号或显卡",
			"no-gpu": "以平台便宜的无卡模式开机，用来做准备",
			"new":    "为这个名字另租一台机器并同样准备好；原来的机器保持关机",
		}},
	"snipe down": {Short: "结束机器上的任务并关机", Flags: map[string]string{
		"all":     "关闭所有命名的机器",
		"release": "同时删除机器及其磁盘，并释放名字",
		"force":   "即使实例上还有没取回的结果，也删除它",
	}},

	"snipe machines": {Short: "列出 snipe 持有或留下的机器及其费用"},
	"snipe clean": {Short: "询问后删除没有独有内容的已关机机器和旧任务文件夹", Flags: map[string]string{
		"yes": "不询问，直接删除",
	}},

	"snipe run": {Short: "抢到显卡，把任务跑完；与直接运行 snipe 相同", Long: runHelp.Long},
	"snipe sweep": {Short: "用多组取值运行同一个任务，共用一份预算",
		Long: "对参数的每一种组合各运行一次 COMMAND，其中的 {NAME} 会换成对应的取值。\n" +
			"每台机器只准备一次，跑完分到的试验就关机。--budget 是所有机器的总预算；--max-time 针对每次试验。\n" +
			"再次执行同一条命令，只会运行未完成的和新增的试验。",
		Flags: map[string]string{
			"param":      "把 {NAME} 依次换成 `NAME=A,B,C` 中的每个取值，并与其他参数交叉组合；可重复",
			"param-file": "把这个 CSV `文件`的每一行作为一次试验，第一行是参数名",
			"samples":    "只随机抽取 `N` 次试验",
			"machines":   "最多同时使用 `N` 台机器，每台 --gpus 张卡（默认 1）",
			"trial-gpus": "每次试验使用机器上的 `N` 张卡（默认 1）",
			"metric":     "按这个`名称`的指标给试验排名",
			"maximize":   "指标越大越好（默认：按名称判断）",
			"minimize":   "指标越小越好",
			"early-stop": "提前结束指标落后的试验",
			"dry-run":    "列出各次试验，检查全部设置，并显示会拿到什么机器",
		}},
	"snipe results": {Short: "列出扫参的各次试验，最好的在前", Flags: map[string]string{
		"sort":      "按这一`列`排序：best、last、run、state、time、cost 或某个参数；前面加 - 表示倒序",
		"metric":    "改为显示这个`名称`的指标",
		"mean-over": "对这些`参数`求均值和标准差，如 seed",
		"csv":       "输出 CSV",
	}},
	"snipe plot": {Short: "画出任务的指标曲线，或扫参中最好的几次试验", Flags: map[string]string{
		"metric": "画这些`名称`的指标（默认：扫参所用的指标，或运行的前四个）",
		"to":     "把图片写入这个`文件`，须以 .png 或 .svg 结尾",
	}},
	"snipe status": {Short: "列出各次运行，或查看某次运行的经过", Flags: map[string]string{
		"last": "除未结束的运行外，再列出最近 `N` 次",
	}},
	"snipe logs": {Short: "显示任务的输出", Flags: map[string]string{
		"follow": "持续显示到任务结束，并以任务的状态码退出；按 Ctrl-C 不影响任务",
		"tail":   "从最后 `N` 行开始显示（默认：全部）",
	}},
	"snipe wait": {Short: "等待一次运行或扫参结束，并以它的状态码退出", Flags: map[string]string{
		"timeout": "等待超过这个`时长`就放弃，状态码为 124；运行不受影响",
	}},
	"snipe extend": {Short: "给进行中的运行追加时间或预算", Flags: map[string]string{
		"time":   "把 --max-time 和 --until 推迟这个`时长`；空闲的机器也会再保持开机这么久",
		"budget": "给 --budget 追加这个`金额`",
	}},
	"snipe retry": {Short: "重新运行失败或被停止的任务，从最后的检查点继续", Flags: map[string]string{"detach": "任务开始后就返回"}},
	"snipe ssh": {Short: "登录机器，并进入任务目录", Flags: map[string]string{
		"forward": "登录期间像 ssh 一样转发本机端口：`PORT[:HOST:PORT]`；可重复",
	}},
	"snipe code": {Short: "用 VS Code 或 Cursor 打开机器上的任务目录", Flags: map[string]string{
		"editor": "编辑器的`程序`（默认：code，没有则用 cursor）",
	}},
	"snipe open": {
		Short: "在浏览器中打开机器上的 Jupyter、TensorBoard 或某个端口",
		Long:  "需要时先启动服务，把它转发到只有本机能访问的端口，并打开浏览器。\n连接断开后会自动重连，直到按下 Ctrl-C。",
		Flags: map[string]string{
			"port":       "使用本机的这个`端口`（默认：常用端口，被占用则另选）",
			"logdir":     "TensorBoard 读取的`路径`，相对于任务目录",
			"no-browser": "只输出地址",
			"stop":       "结束 snipe 启动的服务",
		},
	},
	"snipe cp": {
		Short: "在本机和机器之间复制文件或目录",
		Long:  "像 cp -r 一样复制。机器上的路径写成 NAME:PATH，相对于任务目录。\n被替换的文件会移到旁边，不会丢失。",
	},
	"snipe ssh-config": {
		Short: "让 ssh、scp、rsync 和编辑器认识命名的机器",
		Long:  "在你的 SSH 配置中加入一行 Include，之后 `ssh NAME` 就能登录，重新开机或端口变化后也一样。\n不带参数时，输出被引入的条目。",
		Flags: map[string]string{
			"install":   "备份 ~/.ssh/config，然后加入 Include",
			"uninstall": "去掉 Include",
		},
	},
	"snipe ssh-proxy": {Short: "把 ssh 连到命名的机器；由 ssh 自己调用", Flags: map[string]string{
		"home": "状态`目录`",
	}},
	"snipe stop": {Short: "结束运行：保存最后的检查点、取回结果、关机", Flags: map[string]string{
		"all":     "结束所有未结束的运行和扫参，并关闭它们占用的机器",
		"release": "同时删除这次运行创建的实例及其磁盘",
		"force":   "即使实例上还有未取回的结果，也照样删除",
	}},
	"snipe resume": {Short: "从中断处接续未结束的运行", Flags: map[string]string{
		"detach": "任务开始后即返回",
		"again":  "在关机结束了这次运行之后，从最后的检查点重新运行任务",
	}},
	"snipe fetch": {
		Short: "取回还没有领取的结果",
		Long: "取回某次运行的 --output（没有则取 --checkpoint），或任务目录下的 PATH。\n" +
			"存储里有就从存储下载；否则把已关机的实例开机（平台允许时用无卡模式），取完再关机。",
		Flags: map[string]string{"to": "取回到这个`目录`（默认：这次运行原定的位置）"},
	},

	"snipe schedule": {Short: "定时抢卡，例如在便宜的时段"},
	"snipe schedule add": {
		Short: "现在检查任务，之后由守护进程定时运行",
		Long: "现在检查任务，之后由守护进程定时运行。参数与直接运行时相同，并按此刻的值保存。\n" +
			"加上 --until 时，每次都从最后的检查点继续，直到任务完成；不加则每次都运行一遍。",
		Flags: map[string]string{
			"cron":   "触发时间，写成 crontab `表达式`：分、时、日、月、星期",
			"window": "每次触发后抢卡的`时长`",
			"file":   "任务`文件`",
		},
	},
	"snipe schedule list":   {Short: "列出定时任务及接下来的触发时间"},
	"snipe schedule run":    {Short: "立即运行一次定时任务", Flags: map[string]string{"detach": "任务开始后就返回"}},
	"snipe schedule pause":  {Short: "暂停定时任务；已经开始的运行不受影响"},
	"snipe schedule resume": {Short: "恢复暂停的定时任务，从下一个时间点起生效"},
	"snipe schedule remove": {Short: "删除定时任务；已经开始的运行不受影响"},
	"snipe daemon": {
		Short: "执行定时任务、接管无人照看的运行、发出预警并提供网页",
		Long: "执行定时任务，接管没有其他 snipe 照看的运行，并在令牌、余额或磁盘快要到期或用完时提醒。\n" +
			"配置修改后会重新读取；有误则报告，并继续使用原配置。\n" +
			"Ctrl-C 或 SIGTERM 会暂停抢卡，任务则继续运行，留给下次启动的守护进程或 snipe resume。\n" +
			"它还提供只限本机访问的网页（运行、库存、实验室显卡、费用）和 /metrics。",
		Flags: map[string]string{
			"listen": "网页的`端口`或本机回环地址，off 表示关闭（默认：SNIPE_LISTEN，或 127.0.0.1:7647）",
			"demo":   "用模拟平台的数据展示网页，不需要账号或显卡",
		},
	},
	"snipe daemon url": {Short: "显示网页地址（含令牌）"},
	"snipe service":    {Short: "用 systemd、launchd 或 Windows 让守护进程常驻"},
	"snipe service install": {Short: "让系统运行守护进程，沿用当前 shell 的令牌和代理；再次执行即可更新", Flags: map[string]string{
		"env": "同时保存任务需要的这个环境`变量`",
	}},
	"snipe service status":    {Short: "查看服务是否已安装、守护进程是否在运行"},
	"snipe service uninstall": {Short: "停止并删除服务，以及为它保存的环境变量"},

	"snipe offers": {Short: "比较各平台的空闲显卡", Flags: map[string]string{
		"all":   "也显示没有空闲卡的主机",
		"pages": "每个平台读取的`页数`，每页一次请求；有空闲卡的主机排在前面",
	}},
	"snipe instances": {Short: "查看我的实例、所在主机的空闲卡和余额", Flags: map[string]string{
		"on":         "只看这些`账号`",
		"forget-key": "更换镜像后，忘掉这个`实例`的 SSH 主机密钥",
	}},
	"snipe watch": {Short: "记录库存和价格，有卡时通知，但不租用", Flags: map[string]string{
		"type":      "显卡`型号`，如 4090,3090（默认：平台列出的全部）",
		"gpus":      "只统计有 `N` 张空闲卡的主机（默认 1）",
		"on":        "要查看的`账号`（默认：已配置的所有平台）",
		"region":    "只看这些`地区`",
		"max-price": "只通知每卡每小时不高于这个`价格`的卡",
		"spot":      "在接受出价的平台上，记录能中标的最低出价",
		"notify":    "有卡时通知的渠道，写`名称或地址`；可重复（默认：不通知）",
		"timeout":   "经过这个`时长`后停止，如 90m 或 7d（默认：直到按 Ctrl-C）",
	}},
	"snipe history": {Short: "按小时画出记录的价格和库存，并给出等待时间和最佳抢卡时段", Flags: map[string]string{
		"type":     "显卡`型号`，如 4090,3090（默认：列出已有的记录）",
		"on":       "只看这些`账号`",
		"spot":     "看中标的最低出价，而不是固定价格",
		"timezone": "按这个`时区`划分小时，如 Asia/Shanghai（默认：本机时区）",
	}},
	"snipe bid": {Short: "显示价目给出的每卡每小时限价及其依据", Flags: map[string]string{
		"tariff":    "价目`文件`，或 autodl-4090、spot、learned 之一",
		"at":        "`时间`，RFC 3339 格式（默认：现在）",
		"min-bid":   "平台的最低`出价`，用于以它为基数的价目",
		"max-price": "每卡每小时不超过这个`价格`",
		"type":      "用于 learned：显卡`型号`",
		"on":        "用于 learned：`账号`",
		"spot":      "用于 learned：给出竞价的出价，而不是固定价格的上限",
		"work":      "用于 learned：任务需要的`时长`（默认：--max-time、到 --until 的时长，或 4h）",
		"max-time":  "用于 learned：任务最多可用的`时长`",
		"until":     "用于 learned：最晚在这个`时刻`结束",
		"timezone":  "用于 learned：时刻所在的`时区`（默认：本机时区）",
	}},
	"snipe cost": {Short: "估算显卡费用，并显示限额还剩多少", Flags: map[string]string{
		"by":  "汇总方式：`run|day|month|gpu|account|sweep`",
		"csv": "输出 CSV",
	}},
	"snipe backtest": {Short: "回放 CSV 数据或记录的历史，比较截止时间策略或价目", Flags: map[string]string{
		"work":            "任务在显卡上需要的`时长`",
		"deadline":        "从开始到截止的`时长`",
		"changeover":      "每台新机器在任务继续之前就已计费的`时长`",
		"stride":          "相邻两个窗口起点的`间隔`（默认：200 行；按可用区分列的数据和历史为 36 行；有 --tariff 时为 5h）",
		"spot-price":      "竞价实例的`价格`",
		"on-demand-price": "按需实例的`价格`",
		"tariff":          "不比较策略，而比较这些`价目`：文件，或 autodl-4090、spot、learned",
		"spot":            "与 --tariff 同用：数据中的价格是最低出价，由价目出价",
		"max-price":       "与 --tariff 同用：最多付这个`价格`",
		"type":            "不给文件时：回放这些`型号`的历史（默认：全部）",
		"on":              "不给文件时：回放这些`账号`的历史（默认：全部）",
		"timezone":        "文件中的时间未注明时区时，采用这个`时区`",
	}},

	"snipe gpus": {Short: "查看共享服务器上谁在用哪张卡，以及排队情况", Flags: map[string]string{
		"on":    "查看这些`账号`（默认：local）",
		"watch": "每两秒刷新一次",
	}},
	"snipe gpus pick": {
		Short: "等待本机的空闲显卡，并输出它们的编号",
		Long:  "等待本机的空闲显卡，并输出它们的编号。\n只要调用它的进程还在，其他 snipe 就不会占用这些卡。",
		Flags: map[string]string{"pid": "为这个`进程号`保留显卡（默认：调用者）"},
	},
	"snipe usage": {Short: "按用户和日期查看共享服务器上的卡时", Flags: map[string]string{
		"on":   "汇总这些`账号`（默认：local）",
		"days": "统计最近 `N` 天，含今天",
	}},

	"snipe checkpoint": {Short: "保存、恢复和管理存储中的检查点", Flags: map[string]string{
		"store": "存储的`名称或地址`（默认：配置中指定的）",
		"name":  "检查点的`名称`；对某次运行来说就是它的 --name，没有则是它的 ID",
	}},
	"snipe checkpoint list": {Short: "列出某个名称或所有名称下的各代检查点"},
	"snipe checkpoint save": {
		Short: "把 DIR 中完整的内容保存为新的一代",
		Long: "把 DIR 中完整的内容保存为新的一代。DIR 也可以是单个文件，或加了引号的通配符。\n" +
			"没写完整的文件或文件组沿用上一个完好的版本。只上传有变化的部分。",
		Flags: map[string]string{
			"as-is":  "只要文件不再变化就保存，不检查格式和文件组是否完整",
			"resend": "全部重新读取并上传，可修复损坏的数据块",
		},
	},
	"snipe checkpoint restore": {
		Short: "把最新的完整一代恢复到 DIR",
		Long:  "把最新的完整一代恢复到 DIR。所有哈希都校验通过后才会改动目录，会被替换的文件另存到单独的文件夹。",
		Flags: map[string]string{
			"generation": "只恢复第 `G` 代",
			"run":        "在同名的各次运行中，选这个 `ID` 的（默认：最近一次）",
		},
	},
	"snipe checkpoint verify": {Short: "下载每个数据块并校验哈希", Flags: map[string]string{
		"generation": "只校验第 `G` 代",
	}},
	"snipe checkpoint prune": {
		Short: "删除旧的各代，以及只有它们用到的数据块",
		Long: "删除旧的各代，以及只有它们用到的数据块。每次运行的最后一代会保留。\n" +
			"正在保存的，或中断不到一天的，其数据块也会保留。",
		Flags: map[string]string{
			"dry-run":    "只显示会删除什么",
			"unfinished": "同时删除中断的保存留下的数据块；此时不能有正在进行的保存",
			"damaged":    "同时删除清单缺失或已损坏的各代",
		},
	},
	"snipe notify": {Short: "管理通知渠道"},
	"snipe notify feishu": {Short: "扫码创建一个接收你命令的飞书机器人", Flags: map[string]string{
		"forget": "从本机删除机器人的凭据", "server": "飞书替身服务的`地址`",
	}},
	"snipe mcp": {Short: "通过标准输入输出，向编程助手提供 MCP 服务",
		Long: "通过标准输入输出，向编程助手提供 MCP 服务。默认只能读取。\n" +
			"加上 --allow-spend 后，助手还可以启动和操控运行与扫参，在这个项目里总共最多花这么多。",
		Flags: map[string]string{
			"perform":     "执行服务器交来的一项操作",
			"allow-spend": "允许助手在这个项目里总共花费这个`金额`；未结束的运行按全部预算计算",
			"project":     "助手可以发送和写入的`目录`（默认：当前目录）",
		}},
	"snipe notify test": {Short: "发送测试消息，默认发到已配置的所有渠道", Flags: map[string]string{
		"notify": "渠道的`名称或地址`，写法与运行时相同",
	}},
	"snipe provider":      {Short: "管理平台驱动和插件"},
	"snipe provider list": {Short: "列出内置驱动和 PATH 中的插件"},
	"snipe provider check": {Short: "测试插件或某个账号的驱动，不下单，也不做任何改动", Flags: map[string]string{
		"type": "要查找的显卡`型号`（默认：不限）",
	}},
	"snipe sandbox": {
		Short: "启动模拟平台，用来试用 snipe",
		Long: "在本机回环地址上提供模拟的平台、机器、存储桶和群聊，按 Ctrl-C 结束。\n" +
			"发到这里的任务以你的身份在本机运行，显卡是模拟的。\n" +
			"它有两个存储：“cloud”（存储桶）和“bucket”（一个目录）。",
		Flags: map[string]string{
			"port":       "平台在 127.0.0.1 上的`端口`（默认：任选）",
			"market":     "账号 sandbox 所在的`平台`",
			"vast":       "在配置中再加上账号 vast",
			"free-after": "前 `N` 次查询都没有卡",
		},
	},
	"snipe version": {Short: "显示版本"},
	"snipe help":    {Short: "显示某个命令的帮助"},
	"snipe completion": {
		Short: "输出 shell 的自动补全脚本",
		Long: "输出 shell 的自动补全脚本，可补全命令、参数、运行、显卡型号和配置中的名称。\n" +
			"请把下面对应的一行加到 shell 的启动文件中。bash 需要安装 bash-completion，zsh 需要先运行 compinit。",
	},
}
