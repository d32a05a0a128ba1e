package msg

// What sets markets apart.
var (
	UnknownOption = usage("unknown_option",
		"{file}, line {line}: {provider} has no option {key}. It has: {known}",
		"{file} 第 {line} 行：{provider} 没有选项 {key}。可用的有：{known}")
)
