name: build

on:
  pull_request:
  push:
    branches: [main]
    tags: ["v*"]

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: 1.100.1

jobs:
  # All of .ci/run, on the system that its scripts are written for.
  checks:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    container:
      image: rust:1.100.1-bookworm
      # scripts/isolated makes namespaces.
      options: --privileged --init
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-node@v7
        with:
          node-version: 26
      - uses: mamba-org/setup-micromamba@v3
        with:
          init-shell: none
          generate-run-shell: false
      - run: apt-get update && apt-get install -y --no-install-recommends python3-venv
      - run: rustup component add clippy rustfmt
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: .ci/run

  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-24.04, script: scripts/build-release.sh, binary: linux/codex-discord-rich-presence }
          - { runner: ubuntu-24.04-arm, script: scripts/build-release.sh, binary: linux/codex-discord-rich-presence }
          - { runner: macos-26, script: scripts/build-release.sh, binary: macos/codex-discord-rich-presence }
          - { runner: windows-2025, script: ./scripts/build-release.ps1, binary: windows/codex-discord-rich-presence.exe }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    env:
      BINARY: ${{ github.workspace }}/releases/${{ matrix.binary }}
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-node@v7
        with:
          node-version: 26
      - uses: actions/setup-python@v7
        with:
          python-version: "3.14"
      - run: rustup toolchain install ${{ env.RUSTUP_TOOLCHAIN }} --profile minimal --component clippy
      - run: ${{ matrix.script }}
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.runner }}
          path: releases/*/codex-discord-presence-*
          if-no-files-found: error

      # Each of these runs even if another has failed, so that one push tells all.
      - run: cargo clippy --locked --all-targets -- -D warnings
      - run: cargo test --locked --no-fail-fast
        if: ${{ !cancelled() }}
      - name: The real Codex, killed in mid-turn
        if: ${{ !cancelled() }}
        shell: bash
        working-directory: scripts/e2e
        run: |
          npm install --global --ignore-scripts "$(grep -o '@openai/codex@[0-9.]*' ../tools.sh)"
          python -m unittest -v test_killed_codex
      - name: The logon entry
        if: ${{ !cancelled() && runner.os == 'Windows' }}
        run: cargo test --locked --test it -- --ignored the_service_is_a_logon_entry
      - name: The launchd agent
        if: ${{ !cancelled() && runner.os == 'macOS' }}
        run: |
          "$BINARY" service install
          "$BINARY" service install
          sleep 15
          "$BINARY" doctor | grep 'running; installed as'
          test -s ~/Library/Logs/codex-discord-presence.log
          "$BINARY" uninstall --purge

  release:
    if: startsWith(github.ref, 'refs/tags/v')
    needs: [checks, build]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --verify-tag --generate-notes ./*/*
        env:
          GH_TOKEN: ${{ github.token }}
