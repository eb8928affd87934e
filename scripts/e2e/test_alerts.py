"""Alerts from the real Codex to a real ntfy server, and to a command."""

import json
import os
import time
from pathlib import Path
from typing import Any
from urllib.request import Request, urlopen

from harness import (
    BINARY,
    HOME,
    Case,
    Window,
    command,
    configure,
    json_lines,
    requests,
    response,
    run,
    spawn,
    start_host,
    until,
)

SERVER = "127.0.0.1:8090"
TOKEN = "tk_" + "0" * 29
TITLE = {"for": "structured", "items": [{"final": '{"title":"Demo"}'}]}


def start_ntfy() -> None:
    """It has no upstream, Firebase, mail or web push, so it contacts nothing. Only the token's owner is let in."""
    ntfy = Path(os.environ["TOOLS"]) / "ntfy/bin/ntfy"
    settings = {
        "listen-http": SERVER,
        "cache-file": str(HOME / "ntfy-cache.db"),
        "auth-file": str(HOME / "ntfy-users.db"),
        "auth-default-access": "deny-all",
        "auth-users": ["ada:$2a$10$" + "a" * 53 + ":admin"],
        "auth-tokens": [f"ada:{TOKEN}"],
    }
    (HOME / "ntfy.yml").write_text(json.dumps(settings))
    spawn(ntfy, "serve", "--config", HOME / "ntfy.yml", log="ntfy.log")
    until(lambda: run("ss", "-ltn"), lambda listening: SERVER in listening)


def events() -> list[Any]:
    request = Request(f"http://{SERVER}/agents/json?poll=1", headers={"Authorization": f"Bearer {TOKEN}"})
    with urlopen(request) as reply:
        return [json.loads(line) for line in reply]


def await_events(count: int) -> list[Any]:
    return until(events, lambda seen: len(seen) >= count, pause=1)


class Alerts(Case):
    def test_ntfy_gets_an_alert_once_and_then_its_clearing(self) -> None:
        asks = response(command("touch ../file", sandbox_permissions="require_escalated", justification="May I?"))
        self.script_codex([asks, response({"final": "Done."}), TITLE], sandbox="read-only", approval="on-request")
        start_ntfy()
        notifications = {"away_seconds": 1, "long_turn_seconds": 0}
        configure({"notifications": notifications, "plugins": {"ntfy": {"url": f"http://{SERVER}/agents"}}})
        self.assertEqual(spawn(BINARY, "notify-test", log="refused").wait(), 1)
        self.assertEqual((HOME / "refused").read_text(), "ntfy: failed: the server answered 403 Forbidden\n")
        run(BINARY, "config", "set", "plugins.ntfy.token", TOKEN)
        self.assertEqual(run(BINARY, "notify-test"), "ntfy: sent\n")

        first = start_host()
        Window("codex", self.project, "codex", "go")
        _, alert = await_events(2)
        self.assertEqual(
            [alert["title"], alert["message"], alert["priority"]], ["Codex needs you", "demo-app: Needs approval", 4]
        )
        # Long enough for a successor that dated the wait anew to take it for another.
        time.sleep(4)
        spawn(BINARY)
        first.wait()
        [request] = until(requests)
        time.sleep(3)
        run(BINARY, "approve", request["id"])
        _, _, clearing = await_events(3)
        self.assertEqual([clearing["event"], clearing["sequence_id"]], ["message_clear", alert["sequence_id"]])

    def test_a_command_gets_a_long_turn_and_a_failure(self) -> None:
        refusal = {"status": 400, "error": {"message": "scripted"}}
        self.script_codex([response({"sleep": 3}, {"final": "Done."}), TITLE, refusal])
        noted = HOME / "alerts.jsonl"
        notifications = {"away_seconds": 1, "long_turn_seconds": 2}
        configure({"notifications": notifications, "plugins": {"run": {"command": ["tee", "-a", str(noted)]}}})
        start_host()
        window = Window("codex", self.project, "codex", "go")
        until(lambda: json_lines(noted))
        window.type("be refused")
        done, failed = until(lambda: json_lines(noted), lambda alerts: len(alerts) > 1)
        self.assertEqual([done["kind"], done["title"], done["project"]], ["done", "Codex has finished", "demo-app"])
        self.assertEqual([failed["failure"], failed["body"]], ["error", "demo-app: Failed: error"])
