"""The real Claude Code's limits, and what `hooks install claude` leaves of the user's own settings."""

import json
import shutil
import time
from typing import Any

from harness import BINARY, HOME, Case, Window, run, start_host, status, until
from peers import mock_models

SHOP = HOME / "code/shop"
SETTINGS = HOME / ".claude/settings.json"
OWN_SETTINGS = {
    "statusLine": {"type": "command", "command": r"""printf '\033[32mmine\033[0m:%s;' "$(grep -o Opus)" # Mine."""},
    "hooks": {"PermissionRequest": [{"hooks": [{"type": "command", "command": "touch ~/my-hook-ran"}]}]},
}


class WithLimits(mock_models.Handler):
    """Each reply says how much of the two windows is used. Past 1, the request is refused."""

    five_hours = 0.23
    reset = str(int(time.time()) + 9000)

    def send_response(self, code: int, message: str | None = None) -> None:
        is_refused = self.five_hours > 1
        super().send_response(429 if is_refused else code, message)
        limits = {
            "status": "rejected" if is_refused else "allowed",
            "representative-claim": "five_hour",
            "reset": self.reset,
            "5h-utilization": self.five_hours,
            "5h-reset": self.reset,
            "7d-utilization": 0.57,
            "7d-reset": int(self.reset) + 400_000,
        }
        for name, value in limits.items():
            self.send_header(f"anthropic-ratelimit-unified-{name}", str(value))


def await_left(*wanted: int) -> Any:
    """Returns the account, once its windows have these percentages left."""

    def left(account: Any) -> list[int]:
        return [window["left_percent"] for window in (account["limits"] or {}).get("windows", [])]

    return until(lambda: [account for account in status()["accounts"] if left(account) == [*wanted]])[0]


def own_line(window: Window) -> str:
    """With its colours."""
    window.shows("mine:Opus;")
    screen = run("tmux", "capture-pane", "-p", "-e", "-t", window.name)
    return next(line for line in screen.splitlines() if "mine" in line).partition("Opus;")[0]


class ClaudeLimits(Case):
    def setUp(self) -> None:
        super().setUp()
        self.script_agents()
        self.subscribe_claude()
        self.models.RequestHandlerClass = WithLimits

    def claude(self, name: str, play: str = "hello") -> Window:
        return Window(name, SHOP, "claude", "--permission-mode", "manual", f"play:{play}")

    def test_limits_appear_and_an_idle_session_does_not_bring_back_old_ones(self) -> None:
        run(BINARY, "hooks", "install", "claude")
        start_host()
        idle = self.claude("idle")
        idle.shows("5h 77% left")
        account = await_left(77, 43)
        self.assertEqual(account["limits"]["origin"], "its status line")
        self.assertEqual(account["id"], status()["sessions"][0]["account"])

        WithLimits.five_hours = 0.4
        self.claude("busy").shows("5h 60% left")
        newer = await_left(60, 43)
        # A change of mode runs the status line again.
        idle.press("BTab")
        idle.shows("accept edits")
        time.sleep(2)
        self.assertEqual(await_left(60, 43), newer)

        run(BINARY, "hooks", "uninstall", "claude")
        self.assertFalse(SETTINGS.exists())

    def test_a_refused_request_shows_with_nothing_installed(self) -> None:
        WithLimits.five_hours = 1.02
        self.claude("refused")
        self.assertEqual(await_left(0)["limits"]["origin"], "a refused request")

    def test_the_users_own_line_and_hook_work_as_before_even_with_our_binary_deleted(self) -> None:
        original = json.dumps(OWN_SETTINGS, indent="\t")
        SETTINGS.write_text(original)
        line = own_line(self.claude("before"))

        copy = HOME / "Ada's tools/codex-discord-presence"
        copy.parent.mkdir()
        shutil.copy(BINARY, copy)
        run("tmux", "kill-session", "-t", "before")
        run(copy, "hooks", "install", "claude")
        installed = self.claude("installed")
        await_left(77, 43)
        self.assertEqual(own_line(installed), line)

        copy.unlink()
        deleted = self.claude("deleted")
        deleted.shows("Hello there.")
        self.assertEqual(own_line(deleted), line)
        deleted.type("play:claude-tools")
        deleted.shows("Do you want to")
        until((HOME / "my-hook-ran").exists)
        deleted.press("Enter")
        until(lambda: "beta" in (SHOP / "notes.txt").read_text())
        self.assertNotIn("error", deleted.screen().lower())

        run(BINARY, "hooks", "uninstall", "claude")
        self.assertEqual(SETTINGS.read_text(), original)
