#!/usr/bin/env bash
# bench.sh                     every benchmark: about 10 minutes and 8 GB of scratch space
# bench.sh homes [OPTION…]     four synthetic Codex homes, measured from the outside (--help lists the options)
# bench.sh interfaces [PART…]  each command, the dashboard, hooks and SSH, on usual and on large inputs
# bench.sh usage [OPTION…]     `usage` on a generated year of Codex and Claude Code sessions, beside any --peer
# bench.sh stores              `usage` on many copies of the other agents' recordings
# bench.sh soak                a million lines while everything around the program is restarted
set -euo pipefail
# shellcheck source=scripts/tools.sh
source "$(dirname "$0")/tools.sh"
apt_install iproute2 tmux openssh-server openssh-client libfaketime time
install_agents
[[ -n ${BINARY:-} ]] || build_release
cd "$REPOSITORY/scripts/bench"

isolated() { ../isolated env BINARY="$BINARY" TOOLS="$TOOLS" PYTHONPATH=../e2e python3 -u "$@" </dev/null; }
part=${1:-all}
if [[ $part == homes || $part == all ]]; then isolated homes.py "$BINARY" "${@:2}"; fi
if [[ $part == interfaces || $part == all ]]; then
  parts=("${@:2}")
  ((${#parts[@]})) || parts=(commands rollouts writers claude processes dashboard approvals claude_requests claude_limits ssh)
  for name in "${parts[@]}"; do isolated interfaces.py "$name"; done
fi
if [[ $part == usage || $part == all ]]; then isolated usage.py "$BINARY" "${@:2}"; fi
if [[ $part == stores || $part == all ]]; then isolated stores.py; fi
if [[ $part == soak ]]; then isolated soak.py; fi
