#!/usr/bin/env bash
# Builds for this system into releases/linux or releases/macos, with a checksum.
set -euo pipefail
cd "$(dirname "$0")/.."

case $(uname -s) in
  Linux) system=linux checksum=(sha256sum) ;;
  Darwin) system=macos checksum=(shasum -a 256) ;;
  *) echo "On Windows, run scripts/build-release.ps1." >&2 && exit 1 ;;
esac
name=codex-discord-rich-presence

cargo build --release --locked --target-dir .build/target
mkdir -p "releases/$system"
install .build/target/release/codex-discord-presence "releases/$system/$name"
cd "releases/$system"
"${checksum[@]}" "$name" >"$name.sha256"
echo "releases/$system/$name"
