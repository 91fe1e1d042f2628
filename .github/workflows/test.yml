name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    name: ${{ matrix.image || matrix.command }}
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        include:
          # With an image, adapter/estest starts Elasticsearch by testcontainers, or fails.
          - {image: "elasticsearch:7.17.28", command: make test}
          - {image: "elasticsearch:8.19.7", command: make test}
          - {image: "elasticsearch:9.2.1", command: make test}
          - {command: .ci/run}
          - {command: make test-servers}
          - {command: make test-servers SERVERS=elasticsearch-9}
          - {command: make test-dialect}
          - {command: make test-install}
    env:
      ESTHREAD_TEST_IMAGE: ${{ matrix.image }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
          fetch-depth: 0 # A test builds the first release.
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      # It installs the servers that run outside Docker, as those of several nodes always do.
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
          micromamba-binary-path: /home/runner/.local/bin/micromamba
      - name: Install what the tests need
        run: |
          sudo sysctl -w vm.max_map_count=262144
          sudo apt-get update -qq
          sudo apt-get install -y -qq --no-install-recommends gdal-bin libproj-dev pgbouncer pkg-config postgresql
      - run: ${{ matrix.command }}
