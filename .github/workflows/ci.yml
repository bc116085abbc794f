# The runners have no micromamba, so this builds with the v8 crate's own V8. Nothing is published.
name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

env:
  RUSTUP_TOOLCHAIN: 1.95.0
  CARGO_INCREMENTAL: 0

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, macos-15]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 150
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: 20
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Install Rust
        run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy,rustfmt --target aarch64-apple-darwin

      # Ubuntu 24.04 restricts them, and Chromium's sandbox and scripts/test-packages need them.
      - name: Allow user namespaces
        if: runner.os == 'Linux'
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0

      - run: scripts/lint

      - run: scripts/test
        if: runner.os == 'Linux'

      # Left out: what reads /proc, needs Linux's confinement, folders or 127.0.0.2, or edits text with Control.
      - name: Run the tests that do not need Linux
        if: runner.os == 'macOS'
        run: |
          cargo build --locked
          cargo test --locked --no-fail-fast
          node tests/conformance/run.mjs -- target/debug/codecell mcp
          node tests/conformance/run.mjs --cases tests/conformance/beyond -- target/debug/codecell mcp
          node --test --test-concurrency=1 --test-reporter=spec \
            tests/end-to-end/{browser-images,browser-results,command-line,contract,held-calls,learned-types}.test.mjs \
            tests/end-to-end/{listing,page,recordings,search,source,store,tools-and-types,web-basics}.test.mjs

      - run: scripts/package
      - run: scripts/test-packages
      - uses: actions/upload-artifact@v5
        with:
          name: codecell-${{ runner.os }}-${{ runner.arch }}
          path: target/dist
          if-no-files-found: error
