#!/usr/bin/env bash
# screenshot.sh [PICTURE COLUMNSxROWS [ARGUMENT…]]: the real dashboard in xterm. By default, the pictures in docs/.
# THEME=light changes the colours. KEYS="2 Down" are pressed first, under xdotool's names.
set -euo pipefail
# shellcheck source=scripts/tools.sh
source "$(dirname "$0")/tools.sh"
apt_install iproute2 xvfb xterm xdotool imagemagick fonts-dejavu-core
[[ -n ${BINARY:-} ]] || build_release

# shoot PICTURE SIZE THEME KEYS COMMAND…
shoot() {
  # The background, the text, red, green, magenta and cyan.
  local colours=('#16181d' '#d8dce3' '#f2777a' '#8fd19e' '#d7a3e8' '#7cc7dd')
  [[ $3 == light ]] && colours=('#fbfbf8' '#24292f' '#cf222e' '#1a7f37' '#a02fb5' '#16788c')
  export DISPLAY=:77
  Xvfb :77 -screen 0 2400x1600x24 -nolisten tcp -nolisten unix -nolock &
  until xdotool getmouselocation >/dev/null 2>&1; do
    kill -0 $! || return
    sleep 0.1
  done
  xterm -fa 'DejaVu Sans Mono' -fs 12 -b 14 -bg "${colours[0]}" -fg "${colours[1]}" -xrm "*color1: ${colours[2]}" \
    -xrm "*color2: ${colours[3]}" -xrm "*color5: ${colours[4]}" -xrm "*color6: ${colours[5]}" \
    -xrm '*colorBDMode: false' -xrm '*faintIsRelative: true' -xrm '*pointerMode: 3' \
    -T dashboard -geometry "$2" -e "${@:5}" &
  window=$(xdotool search --sync --name dashboard)
  sleep 2
  xdotool mousemove 5 5
  for key in $4; do xdotool key "$key" sleep 0.1; done
  sleep 1
  import -window "$window" +dither -colors 128 -strip "png8:$1"
}

picture() {
  "$REPOSITORY/scripts/isolated" bash -c "$(declare -f shoot); shoot \"\$@\"" shoot \
    "$(realpath "$1")" "$2" "${THEME:-dark}" "${KEYS:-}" "$BINARY" "${@:3}"
}

if (($# > 0)); then
  picture "$@"
else
  picture "$REPOSITORY/docs/dashboard.png" 124x26 --demo
  KEYS=2 picture "$REPOSITORY/docs/dashboard-usage.png" 124x26 --demo
  KEYS=3 picture "$REPOSITORY/docs/dashboard-discord.png" 124x26 --demo
fi
