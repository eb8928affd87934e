"""The real Claude Code, pi and OMP against a scripted model."""

import os
import signal
import time
from typing import Any

from harness import HOME, PEERS, Case, Window, json_lines, ours, run, spawn, start_host, until

SHOP = HOME / "code/shop"


def rows() -> list[Any]:
    return sorted(ours("sessions", "--json-v2", "--details"), key=lambda row: row["pid"])


def await_doing(*wanted: tuple[str, str | None]) -> list[Any]:
    return until(rows, lambda seen: [(row["activity"]["kind"], row["activity"]["target"]) for row in seen] == [*wanted])


class Agents(Case):
    def setUp(self) -> None:
        super().setUp()
        exported = run("bash", "-c", f". {PEERS / 'agent-home.sh'} && env -0")
        os.environ.update(line.partition("=")[::2] for line in exported.split("\0") if line)
        spawn(
            "python3", PEERS / "mock_anthropic.py", "--plays", PEERS / "plays.json", "--ledger", HOME / "ledger.jsonl"
        )

    def two_in_one_folder(self, agent: str, *program: str) -> tuple[Any, Window]:
        """The older process writes last, which is what swaps sessions that are paired by mtime."""
        first = Window("first", SHOP, *program, "play:hello")
        first.shows("Hello there.")
        Window("second", SHOP, *program, "play:hello").shows("Hello there.")
        first.type(f"play:{agent}-tools")
        for host in [None, start_host]:
            if host:
                host()
            busy, resting = await_doing(("running", "sleep"), ("waiting", None))
            self.assertEqual((busy["state"], resting["state"], resting["tokens"]["total"]), ("active", "idle", 2110))
            self.assertFalse(busy["id"] == resting["id"] or "pid:" in busy["id"] + resting["id"])
        first.shows("Tools finished.")
        until(rows, lambda seen: seen[0]["state"] == "idle", seconds=2)
        # Claude Code says that it is idle before it has written its last reply.
        finished = until(rows, lambda seen: seen[0]["tokens"]["total"] == 2110 + 49_290, seconds=2)[0]
        self.assertTrue(json_lines(HOME / "ledger.jsonl") and finished["costUsd"] > 0.05)
        os.kill(resting["pid"], signal.SIGKILL)
        until(rows, lambda seen: [row["id"] for row in seen] == [busy["id"]], seconds=2)
        return finished, first

    def begins_anew(self, old: Any, window: Window, command: str, play: str = "again", tokens: int = 2192) -> Any:
        window.type(command)
        time.sleep(2)
        window.type(f"play:{play}")
        [row] = until(rows, lambda seen: seen[0]["id"] != old["id"] and seen[0].get("tokens", {}).get("total"))
        self.assertEqual(row["tokens"]["total"], tokens)
        return row

    def test_claude(self) -> None:
        old, window = self.two_in_one_folder(
            "claude", "claude", "--allowedTools=Bash", "--permission-mode", "acceptEdits"
        )
        self.begins_anew(self.begins_anew(old, window, "/clear"), window, "/branch", "hello", 2110)

    def test_pi(self) -> None:
        old, window = self.two_in_one_folder("pi", "pi", "--model", "anthropic/claude-sonnet-5-6")
        self.begins_anew(old, window, "/new")

    def test_omp(self) -> None:
        old, window = self.two_in_one_folder("omp", "omp", "--model", "anthropic/claude-sonnet-5")
        self.begins_anew(old, window, "/new")

    def test_claudes_permission_prompt_is_an_approval(self) -> None:
        start_host()
        Window("claude", SHOP, "claude", "--permission-mode", "manual", "play:claude-tools")
        until(rows, lambda seen: [(row["activity"]["kind"], row["needsYou"]) for row in seen] == [("approval", True)])

    def test_pi_resumes_a_session_from_far_back(self) -> None:
        pi = ["pi", "--model", "anthropic/claude-sonnet-5-6"]
        run(*pi, "--print", "play:hello of old", cwd=SHOP)
        [old] = HOME.glob(".pi/agent/sessions/*/*.jsonl")
        for index in range(100):
            old.with_name(f"{old.stem}{index}.jsonl").touch()
        # Longer than a terminal's times lag, so that nothing above passes for this process's work.
        time.sleep(9)
        window = Window("pi", SHOP, *pi, "play:hello")
        window.shows("Hello there.")
        time.sleep(9)
        window.type("/resume")
        window.shows("of old")
        window.type("of old")
        time.sleep(2)
        window.type("play:again")
        [row] = until(rows, lambda seen: seen[0].get("tokens", {}).get("total") == 2110 + 2192, seconds=10)
        self.assertIn(row["id"], old.name)

    def test_a_survivor_does_not_take_a_killed_pis_session(self) -> None:
        for name in ["first", "second"]:
            Window(name, SHOP, "pi", "--model", "anthropic/claude-sonnet-5-6", "play:hello").shows("Hello there.")
        survivor, victim = await_doing(("waiting", None), ("waiting", None))
        os.kill(victim["pid"], signal.SIGKILL)
        self.assertEqual(until(rows, lambda seen: len(seen) == 1)[0]["id"], survivor["id"])
