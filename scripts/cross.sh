#!/usr/bin/env bash
# From Linux: lints for Windows and macOS, and runs the Windows tests under wine.
set -euo pipefail
# Debian's wine has no preloader, so a randomly placed heap now and then covers an address that Windows programs need,
# and that program fails to start. `setarch -R` fixes the heap's place for all that this script starts.
[[ -n ${FIXED_HEAP:-} ]] || FIXED_HEAP=1 exec setarch -R "$0" "$@"
# shellcheck source=scripts/tools.sh
source "$(dirname "$0")/tools.sh"
cd "$REPOSITORY"

apt_install gcc-mingw-w64-x86-64-win32 wine wine64 iproute2
# The other systems' standard libraries come from conda-forge, whose newest Rust is older than the one we require.
conda_install cross rust=1.96.0 rust-src=1.96.0 rust-std-x86_64-pc-windows-msvc=1.96.0
cargo build --locked
linux_binary=$REPOSITORY/.build/target/debug/codex-discord-presence

# There is no ready-made standard library for two of the targets, so it is built from source.
export PATH=$TOOLS/cross/bin:$PATH CARGO_TARGET_DIR=$REPOSITORY/.build/cross RUSTC_BOOTSTRAP=1
with_std() { cargo "$1" --locked --ignore-rust-version -Zbuild-std=std,panic_unwind "${@:2}"; }
# A lint links nothing, so SQLite's build script is told to use the system's library, and needs no C compiler.
(
  export LIBSQLITE3_SYS_USE_PKG_CONFIG=1
  cargo clippy --locked --ignore-rust-version --all-targets --target x86_64-pc-windows-msvc -- -D warnings
  with_std clippy --all-targets --target aarch64-apple-darwin -- -D warnings
)

export WINEPREFIX=$TOOLS/wine WINEDEBUG=-all WINEDLLOVERRIDES='mscoree,mshtml,winemenubuilder.exe='
export CARGO_TARGET_X86_64_PC_WINDOWS_GNU_RUNNER=wine
prepare_wine() {
  wine wineboot -i
  # Wine 8 lacks this library, which Rust's std imports.
  x86_64-w64-mingw32-gcc -shared -O2 -o "$WINEPREFIX/drive_c/windows/system32/bcryptprimitives.dll" -xc - -ladvapi32 <<'C'
#include <windows.h>
#include <ntsecapi.h>
__declspec(dllexport) BOOL WINAPI ProcessPrng(PBYTE p, SIZE_T n) { return RtlGenRandom(p, (ULONG)n); }
C
}
once wine prepare_wine
scratch=$(mktemp -d)
trap 'wineserver -k || true; rm -rf "$scratch"' EXIT
# Started here, so that no test's child starts wine's own services and leaves them holding its pipes.
wineserver -w
wineserver -p
wine wineboot >/dev/null 2>&1
windows_test() { with_std test --target x86_64-pc-windows-gnu "$@"; }
RUST_TEST_THREADS=4 windows_test "$@"
windows_test -- --ignored the_service_is_a_logon_entry

echo "The Linux binary, through the relay, to a named pipe:"
executable=$CARGO_TARGET_DIR/x86_64-pc-windows-gnu/debug/codex-discord-presence.exe
cat >"$scratch/discord-presence-config.json" <<JSON
{"discord": {"socket": "$scratch/none"},
 "plugins": {"discord-cli": {"relay": ["wine", "$executable", "discord-relay"]}, "agents": {"enabled": false}}}
JSON
windows_test -- --ignored --nocapture through_the_relay >"$scratch/fake.log" &
fake=$!
timeout 120 sh -c "until grep -q listening '$scratch/fake.log'; do sleep 0.2; done"
CODEX_HOME=$scratch timeout --foreground --preserve-status 10 "$linux_binary" --headless
wait "$fake"
grep '1 passed' "$scratch/fake.log"
