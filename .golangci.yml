version: "2"

run:
  build-tags: [lab]
  allow-serial-runners: true

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - exhaustive
    - gocheckcompilerdirectives
    - intrange
    - makezero
    - misspell
    - nilerr
    - nolintlint
    - predeclared
    - revive
    - unconvert
    - usestdlibvars
  settings:
    depguard:
      rules:
        everywhere:
          deny:
            - pkg: k8s.io/kubernetes
              desc: it is not a library
        shipped:
          files: ["!$test", "!**/test/**"]
          deny:
            - pkg: k8s.io/client-go/kubernetes
              desc: the full clientset doubles the resident size; use a REST client for the API group
            - pkg: k8s.io/client-go/informers
              desc: the informer factory links every API group
    errcheck:
      exclude-functions:
        - os.RemoveAll
    exhaustive:
      default-signifies-exhaustive: true
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/evictd/evictd]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
