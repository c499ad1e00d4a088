version: "2"

run:
  allow-parallel-runners: true

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - dupl
    - durationcheck
    - errname
    - errorlint
    - funlen
    - gocognit
    - gocritic
    - intrange
    - lll
    - misspell
    - modernize
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    funlen:
      lines: 50
      statements: -1
    gocognit:
      min-complexity: 25
    lll:
      line-length: 140
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets:
      - std-error-handling
    rules:
      # A table of cases, or a scenario that shares one booted guest, reads best in one piece.
      - path: _test\.go
        linters: [funlen]
      # The harness takes a resource's name, even where every test so far uses the same one.
      - path: _test\.go
        linters: [unparam]
      # A struct tag cannot be wrapped.
      - source: '`(pulumi|json):"'
        linters: [lll]

formatters:
  enable:
    - gofumpt
    - goimports
  settings:
    goimports:
      local-prefixes:
        - github.com/libvirt-native/pulumi-libvirt-native
