"""Focus, notifications, the login service and the tmux recipe, with the real programs."""

import os
import re
import shutil
from pathlib import Path

from harness import (
    BINARY,
    HOME,
    Case,
    Window,
    command,
    configure,
    ours,
    response,
    run,
    spawn,
    start_host,
    until,
)


class Desktop(Case):
    def start_x11(self) -> None:
        os.environ["DISPLAY"] = ":77"
        os.makedirs("/tmp/.X11-unix", exist_ok=True)
        run("mount", "-t", "tmpfs", "tmpfs", "/tmp/.X11-unix")
        spawn("Xvfb", ":77", "-nolisten", "tcp", "-nolock")
        until(lambda: spawn("xdotool", "getmouselocation").wait() == 0)
        spawn("openbox")
        until(lambda: spawn("xdotool", "get_desktop").wait() == 0)

    def active_title(self) -> str:
        return run("sh", "-c", "xdotool getactivewindow getwindowname || true").strip()

    def xterm(self, title: str, *program: str) -> None:
        spawn("xterm", "-xrm", "*allowTitleOps: false", "-T", title, "-e", *program, cwd=self.project)
        until(self.active_title, lambda active: active == title)

    def test_focus_on_x11_and_through_tmux(self) -> None:
        self.script_codex([response({"sleep": 120})] * 2)
        self.start_x11()
        self.xterm("plain", "codex", "exec", "go")
        [plain] = until(lambda: ours("sessions", "--json"), lambda rows: rows and "pid:" not in rows[0]["id"])
        Window("agent", self.project, "codex", "exec", "go")
        rows = until(lambda: ours("sessions", "--json"), lambda rows: len(rows) == 2 and "pid:" not in str(rows))
        run("tmux", "new-window", "-t", "agent:")
        Window("other", HOME, "sh")
        self.xterm("client", "tmux", "attach", "-t", "other")

        run(BINARY, "sessions", "focus", plain["id"])
        until(self.active_title, lambda active: active == "plain")
        run(BINARY, "sessions", "focus", next(row["id"] for row in rows if row["id"] != plain["id"]))
        until(self.active_title, lambda active: active == "client")
        self.assertEqual(run("tmux", "list-clients", "-F", "#{session_name}:#{window_index}"), "agent:0\n")

    def test_a_notification_reaches_dunst_once(self) -> None:
        self.script_codex([response({"sleep": 3}, {"final": "Done."})], project="<b>&shop")
        self.start_x11()
        os.environ["DBUS_SESSION_BUS_ADDRESS"] = run("dbus-daemon", "--session", "--fork", "--print-address").strip()
        spawn("dunst", "-print", log="dunst.log")
        until(lambda: spawn("dunstctl", "count").wait() == 0)
        configure({"notifications": {"enabled": True, "long_turn_seconds": 2, "limit_left_percent": 70}})
        start_host()
        run("codex", "exec", "go", cwd=self.project)
        printed = until((HOME / "dunst.log").read_text, lambda log: log.count("summary:") >= 2)
        titles = [re.sub("finished|exited", "ended", title) for title in sorted(re.findall("summary: '(.*)'", printed))]
        self.assertEqual(titles, ["A Codex limit is nearly used up", "Codex has ended"])
        self.assertIn("&lt;b&gt;&amp;shop, after", printed)

    def test_systemd_accepts_the_unit(self) -> None:
        program = HOME / "100% odd/codex-discord-presence"
        program.parent.mkdir()
        shutil.copy(BINARY, program)
        # There is no user manager here, so the unit is written and cannot be started.
        self.assertEqual(spawn(program, "service", "install").wait(), 1)
        unit = HOME / ".config/systemd/user/codex-discord-presence.service"
        self.assertEqual(run("sh", "-c", f"systemd-analyze --user verify {unit} 2>&1"), "")

    def test_the_tmux_recipe(self) -> None:
        self.script_codex([response(command("sleep 25"))], project="#[a]shop")
        manual = (Path(__file__).parents[2] / "docs/status-bars.md").read_text()
        (HOME / ".tmux.conf").write_text(manual.split("```tmux\n")[1].split("```")[0])
        (HOME / "codex-discord-presence").symlink_to(BINARY)
        os.environ["PATH"] = f"{HOME}:{os.environ['PATH']}"
        spawn("codex", "exec", "go", cwd=self.project)
        # The outer tmux is the terminal in which the inner one draws its status line.
        Window("outer", HOME, "tmux", "-L", "inner", "new", "sh")
        run("tmux", "set", "-g", "status", "off")
        until(lambda: run("tmux", "capture-pane", "-p"), lambda screen: "Running sleep - #[a]shop" in screen)
