package msg

// What an update of the files on a machine has done.
var (
	DeletedThere = text("deleted_there", "Deleted on the machine too ({count}): {names}", "已在机器上同步删除（{count} 项）：{names}")
	EditedThere  = text("edited_there",
		"Changed on the machine, and left as they are there ({count}): {names}. To get this computer's version, delete the file there.",
		"以下文件在机器上被修改过，保持原样（{count} 项）：{names}。如需使用本机的版本，请删除机器上的该文件。")
)
