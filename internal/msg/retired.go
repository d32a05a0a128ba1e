package msg

// Only earlier releases say these. Their events are still in ledgers, and their agents on machines.
var (
	WasTerminated = text("was_terminated", "Instance {instance} told its job to end", "实例 {instance} 要求任务结束")
	HoldClaimed   = text("hold_claimed", "Instance {instance} is in use, so it stays on until you stop it", "实例 {instance} 已有人使用，将保持开机直到你关闭它")
)
