# shellcheck shell=bash
# Sourced by the other scripts. Installs pinned tools into a cache outside the repository, once.
# Needs Debian or Ubuntu, Node.js 26 and micromamba.

REPOSITORY=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
TOOLS=${XDG_CACHE_HOME:-$HOME/.cache}/codex-discord-presence-ci
export REPOSITORY TOOLS
mkdir -p "$TOOLS"

apt_install() {
  local as_root=()
  dpkg -s "$@" >/dev/null 2>&1 && return
  [[ $EUID == 0 ]] || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "$@" >/dev/null
}

# once NAME COMMAND...: runs COMMAND unless that same command has already filled $TOOLS/NAME.
once() {
  local folder=$TOOLS/$1
  shift
  [[ $(cat "$folder.done" 2>/dev/null) == "$*" && -d $folder ]] && return
  rm -rf "$folder"
  "$@" >&2
  echo "$*" >"$folder.done"
}

npm_install() {
  once "$1" npm install --prefix "$TOOLS/$1" --ignore-scripts --no-audit --no-fund --loglevel=error "${@:2}"
}

conda_install() {
  once "$1" micromamba create -q -y -p "$TOOLS/$1" -c conda-forge "${@:2}"
}

# The coding agents and arRPC, on PATH.
install_agents() {
  npm_install codex @openai/codex@0.177.4
  npm_install arrpc arrpc@3.5.0
  npm_install claude @anthropic-ai/claude-code@2.1.358
  npm_install pi @earendil-works/pi-coding-agent@1.11.0
  npm_install omp --omit=optional @oh-my-pi/pi-coding-agent@18.2.3 @oh-my-pi/pi-natives-linux-x64@18.2.3 @oven/bun-linux-x64@1.5.0
  npm_install opencode --omit=optional opencode-ai@1.19.5 opencode-linux-x64@1.19.5
  npm_install gemini @google/gemini-cli@0.72.0
  npm_install copilot @github/copilot@1.0.102
  # No install script has run, so these two native binaries are linked here.
  node "$TOOLS/claude/node_modules/@anthropic-ai/claude-code/install.cjs" >&2
  ln -f "$TOOLS"/opencode/node_modules/{opencode-linux-x64/bin/opencode,opencode-ai/bin/opencode.exe}
  local agent
  for agent in codex claude pi omp opencode gemini copilot; do PATH=$TOOLS/$agent/node_modules/.bin:$PATH; done
  PATH=$TOOLS/omp/node_modules/@oven/bun-linux-x64/bin:$PATH:/usr/sbin
}

build_release() {
  cargo build --release --locked --manifest-path "$REPOSITORY/Cargo.toml"
  export BINARY=$REPOSITORY/.build/target/release/codex-discord-presence
}
