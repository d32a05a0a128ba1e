package msg

// Only earlier releases say these. Their events are still in ledgers, and their agents on machines.
var (
	WasTerminated = text("was_terminated", "Instance {instance} told its job to end", "实例 {instance} 要求任务结束")
)
