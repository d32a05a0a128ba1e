version: "3"

tasks:
  default:
    desc: List the tasks
    cmds: [task --list]
    silent: true

  build:
    desc: Build bin/snipe, and beside it the agent for Linux
    cmds:
      - go build -trimpath -ldflags="-s -w" -o bin/ ./cmd/snipe
      - GOOS=linux GOARCH=amd64 go build -trimpath -ldflags="-s -w" -o bin/snipe-agent-linux-amd64 ./cmd/snipe-agent

  docs:
    desc: Rewrite the command reference from the code
    cmds: [go run ./tools/gendocs -reference docs/reference]

  dist:
    desc: Make the archives, the Debian packages and their checksums in dist/
    cmds: [.ci/dist]

  dist:check:
    desc: Install what is in dist/ and run a job with it, also under Wine; needs root, for sshd
    env: {SNIPE_TEST_DIST: "1"}
    cmds:
      - SNIPE_SYSROOT=$(.ci/sysroot) go test ./e2e -run '^TestDist' -count 1 -timeout 30m -v

  demo:
    desc: Run the demo
    cmds: ['go run ./cmd/snipe --demo --type "RTX 4090" --max-retries 30']

  test:
    desc: Run the tests; those that need a missing tool skip
    cmds: [go test ./...]

  race:
    desc: Run the most concurrent tests under the race detector, and the built program in a few of its own
    env: {SNIPE_CHAOS: "10"}
    cmds:
      - go test -race ./internal/{agent,agent/host,agent/helper,agent/guard,agent/runner,chat,state/ledger,base/transfer,front/ui,app/watch} ./provider/plugin
      - go test -race ./checkpoint ./internal/{engine/pool,app/daemon,app/monitor,agent/lab} -run 'Chaos$|NeverShare|IsShared|Two|Several|Beside|CtrlC|StopReaches|Overlap|Interrupted|IsRenewed|AnyOneOf|StoppingASweep'
      - SNIPE_TEST_RACE=1 go test ./e2e -run 'Terminal|LocalJob|Signals|KilledController|PendingJob|LabOver'

  race:all:
    desc: Run every test but those of the built program under the race detector, for ten minutes
    env: {SNIPE_CHAOS: "20"}
    cmds: ["go test -race -timeout 1h -skip 'TestRace|TestTheModel' $(go list ./... | grep -v /e2e)"]

  chaos:
    desc: Play the first HISTORIES histories of faults, 100,000 unless given, going on from where the last call stopped
    cmds: ['sh tools/chaos.sh {{.HISTORIES | default "100000"}}']

  chaos:replay:
    desc: Play the history of SEED, and show what happened in it if it fails
    env: {SNIPE_CHAOS: "{{.SEED}}-{{.SEED}}"}
    cmds: [go test ./internal/engine/pool -run '^TestChaos$' -count 1]

  lint:
    desc: Vet and lint
    cmds: [go vet ./..., golangci-lint run, go mod tidy -diff]

  cross:
    desc: Type-check for the other platforms; task dist builds for them
    cmds: [go run ./tools/crosscheck windows/amd64 darwin/arm64 linux/arm64]

  bench:
    desc: Measure the figures in docs/contributing/performance.md
    cmds:
      - go test ./e2e -run '^$' -bench 'Help|To|Memory|WarmRun' -benchtime 20x
      - go test ./e2e -run '^$' -bench 'Load|Fifty|DefaultRate' -benchtime 3x
      - go test ./e2e -run '^$' -bench 'UnchangedData|CachedConda' -benchtime 3x

  bench:sweep:
    desc: Measure sweeps, early stopping and the reading of metrics. SNIPE_TEST_PYTHON must have scikit-learn
    cmds:
      - go test ./e2e -run '^$' -bench 'Sweep|Thousand' -benchtime 1x
      - go test ./internal/engine/sweep -run '^$' -bench EarlyStop -benchtime 1x
      - go test ./internal/agent/metrics -run '^$' -bench Reading -benchtime 20x

  bench:daemon:
    desc: Measure the daemon and its page
    env: {SNIPE_BENCH: "1"}
    cmds:
      - go test ./e2e -run '^$' -bench ManyHunts -benchtime 1x
      - go test ./e2e -run '^$' -bench Chat -benchtime 5x
      - go test ./internal/app/daemon -run AMonth -v -count 1 -timeout 1h
      - go test ./internal/front/web -run '^$' -bench Page -benchtime 10x

  bench:race:
    desc: Race the hunt against rivals for 40,000 cards, on a virtual clock
    env: {SNIPE_BENCH: "1"}
    cmds: [go test ./internal/engine/hunt -v -count 1 -timeout 1h]

  bench:deadline:
    desc: Time the deadline policies on the real traces, which docs/contributing/performance.md says where to put
    cmds: ["go test ./internal/app/backtest -run '^$' -bench . -cpu 1"]

  bench:checkpoint:
    desc: Race s5cmd, rclone and restic against MinIO, which all must be on the PATH; then 10 GiB and 100,000 files
    env: {SNIPE_TEST_EVERYTHING: "1"}
    cmds:
      # The race is in memory, so that it measures the programs and not the disk.
      - TMPDIR=/dev/shm go test ./e2e -run '^$' -bench Checkpoint -benchtime 1x -v -timeout 1h
      - go test ./e2e -run '^$' -bench Scale -benchtime 1x -v -timeout 1h
