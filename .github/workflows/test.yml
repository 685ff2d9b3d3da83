name: test

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version: 1.26.x
      - run: go test -timeout 20m ./...

  # The race detector, the linter and the interop tests. The script installs
  # Debian's packages, and Ubuntu's chromium is only a stub for a snap.
  all-checks:
    runs-on: ubuntu-latest
    container:
      image: node:20-bookworm
      options: --init # reaps the orphans that the process tests make
    timeout-minutes: 60
    env:
      GOFLAGS: -buildvcs=false # git distrusts a checkout that another user owns
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version: 1.26.x
      - uses: mamba-org/setup-micromamba@v3
        with:
          init-shell: none
      - run: .ci/run
