# snipe's configuration, with every key. `snipe --help` shows where it is looked for.
# It is optional: `snipe login autodl` or AUTODL_TOKEN alone makes an account named autodl, and VAST_API_KEY one named vast.
#
# In secrets, addresses and options, ${NAME} is replaced from the environment when the entry is used.
# If you write secrets into the file instead, keep it private: chmod 600.
version: 1

accounts:
  autodl:
    provider: autodl
    token: "${AUTODL_TOKEN}" # the browser's localStorage.token; it lasts about 60 days. Not needed after `snipe login`
    rate: 10 # most requests in any 60 seconds, from all snipe processes together
    # base_url: https://www.autodl.com
    # ssh_key: ~/.ssh/id_ed25519          # tried before the instance's password; no passphrase
    # shutdown_command: /usr/bin/shutdown # how the agent ends the bill; replaces the provider's
    # image: PyTorch/2.5.1                # unless --image says otherwise
    # options: {sub_account: true}        # for a sub-account's token
    # keep_alive: [my-box]                # or true: the daemon boots them for a moment before AutoDL would wipe them
  # vast: {provider: vast, token: "${VAST_API_KEY}"} # takes the same keys
  # runpod: {provider: runpod, token: "${RUNPOD_API_KEY}", options: {cloud: secure}} # or community
  # lambda: {provider: lambda, token: "${LAMBDA_API_KEY}"} # its machines cannot stop themselves
  # mycloud: {provider: mycloud, token: "${MYCLOUD_TOKEN}", options: {project: vision}} # runs snipe-provider-mycloud: docs/contributing/adding-a-market.md
  # pro: # AutoDL's official API; AUTODL_PRO_TOKEN alone makes an account named autodl-pro
  #   provider: autodl-pro
  #   token: "${AUTODL_PRO_TOKEN}" # the developer token
  #   options: {cuda: "12.4", specs: ""} # the least CUDA that a host must support; more gpu_spec_uuid values, with commas
  # compshare: # or just the two variables
  #   provider: compshare
  #   token: "${COMPSHARE_PRIVATE_KEY}"
  #   options: {public_key: "${COMPSHARE_PUBLIC_KEY}", project: org-example} # project: for a sub-account

  # Servers and clusters are used only when --on names them. So is local, which always exists.
  lab:
    provider: host
    hosts: [gpu01, "me@gpu02:2222"] # as for ssh; aliases from ~/.ssh/config work
    # dir: /data/me                 # where jobs go; default: the home folder
    # password: "${LAB_PASSWORD}"   # or ssh_key; ssh-agent and ~/.ssh are tried anyway
    # monitor: false                # the daemon does not sample these servers
    # when_idle: sudo -n systemctl suspend # the daemon runs this on a server that has been idle for idle_for
    # idle_for: 1h
  hpc:
    provider: slurm # or jsub
    host: login1 # without it, this computer is the login node
    partition: gpu # or queue
    time: 4h
    cpus: 8
    directives: ["--mem=64G"]
    # profile: /opt/scheduler/conf/profile.unischeduler # puts the commands on the PATH
    # request_gpus: false # the site hands out no cards: the agent picks idle ones
    # poll: 10s

# What one unit of a currency is worth. Without it, prices in two currencies are not compared.
# exchange_rates: {USD: ¥7.10}

# Every channel is told, unless --notify names some.
notify:
  group:
    url: "${FEISHU_WEBHOOK}"
    kind: feishu # needed only if the URL does not tell: see docs/reference/chat.md
    secret: "${FEISHU_SECRET}" # if the robot demands a signature (Feishu, DingTalk)
    # keyword: 显卡 # if it demands a keyword other than "snipe"
  # phone:
  #   url: "${SERVERCHAN_KEY}"
  #   events: [acquired, finished, billing] # default: all
  #   per_day: 1000                         # default: the free plan's
  # bot: # takes commands while the daemon runs; `snipe notify feishu` makes one with no entry here
  #   url: "https://api.telegram.org/bot${TELEGRAM_TOKEN}"
  #   to: 123456789
  #   allow: [123456789] # whose commands it takes
  # mail: {url: "smtps://me@qq.com@smtp.qq.com", secret: "${QQ_MAIL_CODE}", to: me@example.org}
  # desktop: {command: [sh, -c, 'notify-send snipe "$SNIPE_TEXT"']}

stores:
  bucket:
    url: s3://my-bucket/snipe
    endpoint: https://oss-cn-hangzhou.aliyuncs.com # default: AWS
    region: cn-hangzhou # read from the endpoint for OSS, COS, OBS, B2 and AWS
    access_key: "${OSS_ACCESS_KEY}" # it travels to the rented machine: give it this prefix only
    secret_key: "${OSS_SECRET_KEY}"
    # session_token: "${OSS_SESSION_TOKEN}"
    # bandwidth: 40Mbit # or 5M, in bytes a second; --bandwidth overrides it
  # server:
  #   url: sftp://me@files.example.org/srv/snipe # /~/ starts at the login's own folder
  #   ssh_key: ~/.ssh/snipe_store                # or password; it too travels to the rented machine
  #   host_key: ssh-ed25519 AAAA…                # default: what ~/.ssh/known_hosts has
  nas:
    url: file:///root/autodl-fs/snipe # a folder on the GPU machine; this one is shared within a region, and is also built in as autodl-fs

# Across all runs: the most that a calendar month may cost, and the most rentals at once. See docs/reference/configuration.md.
# limits: {monthly: ¥300, machines: 3}

# Any key of a job file. Flags and job files override them.
defaults:
  every: 10m
  # max_price: 2.2
  # store: bucket

# What the chat and the page can start. Each is a job file, or its keys.
# jobs: {train: train.yaml}

# What the page, a coding assistant (mcp) or a chat channel may spend in a month, use and send. See docs/reference/chat.md.
# rights:
#   page: {spend: 100, accounts: [autodl], folders: [~/project]}

# Fired by `snipe daemon`. job is a job file, or its keys.
# schedules:
#   nightly: {cron: "0 1 * * *", timezone: Asia/Shanghai, window: 6h, until: "08:00", job: train.yaml}

# Keep this computer from sleeping while snipe hunts.
keep_awake: true
