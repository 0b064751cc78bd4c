name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with:
          go-version: stable
          cache: false
      - run: rustup toolchain install 1.95 --profile minimal --component clippy,rustfmt && rustup default 1.95
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cargo/registry
            .tools
            target
          key: ${{ runner.os }}-${{ hashFiles('Cargo.lock', 'Makefile', 'tests/browser/package-lock.json') }}
      - run: make lint
      # Three tests create a network namespace.
      - run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: make test
      - run: make check-reports
