version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - forcetypeassert
    - gocritic
    - gocyclo
    - intrange
    - misspell
    - nilerr
    - nolintlint
    - revive
    - rowserrcheck
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    # Imports run one way: front, app, engine, then state, agent and chat, then model, then the public packages, then base and msg.
    # Tests may reach across, to set up what they test.
    depguard:
      rules:
        # A front end parses, calls app, and shows.
        front:
          files: ["**/internal/front/**", "!$test"]
          deny:
            - pkg: github.com/gpu-snipe/snipe/internal/engine
            - pkg: github.com/gpu-snipe/snipe/internal/state/ledger
        # No layer imports one above it.
        app:
          files: ["**/internal/app/**", "!$test"]
          deny:
            - pkg: github.com/gpu-snipe/snipe/internal/front
        engine:
          files: ["**/internal/engine/**", "!$test"]
          deny:
            - pkg: github.com/gpu-snipe/snipe/internal/front
            - pkg: github.com/gpu-snipe/snipe/internal/app
        state:
          files: ["**/internal/state/**", "!$test"]
          deny:
            - pkg: github.com/gpu-snipe/snipe/internal/front
            - pkg: github.com/gpu-snipe/snipe/internal/app
            - pkg: github.com/gpu-snipe/snipe/internal/engine
            - pkg: github.com/gpu-snipe/snipe/internal/agent
        agent-and-chat:
          files: ["**/internal/agent/**", "**/internal/chat/**", "!$test"]
          deny:
            - pkg: github.com/gpu-snipe/snipe/internal/front
            - pkg: github.com/gpu-snipe/snipe/internal/app
            - pkg: github.com/gpu-snipe/snipe/internal/engine
            - pkg: github.com/gpu-snipe/snipe/internal/state
        chat:
          files: ["**/internal/chat/**", "!$test"]
          deny:
            - pkg: github.com/gpu-snipe/snipe/internal/agent
        model:
          files: ["**/internal/model/**", "!$test"]
          deny:
            - pkg: github.com/gpu-snipe/snipe/internal/front
            - pkg: github.com/gpu-snipe/snipe/internal/app
            - pkg: github.com/gpu-snipe/snipe/internal/engine
            - pkg: github.com/gpu-snipe/snipe/internal/state
            - pkg: github.com/gpu-snipe/snipe/internal/agent
            - pkg: github.com/gpu-snipe/snipe/internal/chat
        # drivercheck belongs to provider, whose test suite uses it.
        public:
          files: ["${base-path}/provider/**", "${base-path}/bidding/**", "${base-path}/notifier/**", "${base-path}/checkpoint/**", "**/internal/drivercheck/**", "!$test"]
          deny:
            - pkg: github.com/gpu-snipe/snipe/internal/front
            - pkg: github.com/gpu-snipe/snipe/internal/app
            - pkg: github.com/gpu-snipe/snipe/internal/engine
            - pkg: github.com/gpu-snipe/snipe/internal/state
            - pkg: github.com/gpu-snipe/snipe/internal/agent
            - pkg: github.com/gpu-snipe/snipe/internal/chat
            - pkg: github.com/gpu-snipe/snipe/internal/model
            - pkg: github.com/gpu-snipe/snipe/internal/sandbox
        base:
          files: ["**/internal/base/**", "**/internal/msg/**", "!$test"]
          deny:
            - pkg: github.com/gpu-snipe/snipe/internal/front
            - pkg: github.com/gpu-snipe/snipe/internal/app
            - pkg: github.com/gpu-snipe/snipe/internal/engine
            - pkg: github.com/gpu-snipe/snipe/internal/state
            - pkg: github.com/gpu-snipe/snipe/internal/agent
            - pkg: github.com/gpu-snipe/snipe/internal/chat
            - pkg: github.com/gpu-snipe/snipe/internal/model
            - pkg: github.com/gpu-snipe/snipe/internal/sandbox
            - pkg: github.com/gpu-snipe/snipe/internal/drivercheck
            - pkg: github.com/gpu-snipe/snipe/provider
            - pkg: github.com/gpu-snipe/snipe/bidding
            - pkg: github.com/gpu-snipe/snipe/notifier
            - pkg: github.com/gpu-snipe/snipe/checkpoint
        # The code that holds a machine knows nothing of jobs.
        machines:
          files: ["**/internal/engine/lease/**", "**/internal/engine/market/**", "**/internal/engine/queue/**", "!$test"]
          deny:
            - pkg: github.com/gpu-snipe/snipe/internal/engine/attempt
            - pkg: github.com/gpu-snipe/snipe/internal/engine/pool
        # The code that runs a job cannot order, stop or delete anything.
        attempt:
          files: ["**/internal/engine/attempt/**", "!$test"]
          deny:
            - pkg: github.com/gpu-snipe/snipe/internal/engine/lease
            - pkg: github.com/gpu-snipe/snipe/internal/engine/market
            - pkg: github.com/gpu-snipe/snipe/internal/engine/queue
            - pkg: github.com/gpu-snipe/snipe/internal/engine/account
            - pkg: github.com/gpu-snipe/snipe/internal/engine/pool
            - pkg: github.com/gpu-snipe/snipe/provider
        # Flags are the command line's business.
        flags:
          files: ["$all", "!**/internal/front/**", "!${base-path}/tools/**"]
          deny:
            - pkg: github.com/spf13/cobra
            - pkg: github.com/spf13/pflag
        # Test scaffolding stays out of the product.
        testkit:
          files: ["$all", "!**/internal/testkit/**", "!$test"]
          deny:
            - pkg: github.com/gpu-snipe/snipe/internal/testkit
    errcheck:
      exclude-functions:
        # Output for people: a closed terminal must not stop a run.
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    gocyclo:
      min-complexity: 20
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    rules:
      # A deferred Close is of something read, or already flushed and checked; a deferred RemoveAll is of a temporary folder.
      - linters: [errcheck]
        source: '^\s*defer (.*\.Close\(\)|os\.RemoveAll\(\w+\))$'
      # Each event type has the same two methods, which Body documents.
      - linters: [revive]
        path: internal/model/event/
        text: 'exported method \w+\.(Type|Text) should have comment'

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/gpu-snipe/snipe]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
