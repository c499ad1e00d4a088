version: "2"

run:
  allow-parallel-runners: true

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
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
    depguard:
      # Imports run down the layers in docs/architecture.md. Each rule keeps a layer from the packages that are not above it.
      rules:
        resources:
          files: ["**/provider/internal/**"]
          deny:
            - pkg: github.com/libvirt-native/pulumi-libvirt-native/provider/resources
        machine:
          files: ["**/provider/internal/**"]
          deny:
            - pkg: github.com/libvirt-native/pulumi-libvirt-native/provider/internal/machine
            - pkg: github.com/libvirt-native/pulumi-libvirt-native/provider/internal/discover
        lb-query:
          files: ["**/provider/internal/**", "!**/internal/{machine,discover}/**"]
          deny:
            - pkg: github.com/libvirt-native/pulumi-libvirt-native/provider/internal/lb
            - pkg: github.com/libvirt-native/pulumi-libvirt-native/provider/internal/query
        domain:
          files: ["**/provider/internal/**", "!**/internal/{machine,discover,lb,query}/**"]
          deny:
            - pkg: github.com/libvirt-native/pulumi-libvirt-native/provider/internal/domain
        guest:
          files: ["**/provider/internal/**", "!**/internal/{machine,discover,lb,query,domain}/**"]
          deny:
            - pkg: github.com/libvirt-native/pulumi-libvirt-native/provider/internal/guest
        storage:
          files: ["**/provider/internal/**", "!**/internal/{machine,discover,lb,query,domain,guest}/**"]
          deny:
            - pkg: github.com/libvirt-native/pulumi-libvirt-native/provider/internal/storage
        network-secret:
          files: ["**/provider/internal/**", "!**/internal/{machine,discover,lb,query,domain,guest,storage}/**"]
          deny:
            - pkg: github.com/libvirt-native/pulumi-libvirt-native/provider/internal/network
            - pkg: github.com/libvirt-native/pulumi-libvirt-native/provider/internal/secret
        usage:
          files: ["**/provider/internal/**", "!**/internal/{machine,discover,lb,query,domain,guest,storage,network,secret}/**"]
          deny:
            - pkg: github.com/libvirt-native/pulumi-libvirt-native/provider/internal/usage
        lifecycle:
          files: ["**/provider/internal/**", "!**/internal/{machine,discover,lb,query,domain,guest,storage,network,secret,usage}/**"]
          deny:
            - pkg: github.com/libvirt-native/pulumi-libvirt-native/provider/internal/lifecycle
        fleet:
          files: ["**/provider/internal/**", "!**/internal/{machine,discover,lb,query,domain,guest,storage,network,secret,usage,lifecycle}/**"]
          deny:
            - pkg: github.com/libvirt-native/pulumi-libvirt-native/provider/internal/fleet
        journal-note:
          files: ["**/provider/internal/**", "!**/internal/{machine,discover,lb,query,domain,guest,storage,network,secret,usage,lifecycle,fleet}/**"]
          deny:
            - pkg: github.com/libvirt-native/pulumi-libvirt-native/provider/internal/journal
            - pkg: github.com/libvirt-native/pulumi-libvirt-native/provider/internal/note
        host:
          files: ["**/provider/internal/**", "!**/internal/{machine,discover,lb,query,domain,guest,storage,network,secret,usage,lifecycle,fleet,journal,note}/**"]
          deny:
            - pkg: github.com/libvirt-native/pulumi-libvirt-native/provider/internal/host
        transport:
          files: ["**/provider/internal/**", "!**/internal/{machine,discover,lb,query,domain,guest,storage,network,secret,usage,lifecycle,fleet,journal,note,host}/**"]
          deny:
            - pkg: github.com/libvirt-native/pulumi-libvirt-native/provider/internal/transport
        go-libvirt:
          files: ["**/provider/**", "!**/internal/host/**"]
          deny:
            - pkg: github.com/digitalocean/go-libvirt
              desc: add a method to a handle in package host
        pure:
          files: ["**/internal/{spec,field,change,virtxml,extraxml,xmlpatch,balancer,redact,script}/**", "!$test"]
          deny:
            - pkg: github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer
            - pkg: github.com/libvirt-native/pulumi-libvirt-native/provider/internal/image
            - pkg: github.com/libvirt-native/pulumi-libvirt-native/provider/internal/waiter
            - pkg: github.com/pulumi
            - pkg: net/http
            - pkg: os/exec
        infer:
          files: ["**/internal/{infer,schema,field,waiter,concurrent}/**"]
          deny:
            - pkg: github.com/libvirt-native/pulumi-libvirt-native/provider/internal/spec
            - pkg: github.com/libvirt-native/pulumi-libvirt-native/provider/internal/change
            - pkg: github.com/libvirt-native/pulumi-libvirt-native/provider/internal/virtxml
            - pkg: libvirt.org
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
      # These types are served, and exported from package resources, under their full names.
      - path: provider/internal/(domain|network|secret)/
        text: "exported: .* stutters"
      # An alias is documented at the type that it stands for.
      - path: provider/resources/aliases\.go
        text: "exported: comment on"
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
