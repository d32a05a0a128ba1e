version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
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
