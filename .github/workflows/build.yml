name: build

on:
  pull_request:
  push:
    branches: [main]
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          # The oldest image, so that the binary runs on older C libraries too.
          - { system: linux, runner: ubuntu-22.04, script: scripts/build-release.sh }
          - { system: macos, runner: macos-latest, script: scripts/build-release.sh }
          - { system: windows, runner: windows-latest, script: ./scripts/build-release.ps1 }
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v5
      - run: rustup toolchain install 1.100.1 --profile minimal --component clippy,rustfmt
      - run: rustup default 1.100.1
      - run: cargo fmt --check
      - run: cargo clippy --locked --all-targets -- -D warnings
      - run: cargo test --locked
      - run: ${{ matrix.script }}
      - name: Pack, which keeps the executable bit
        shell: bash
        run: tar -czf codex-discord-presence-${{ matrix.system }}.tar.gz -C releases ${{ matrix.system }}
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.system }}
          path: "*.tar.gz"

  release:
    if: startsWith(github.ref, 'refs/tags/v')
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --verify-tag --generate-notes ./*.tar.gz
        env:
          GH_TOKEN: ${{ github.token }}
