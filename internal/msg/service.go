package msg

// The system's service.
var (
	ServiceFileUnusable = failure("service_file_unusable",
		"The service's variables in {file} cannot be used: {detail}. Run `snipe service install` again.",
		"无法使用 {file} 中保存的服务环境变量：{detail}。请重新运行 `snipe service install`。")
)
