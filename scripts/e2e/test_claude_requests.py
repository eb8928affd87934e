"""The real Claude Code's permission requests, answered from outside and in its own terminal."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path
from typing import Any

from harness import BINARY, CODEX_HOME, HOME, PEERS, Case, Window, requests, run, start_host, status, until
from test_agents import SHOP, command_held

DIALOG = "Do you want to"


def hooks() -> list[str]:
    """The processes of our hook, and their shells."""
    return [line for line in run("ps", "-eo", "args").splitlines() if "claude-permission" in line]


def await_request(text: str) -> Any:
    def matching() -> list[Any]:
        return [request for request in requests() if any(text in line["text"] for line in request["details"])]

    [request] = until(matching)
    return request


def await_nothing_left() -> None:
    until(lambda: (requests(), hooks()), lambda seen: seen == ([], []))


def await_model_told(text: str) -> None:
    until(lambda: any(text in path.read_text() for path in HOME.glob(".claude/projects/**/*.jsonl")))


def holding(text: str, files: list[Path]) -> list[Path]:
    return [file for file in files if file.is_file() and text.encode() in file.read_bytes()]


class ClaudeRequests(Case):
    def setUp(self) -> None:
        super().setUp()
        self.script_agents()
        run(BINARY, "hooks", "install", "claude")
        self.host = start_host()

    def claude(self, play: str, *options: str, mode: str = "manual") -> Window:
        return Window("claude", SHOP, "claude", *options, "--permission-mode", mode, f"play:{play}")

    def test_each_kind_of_request_is_answered_from_outside(self) -> None:
        server = {"command": sys.executable, "args": [str(PEERS / "mcp_server.py")]}
        window = self.claude("ask-each", "--mcp-config", json.dumps({"mcpServers": {"docs": server}}))

        def answer(text: str, kind: str, command: str, *words: str) -> None:
            request = await_request(text)
            self.assertEqual((request["kind"], request["read_only"]), (kind, None))
            self.assertIn("Sent", run(BINARY, command, request["id"][:6], *words))

        window.shows(DIALOG)
        answer("touch refused", "command", "decline", "Build it instead.")
        answer("touch built", "command", "approve")
        answer("beta", "file_change", "approve")
        answer("new.txt", "file_change", "approve")
        await_request("Sum it up")
        self.assertNotIn("Sum it up", json.dumps(status()))
        answer("docs.example.com", "fetch", "decline")
        answer("topic: cart", "mcp", "approve")
        answer("Which colour?", "question", "answer", "2")
        window.shows("All asked.")
        window.shows("→ Blue")
        self.assertEqual(((SHOP / "refused").exists(), (SHOP / "built").exists()), (False, True))
        self.assertEqual(((SHOP / "notes.txt").read_text(), (SHOP / "new.txt").read_text()), ("beta\n", "one\ntwo\n"))
        await_model_told("Build it instead.")
        await_model_told("All about the cart.")
        await_nothing_left()
        self.assertEqual(holding("Sum it up", [HOME / "log", *CODEX_HOME.rglob("*")]), [])

    def test_the_dashboard_answers_and_then_previews_the_reply(self) -> None:
        server = {"command": sys.executable, "args": [str(PEERS / "mcp_server.py")]}
        window = self.claude("ask-each", "--mcp-config", json.dumps({"mcpServers": {"docs": server}}))
        dashboard = Window("dashboard", HOME, str(BINARY))

        def answer(text: str, *lines: str) -> None:
            await_request(text)
            dashboard.shows(text)
            dashboard.press("a")
            dashboard.shows("Request: ")
            for line in lines:
                dashboard.type(line)

        answer("touch refused", "no, Build it instead.")
        answer("touch built", "yes")
        for text in ["beta", "new.txt", "docs.example.com", "topic: cart"]:
            run(BINARY, "decline", await_request(text)["id"])
        answer("Which colour?", "2", "yes")
        window.shows("→ Blue")
        self.assertEqual(((SHOP / "refused").exists(), (SHOP / "built").exists()), (False, True))
        await_model_told("Build it instead.")
        dashboard.shows("All asked.")
        dashboard.shows("1 done")
        dashboard.press("d")
        dashboard.shows("1 idle")

    def test_a_plan_is_approved_from_outside_after_a_takeover(self) -> None:
        window = self.claude("ask-plan", mode="plan")
        request = await_request("plan mode")
        until(lambda: run(BINARY, "sessions"), lambda listed: "Needs approval: plan" in listed)
        start_host()
        self.host.wait()
        until(requests, lambda listed: listed == [request])
        run(BINARY, "approve", request["id"])
        window.shows("Plan settled.")
        self.assertNotIn("plan mode on", window.screen())
        await_nothing_left()

    def test_an_answer_in_claudes_terminal_withdraws_ours(self) -> None:
        window = self.claude("ask-build")
        with command_held():
            await_request("sh build.sh")
            self.assertTrue(hooks())
            window.shows(DIALOG)
            window.press("Enter")
            await_nothing_left()
        window.shows("Build over.")

        window.type("play:ask-two")
        until(requests, lambda listed: len(listed) == 2)
        window.shows(DIALOG)
        window.press("Enter")
        [other] = until(requests, lambda listed: len(listed) == 1)
        window.shows(other["details"][0]["text"])
        run(BINARY, "decline", other["id"])
        window.shows("Both over.")
        await_nothing_left()

    def test_no_hook_outlives_claude_or_our_instance(self) -> None:
        window = self.claude("ask-build")
        await_request("sh build.sh")
        self.host.kill()
        await_nothing_left()
        window.press("Enter")
        window.shows("Build over.")

        start_host()
        window.type("play:ask-build")
        await_request("sh build.sh")
        os.kill(status()["sessions"][0]["pid"], signal.SIGKILL)
        await_nothing_left()

    def test_a_background_subagent_and_print_mode_are_not_held_up(self) -> None:
        printing = ["claude", "-p", "--permission-mode", "manual", "play:ask-build"]
        # A hook that waited would stall this until its timeout, which is hours.
        printed = subprocess.run(printing, cwd=SHOP, stdin=subprocess.DEVNULL, capture_output=True, timeout=90)
        self.assertIn(b"Build over.", printed.stdout)

        window = self.claude("ask-subagent")
        with command_held():
            window.shows(DIALOG)
            self.assertEqual(hooks(), [])
            self.assertIn("subagent", await_request("sh build.sh")["read_only"])
            window.press("Enter")
            await_nothing_left()
