#!/usr/bin/env bash
# Installs the last commit outside the checkout, from git and from the packaged crates. Each result must have all
# its plugins, and must publish a turn of the real Codex.
set -euo pipefail
# shellcheck source=scripts/tools.sh
source "$(dirname "$0")/tools.sh"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export CARGO_TARGET_DIR=$REPOSITORY/.build/target

plugins() { "$REPOSITORY/scripts/isolated" "$1" config schema; }
check() {
  diff <(plugins "$1") "$REPOSITORY/docs/config.schema.json"
  BINARY=$1 "$REPOSITORY/scripts/e2e.sh" test_a_turn_of_codex_exec
}

git clone -q "$REPOSITORY" "$scratch/clone"
cd "$scratch"
cargo install -q --locked --git "file://$scratch/clone" --root from-git codex-discord-presence
check "$scratch/from-git/bin/codex-discord-presence"

cargo package -q --locked --workspace --no-verify --manifest-path clone/Cargo.toml --target-dir packaged
patches=()
for crate in packaged/package/*.crate; do
  tar xf "$crate"
  folder=$(basename "$crate" .crate)
  # They are not in the registry yet.
  if [[ ${folder%-*} == codex-discord-presence ]]; then
    host=$folder
  else
    patches+=(--config "patch.crates-io.${folder%-*}.path=\"$scratch/$folder\"")
  fi
done
# The packaged lock file, so that the other dependencies stay at the tested versions.
cargo metadata -q --format-version 1 --manifest-path "$host/Cargo.toml" "${patches[@]}" >/dev/null
cargo install -q --locked --path "$host" --root from-crates "${patches[@]}"
check "$scratch/from-crates/bin/codex-discord-presence"
