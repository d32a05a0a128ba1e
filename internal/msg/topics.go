package msg

// The help pages that belong to no command.
var (
	HelpFooter = text("help_footer",
		"`snipe run --help` lists every flag of a run, and `snipe SUBCOMMAND --help` describes a command.\n`snipe help TOPIC` has more: {topics}",
		"运行的全部参数见 `snipe run --help`，各命令的说明见 `snipe SUBCOMMAND --help`。\n更多内容见 `snipe help 主题`：{topics}")

	TopicSeeMachines  = text("topic_see_machines", "shows what is on, what it costs an hour, and when it will stop", "查看哪些机器开着、每小时多少钱、何时关机")
	TopicStopAll      = text("topic_stop_all", "ends every run and switches its machine off", "结束所有运行，并关闭它们的机器")
	TopicSeeInstances = text("topic_see_instances", "asks each market for all of your instances, also those that snipe did not start", "向各平台查询你的全部实例，包括不是 snipe 开的")
	TopicFetch        = text("topic_fetch", "downloads results that are still on a stopped machine's disk", "下载还留在已关机机器上的结果")
	TopicClean        = text("topic_clean", "deletes stopped machines whose disks still bill, if they hold nothing unique", "删除已关机但磁盘仍在计费、且没有独有内容的机器")
	TopicCost         = text("topic_cost", "estimates what has been spent; the market's own bill is what counts", "估算已花费的金额；以平台账单为准")
	TopicConfig       = text("topic_config", "the configuration file", "配置文件")
	TopicHome         = text("topic_home", "the folder for snipe's records of runs, logs and logins", "snipe 保存运行记录、日志和登录信息的目录")
	TopicLang         = text("topic_lang", "en or zh, in place of the locale", "en 或 zh，优先于系统语言")
	TopicListen       = text("topic_listen", "the port of the daemon's page, or off", "守护进程网页的端口；off 表示关闭")
	TopicAgent        = text("topic_agent", "a Linux build of snipe to send to machines", "要发送到机器上的 Linux 版 snipe")
	TopicNoColor      = text("topic_no_color", "if it is not empty, nothing is coloured", "非空时不使用颜色")
	TopicSuccess      = text("topic_success", "success; a run with a job exits with the job's own status", "成功；带任务的运行以任务自己的退出码退出")
	TopicUsage        = text("topic_usage", "bad usage or configuration, or a request that can never be met", "用法或配置有误，或请求永远无法满足")
	TopicGaveUp       = text("topic_gave_up", "snipe gave up, or a limit ended the run", "snipe 放弃了等待，或运行到达了限额")
	TopicFailed       = text("topic_failed", "snipe or the market failed", "snipe 或平台出错")
	TopicInterrupted  = text("topic_interrupted", "the run was interrupted or stopped", "运行被中断或停止")
)
