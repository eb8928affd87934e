#!/usr/bin/env bash
# Builds into releases/linux or releases/macos: an executable that needs nothing else installed, and its download.
set -euo pipefail
cd "$(dirname "$0")/.."

program=codex-discord-presence
staging=$(mktemp -d)
trap 'rm -rf "$staging"' EXIT

# build TARGET: prints the path of the executable.
build() {
  cargo build --release --locked --target-dir .build/target --target "$1" &&
    echo ".build/target/$1/release/$program"
}

# Static, for this machine's processor. With glibc, since musl's allocator is slow on several cores, where `usage` counts.
build_linux() {
  local built
  built=$(RUSTFLAGS="${RUSTFLAGS:-} -C target-feature=+crt-static" build "$(uname -m)-unknown-linux-gnu")
  install "$built" "$staging/$program"
  if [[ $(readelf --dynamic "$built") == *NEEDED* ]]; then
    echo "$built needs a shared library." >&2 && exit 1
  fi
}

build_macos() {
  local arm intel
  rustup target add aarch64-apple-darwin x86_64-apple-darwin
  arm=$(build aarch64-apple-darwin)
  intel=$(build x86_64-apple-darwin)
  lipo -create -output "$staging/$program" "$arm" "$intel"
  # The linker signs only the Arm half. This signature names nobody.
  codesign --force --sign - "$staging/$program"
}

case $(uname -s) in
  Linux) system=linux processor=$(uname -m) checksum=(sha256sum) ;;
  Darwin) system=macos processor=universal checksum=(shasum -a 256) ;;
  *) echo "On Windows, run scripts/build-release.ps1." >&2 && exit 1 ;;
esac
"build_$system"
"$staging/$program" --version

executable=codex-discord-rich-presence
download=$program-$system-$processor.tar.gz
cp LICENSE "$staging"
mkdir -p "releases/$system"
cd "releases/$system"
install "$staging/$program" "$executable"
# Without the variable, macOS adds a `._` file for each.
COPYFILE_DISABLE=1 tar -czf "$download" -C "$staging" "$program" LICENSE
for name in "$executable" "$download"; do
  "${checksum[@]}" "$name" >"$name.sha256"
  echo "releases/$system/$name"
done
