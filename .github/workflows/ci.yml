name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: true

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        # Not `kubernetes`: its cluster needs cgroup v1, which these runners lack.
        checks: [lint, test bench, package, slurm chart]
    env:
      # Ubuntu has Chromium only as a snap, and the runner has Chrome.
      CHROMIUM: google-chrome
    steps:
      - uses: actions/checkout@v4
        with:
          # Cargo cannot install from a shallow clone.
          fetch-depth: 0
          persist-credentials: false
      - run: rustup toolchain install 1.95 --profile minimal --component clippy,rustfmt && rustup default 1.95
      - name: Let the test's Slurm listen on loopback
        if: contains(matrix.checks, 'slurm')
        run: sudo sed -i "1i 127.0.0.1 $(hostname)" /etc/hosts
      - run: .ci/run ${{ matrix.checks }}
