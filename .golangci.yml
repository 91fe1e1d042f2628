version: "2"

run:
  relative-path-mode: gomod

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/esthread/esthread]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

linters:
  default: standard
  enable:
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - gocheckcompilerdirectives
    - gocritic
    - godox
    - intrange
    - lll
    - misspell
    - nilnesserr
    - noctx
    - nolintlint
    - reassign
    - revive
    - rowserrcheck
    - unconvert
    - usestdlibvars
    - usetesting
    - wastedassign
  exclusions:
    presets: [std-error-handling]
    rules:
      # The benchmark is a host, and imports the peers too.
      # Tests hold the deprecated settings to their promise.
      - {path: '_test\.go|internal/testkit/', linters: [staticcheck], text: "SA1019: .*(Retries|RetryDelay|IDs) is deprecated"}
      - {path: internal/bench/, linters: [depguard]}
      # The engine keeps to lines that fit a screen.
      - {path-except: internal/sync/, linters: [lll]}
      - {path: _test\.go, linters: [lll]}
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: blank-imports
        - name: context-keys-type
        - name: dot-imports
        - name: empty-block
        - name: error-naming
        - name: error-return
        - name: errorf
        - name: increment-decrement
        - name: indent-error-flow
        - name: package-comments
        - name: range
        - name: receiver-naming
        - name: superfluous-else
        - name: time-naming
        - name: unexported-return
        - name: unreachable-code
        - name: unused-parameter
        - name: var-declaration
        - name: var-naming
    # A package imports only the rows above its own, tests aside:
    #   1 mapping, adapter/eserr
    #   2 mapping/geo, adapter/thread, internal/... (internal packages may import all of this row)
    #   3 source, sink, mapping/geo/proj, mapping/records
    #   4 control, relations, verify, sink/commitlog, sink/buffer
    #   5 internal/sync/..., internal/engine
    #   6 adapter
    #   7 adapter/connect, sqlstore, sqlview, estest, threadtest, temporal
    #   8 examples/...
    # Each rule guards one row, from every file but those that it lists with "!". Within a rule no
    # denied prefix may begin another, because depguard tries only the nearest.
    depguard:
      rules:
        row-2:
          files:
            - "!$test"
            - "${base-path}/{mapping,adapter/eserr,adapter/esretry}/*.go"
          deny:
            - {pkg: "github.com/esthread/esthread/mapping/geo$", desc: the vocabulary stands alone}
            - {pkg: "github.com/esthread/esthread/adapter/thread$", desc: the vocabulary stands alone}
            - {pkg: "github.com/esthread/esthread/internal/", desc: the vocabulary stands alone}
            - {pkg: "github.com/elastic/", desc: the vocabulary stands alone}
        row-2-siblings:
          files:
            - "!$test"
            - "${base-path}/{mapping/geo,adapter/thread}/*.go"
          deny:
            - {pkg: "github.com/esthread/esthread/mapping/geo$", desc: row 2 is for the rows below it}
            - {pkg: "github.com/esthread/esthread/adapter/thread$", desc: row 2 is for the rows below it}
            - {pkg: "github.com/esthread/esthread/internal/", desc: row 2 is for the rows below it}
            - {pkg: "github.com/elastic/", desc: row 2 is for the rows below it}
        # internal/entries, which pages through source for control and relations, stands between rows 3 and 4.
        row-3:
          files:
            - "$all"
            - "!$test"
            - "!${base-path}/internal/entries/**"
            - "!${base-path}/{control,relations,verify,sink/commitlog,sink/buffer}/**"
            - "!${base-path}/internal/{engine,sync}/**"
            - "!${base-path}/adapter/*.go"
            - "!${base-path}/adapter/{connect,dump,sqlstore,sqlview,estest,threadtest,temporal}/**"
            - "!${base-path}/examples/**"
          deny:
            - {pkg: "github.com/esthread/esthread/source$", desc: row 3 is for the rows below it}
            - {pkg: "github.com/esthread/esthread/sink$", desc: row 3 is for the rows below it}
            - {pkg: "github.com/esthread/esthread/mapping/geo/proj", desc: row 3 is for the rows below it}
            - {pkg: "github.com/esthread/esthread/mapping/records", desc: row 3 is for the rows below it}
        entries:
          files:
            - "$all"
            - "!$test"
            - "!${base-path}/{control,relations}/**"
            - "!${base-path}/internal/{entries,engine,sync}/**"
          deny:
            - {pkg: "github.com/esthread/esthread/internal/entries", desc: "it serves control, relations and the engine"}
        row-4:
          files:
            - "$all"
            - "!$test"
            - "!${base-path}/sink/commitlog/*/**"
            - "!${base-path}/internal/entries/linkindex/**"
            - "!${base-path}/internal/testkit/testworld/**"
            - "!${base-path}/internal/{engine,sync}/**"
            - "!${base-path}/adapter/*.go"
            - "!${base-path}/adapter/{connect,dump,sqlstore,sqlview,estest,threadtest,temporal}/**"
            - "!${base-path}/examples/**"
          deny:
            - {pkg: "github.com/esthread/esthread/control", desc: row 4 is for the rows below it}
            - {pkg: "github.com/esthread/esthread/relations", desc: row 4 is for the rows below it}
            - {pkg: "github.com/esthread/esthread/verify", desc: row 4 is for the rows below it}
            - {pkg: "github.com/esthread/esthread/sink/commitlog", desc: row 4 is for the rows below it}
            - {pkg: "github.com/esthread/esthread/sink/buffer", desc: row 4 is for the rows below it}
        row-5:
          files:
            - "$all"
            - "!$test"
            - "!${base-path}/internal/{engine,sync}/**"
            - "!${base-path}/adapter/*.go"
            - "!${base-path}/adapter/{connect,dump,sqlstore,sqlview,estest,threadtest,temporal}/**"
          deny:
            - {pkg: "github.com/esthread/esthread/internal/engine", desc: row 5 is for the rows below it}
            - {pkg: "github.com/esthread/esthread/internal/sync", desc: row 5 is for the rows below it}
        row-6:
          files:
            - "$all"
            - "!$test"
            - "!${base-path}/internal/testkit/testworld/**"
            - "!${base-path}/adapter/{connect,dump,sqlstore,sqlview,estest,threadtest,temporal}/**"
            - "!${base-path}/examples/**"
          deny:
            - {pkg: "github.com/esthread/esthread/adapter$", desc: row 6 is for the rows below it}
        row-7:
          files:
            - "$all"
            - "!$test"
            - "!${base-path}/internal/{dialecttest,testkit}/**"
            - "!${base-path}/examples/**"
          deny:
            - {pkg: "github.com/esthread/esthread/adapter/connect$", desc: only a host wires this in}
            - {pkg: "github.com/esthread/esthread/adapter/dump$", desc: only a host wires this in}
            - {pkg: "github.com/esthread/esthread/adapter/sqlstore$", desc: only a host wires this in}
            - {pkg: "github.com/esthread/esthread/adapter/sqlview$", desc: only a host wires this in}
            - {pkg: "github.com/esthread/esthread/adapter/estest$", desc: only a host wires this in}
            - {pkg: "github.com/esthread/esthread/adapter/threadtest$", desc: only a host wires this in}
            - {pkg: "github.com/esthread/esthread/adapter/temporal$", desc: only a host wires this in}
        row-8:
          files:
            - "$all"
            - "!$test"
            - "!${base-path}/examples/**"
          deny:
            - {pkg: "github.com/esthread/esthread/examples", desc: nothing builds on an example}
        examples:
          files:
            - "!$test"
            - "${base-path}/examples/**"
          deny:
            - {pkg: "github.com/esthread/esthread/internal/", desc: an example uses only the exported API}
        test-helpers:
          files:
            - "$all"
            - "!$test"
            - "!${base-path}/internal/dialecttest/**"
            - "!${base-path}/internal/testkit/{servertest,testworld}/**"
          deny:
            - {pkg: "github.com/esthread/esthread/internal/dialecttest", desc: it is for tests}
            - {pkg: "github.com/esthread/esthread/internal/testkit/faultproxy", desc: it is for tests}
            - {pkg: "github.com/esthread/esthread/internal/pgtest", desc: it is for tests}
            - {pkg: "github.com/esthread/esthread/internal/testkit/servertest", desc: it is for tests}
            - {pkg: "github.com/esthread/esthread/internal/testkit/sharedtest", desc: it is for tests}
            - {pkg: "github.com/esthread/esthread/internal/testkit/sqlitetest", desc: it is for tests}
            - {pkg: "github.com/esthread/esthread/internal/testkit/testworld", desc: it is for tests}
            - {pkg: "github.com/esthread/esthread/internal/releasetest", desc: it is for tests}
        slow-to-compile:
          files:
            - "$all"
            - "!${base-path}/internal/hostclient/**"
          deny:
            - {pkg: "github.com/elastic/go-elasticsearch/v8$", desc: it takes minutes to compile}
            - {pkg: "github.com/elastic/go-elasticsearch/v9", desc: it takes minutes to compile}
            - {pkg: "github.com/elastic/go-elasticsearch/v8/esutil", desc: it takes minutes to compile}
            - {pkg: "github.com/elastic/go-elasticsearch/v8/typedapi", desc: it takes minutes to compile}
