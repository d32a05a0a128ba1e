package msg

// What an update of the files on a machine has done.
var (
	DeletedThere = text("deleted_there", "Deleted on the machine too ({count}): {names}", "已在机器上同步删除（{count} 项）：{names}")
	EditedThere  = text("edited_there",
		"Changed on the machine, and left as they are there ({count}): {names}. To get this computer's version, delete the file there.",
		"以下文件在机器上被修改过，保持原样（{count} 项）：{names}。如需使用本机的版本，请删除机器上的该文件。")
)

// --install and --cache.
var (
	Installing      = text("installing", "Running --install", "正在执行 --install")
	AwaitingInstall = text("awaiting_install", "Waiting for another job's --install on this machine", "正在等待这台机器上另一个任务的 --install")
	InstallFailed   = text("install_failed", "--install failed, and will run again next time", "--install 失败，下次会重新执行")
	CacheRestored   = text("cache_restored",
		"Restored {path} from the store instead of running --install: {files} file(s), {size}", "已从存储恢复 {path}，无需执行 --install：{files} 个文件，{size}")
	CacheSaved = text("cache_saved",
		"Saved {path} to store {store} for later machines: {size}, of which {sent} had to be sent", "已把 {path} 存入存储 {store}，供以后的机器使用：共 {size}，本次上传 {sent}")
	CacheNotRestored = text("cache_not_restored",
		"{path} could not be restored from the store, so it is built: {detail}", "未能从存储恢复 {path}，改为重新安装：{detail}")
	CacheNotSaved = text("cache_not_saved",
		"{path} was not saved to the store, so the next machine builds it again: {detail}", "{path} 未能存入存储，下一台机器将重新安装：{detail}")
	CacheNotBuilt = failure("cache_not_built",
		"--install has not filled that folder. Give --cache the environment's folder, such as .venv",
		"它不是 --install 生成的目录。请把环境所在的目录交给 --cache，如 .venv")
	BadCachePath = usage("bad_cache_path",
		"--cache \"{path}\" would take in the job's whole folder, or the home folder. Name the folder that --install builds, such as .venv.",
		"--cache “{path}” 会包含整个任务目录或主目录。请指定 --install 生成的目录，如 .venv。")
)
