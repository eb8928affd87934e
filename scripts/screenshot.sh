#!/usr/bin/env bash
# screenshot.sh [PICTURE [COLUMNSxROWS [ARGUMENT…]]]: the real dashboard in xterm. By default the README's picture.
set -euo pipefail
# shellcheck source=scripts/tools.sh
source "$(dirname "$0")/tools.sh"
apt_install iproute2 xvfb xterm xdotool imagemagick fonts-dejavu-core
[[ -n ${BINARY:-} ]] || build_release
picture=$(realpath "${1:-$REPOSITORY/docs/dashboard.png}")

shoot() {
  export DISPLAY=:77
  Xvfb :77 -screen 0 2400x1600x24 -nolisten tcp -nolisten unix -nolock &
  until xdotool getmouselocation >/dev/null 2>&1; do sleep 0.1; done
  xterm -fa 'DejaVu Sans Mono' -fs 13 -b 14 -bg '#16181d' -fg '#d8dce3' -xrm '*color1: #f2777a' -xrm '*color2: #8fd19e' \
    -xrm '*color5: #d7a3e8' -xrm '*color6: #7cc7dd' -xrm '*colorBDMode: false' -xrm '*faintIsRelative: true' \
    -T dashboard -geometry "$2" -e "${@:3}" &
  window=$(xdotool search --sync --name dashboard)
  sleep 1.5
  xdotool mousemove 50 50 key Down
  sleep 0.5
  import -window "$window" "$1"
}
arguments=("${@:3}")
(($# > 1)) || arguments=(--demo)
"$REPOSITORY/scripts/isolated" bash -c "$(declare -f shoot); shoot \"\$@\"" shoot "$picture" "${2:-92x19}" "$BINARY" "${arguments[@]}"
