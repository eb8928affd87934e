#!/usr/bin/env bash
# The release binary with real agents and real peers. Each test has its own network, process list and home.
# Arguments choose tests by a part of their name. Set BINARY to test another build.
set -euo pipefail
# shellcheck source=scripts/tools.sh
source "$(dirname "$0")/tools.sh"
apt_install iproute2 tmux git ripgrep openssh-server openssh-client xvfb openbox xterm xdotool dbus dunst fonts-dejavu-core systemd
install_agents
conda_install ntfy ntfy=2.21.0
[[ -n ${BINARY:-} ]] || build_release
cd "$REPOSITORY/scripts/e2e"

passed=0 failed=0
while read -r test; do
  if ../isolated env BINARY="$BINARY" TOOLS="$TOOLS" timeout 300 python3 -m unittest -q "$test" </dev/null; then
    echo "ok      $test" && passed=$((passed + 1))
  else
    echo "FAILED  $test" && failed=$((failed + 1))
  fi
done < <(awk -F'[ (]+' '/^class /{class=$2} /def test_/{print substr(FILENAME, 1, length(FILENAME) - 3) "." class "." $3}' test_*.py |
  grep -F "$(printf '%s\n' "$@")")
echo "e2e: $passed passed, $failed failed"
((passed > 0 && failed == 0))
