package msg

// The kinds of a driver's error. The detail is the market's own words, or one of the reasons below.
var (
	MarketErrorNoCapacity     = text("market_error_no_capacity", "no capacity: {detail}", "没有空闲的卡：{detail}")
	MarketErrorThrottled      = text("market_error_throttled", "throttled: {detail}", "请求过于频繁：{detail}")
	MarketErrorCredentials    = text("market_error_bad_credentials", "bad credentials: {detail}", "令牌无效：{detail}")
	MarketErrorNoFunds        = text("market_error_no_funds", "no funds: {detail}", "余额不足：{detail}")
	MarketErrorNotFound       = text("market_error_not_found", "not found: {detail}", "未找到：{detail}")
	MarketErrorRefused        = text("market_error_refused", "refused: {detail}", "被拒绝：{detail}")
	MarketErrorUnavailable    = text("market_error_unavailable", "unavailable: {detail}", "暂时不可用：{detail}")
	MarketErrorQueued         = text("market_error_queued", "queued: {detail}", "已排队：{detail}")
	MarketErrorOutcomeUnknown = text("market_error_outcome_unknown", "outcome unknown: {detail}", "结果未知：{detail}")
)

// Why a driver itself refuses a request.
var (
	SubAccountNotBool = text("sub_account_not_bool",
		"the option sub_account must be true or false", "选项 sub_account 只能是 true 或 false")
	NoSuchModel = text("no_such_model",
		"the market has no model named \"{model}\"", "平台没有名为“{model}”的型号")
	NoSuchInstance = text("no_such_instance",
		"the account has no instance {instance}", "账号中没有实例 {instance}")
	DiskSizeUnknown = text("disk_size_unknown",
		"AutoDL does not say how large its data disk is", "AutoDL 没有给出它的数据盘大小")
	ImageUnknown = text("image_unknown",
		"AutoDL does not say which image, of type \"{type}\", it was made from", "AutoDL 没有给出它所用的镜像（类型“{type}”）")
	SeveralImages = text("several_images",
		"several of your images are named \"{name}\": give one of the ids {ids}", "你有多个镜像都叫“{name}”，请改用 ID：{ids}")
	NoPriceListed = text("no_price_listed",
		"the market lists no price for {what}", "平台没有列出 {what} 的价格")
	ImageCannotDrive = text("image_cannot_drive",
		"the CUDA of image {image} cannot drive {models}: choose another with --image", "镜像 {image} 的 CUDA 不支持 {models}，请用 --image 另选一个")
	ImageTooNew = text("image_too_new",
		"image {image} cannot drive {models}: choose an older image", "镜像 {image} 不支持 {models}，请选择更旧的镜像")
	NoImageForHost = text("no_image_for_host",
		"the offer has no image that runs on its host", "没有能在该主机上运行的镜像")
	BadCUDAOption = text("bad_cuda_option",
		"the option cuda is \"{value}\": write a version such as 12.4", "选项 cuda 是“{value}”，请写成 12.4 这样的版本号")
	ImageNotReady = text("image_not_ready",
		"image \"{name}\" is not ready: its status is \"{status}\"", "镜像“{name}”尚未就绪，状态为“{status}”")
	InstanceTooLarge = text("instance_too_large",
		"an instance has at most {gpus} cards and {disk} GB of disk", "一个实例最多 {gpus} 张卡、{disk} GB 磁盘")
	DefaultImageTooOld = text("default_image_too_old",
		"the CUDA 11.8 of the default image cannot drive {models}: give --image with CUDA 12.8 or newer", "默认镜像的 CUDA 11.8 不支持 {models}，请用 --image 指定 CUDA 12.8 或更新的镜像")
	PublicKeyMissing = text("public_key_missing",
		"the public key is missing: set COMPSHARE_PUBLIC_KEY, or public_key in the account's options", "缺少公钥：请设置 COMPSHARE_PUBLIC_KEY，或在账号的 options 中写 public_key")
	NoDefaultProject = text("no_default_project",
		"the account has no default project", "账号没有默认项目")
	NoZoneHasCards = text("no_zone_has_cards",
		"no zone that was asked for has instances of {gpus} × {models}", "所选可用区都没有 {gpus} × {models} 的实例")
	NoZoneFits = text("no_zone_fits",
		"no zone can give these GPUs that image and a disk of that size: choose another --image, or a smaller --disk", "没有哪个可用区能为这种卡提供该镜像和这么大的磁盘，请另选 --image 或减小 --disk")
	Prepaid = text("prepaid",
		"it is prepaid ({kind}), and has no price by the hour", "它是预付费实例（{kind}），没有按小时的价格")
	BadCloudOption = text("bad_cloud_option",
		"the option cloud is \"{value}\": write secure or community", "选项 cloud 是“{value}”，请写 secure 或 community")
	NoSizeFits = text("no_size_fits",
		"machines come in fixed sizes, and none has the cards and the disk that were asked for: {sizes}", "机器只有固定规格，没有一种符合所要的卡数和磁盘：{sizes}")
)
