"""The real Claude Code, pi, OMP, OpenCode, Gemini CLI and Copilot CLI against a scripted model."""

import fcntl
import os
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from harness import HOME, Case, Window, ours, run, start_host, status, until

SHOP = HOME / "code/shop"
# How each agent starts with leave to use its tools. The first prompt follows.
PROGRAMS = {
    "claude": ["claude", "--allowedTools=Bash", "--permission-mode", "acceptEdits"],
    "pi": ["pi", "--model", "anthropic/claude-sonnet-5-6"],
    "omp": ["omp", "--model", "anthropic/claude-sonnet-5"],
    "opencode": ["opencode", "--prompt"],
    "gemini": ["gemini", "--yolo", "--prompt-interactive"],
    "copilot": ["copilot", "--allow-all-tools", "--interactive"],
}


class Doing(NamedTuple):
    state: str
    kind: str
    target: str | None = None


RESTING = Doing("idle", "waiting")
BUILDING = Doing("active", "running", "sh")
# The places of two processes in `rows()`.
OLDER, NEWER = 0, 1


def rows() -> list[Any]:
    """The sessions, from the oldest process to the newest."""
    return sorted(ours("sessions", "--json-v3", "--details"), key=lambda row: row["pid"])


def doing(row: Any) -> Doing | None:
    activity = row.get("activity")
    return Doing(row["state"], activity["kind"], activity["target"]) if activity else None


def tokens(row: Any) -> int | None:
    return (row.get("tokens") or {}).get("total")


def await_doing(*wanted: Doing) -> list[Any]:
    return until(rows, lambda seen: [doing(row) for row in seen] == [*wanted])


def await_status(*wanted: Any) -> None:
    """Waits until `status --json` has these rows as its live sessions, and no others."""

    def gist(sessions: Any) -> dict[str, Any]:
        return {each["id"]: (each["provider"], each["activity"], tokens(each)) for each in sessions}

    until(
        lambda: gist(session for session in status()["sessions"] if session["liveness"] != "ended"),
        lambda seen: seen == gist(wanted),
    )


@contextmanager
def command_held() -> Iterator[None]:
    """The command of each `-tools` play waits for this lock, so it runs for as long as a test needs."""
    with (SHOP / "gate").open("w") as gate:
        fcntl.flock(gate, fcntl.LOCK_EX)
        yield


class Agents(Case):
    def setUp(self) -> None:
        super().setUp()
        self.script_agents()

    def await_rest(self, *totals: int) -> list[Any]:
        """Both are awaited at once, because Claude Code says that it is idle before it has written its last reply."""
        wanted = [(RESTING, total) for total in totals]
        return until(rows, lambda seen: [(doing(row), tokens(row)) for row in seen] == wanted)

    def assert_usage_is_the_ledgers(self, agent: str) -> None:
        """Ended sessions count too. Side requests, such as the one for a title, are not recorded by the agents."""
        usage = ours("usage", "--by", "agent", "--json")["rows"]
        billed = self.models.billed("hello", "again", f"{agent}-tools")
        self.assertEqual([(row["provider"], tokens(row)) for row in usage], [(agent, billed)])

    def start_two(self, agent: str) -> Window:
        """Returns the window of the older process, once each has finished a turn."""
        first = Window("first", SHOP, *PROGRAMS[agent], "play:hello")
        first.shows("Hello there.")
        Window("second", SHOP, *PROGRAMS[agent], "play:again").shows("Hello again.")
        self.await_rest(self.models.billed("hello"), self.models.billed("again"))
        return first

    def two_in_one_folder(self, agent: str) -> Window:
        """The older process writes last, which is what swaps sessions that are paired by mtime."""
        first = self.start_two(agent)
        older, newer = rows()
        second_total = self.models.billed("again")
        self.assertEqual((older["provider"], newer["provider"]), (agent, agent))
        self.assertFalse(older["id"] == newer["id"] or "pid:" in older["id"] + newer["id"])

        with command_held():
            first.type(f"play:{agent}-tools")
            await_doing(BUILDING, RESTING)
            start_host()
            busy, resting = await_doing(BUILDING, RESTING)
            self.assertEqual((busy["id"], resting["id"], tokens(resting)), (older["id"], newer["id"], second_total))
            await_status(busy, resting)

        first.shows("Tools finished.")
        self.assertEqual((SHOP / "notes.txt").read_text(), "beta\n")
        finished, resting = self.await_rest(self.models.billed("hello", f"{agent}-tools"), second_total)
        self.assertGreater(finished["costUsd"], 0.02)
        await_status(finished, resting)

        os.kill(resting["pid"], signal.SIGKILL)
        until(rows, lambda seen: [row["id"] for row in seen] == [older["id"]])
        await_status(finished)
        self.assert_usage_is_the_ledgers(agent)
        return first

    def begins_anew(self, window: Window, command: str) -> None:
        [old] = rows()
        window.type(command)
        until(window.screen, lambda screen: "Tools finished." not in screen)
        self.next_turn_is_a_new_session(old, window, "again", "Hello again.")

    def next_turn_is_a_new_session(self, old: Any, window: Window, play: str, answer: str) -> None:
        billed_before = self.models.billed(play)
        window.type(f"play:{play}")
        window.shows(answer)
        [new] = self.await_rest(self.models.billed(play) - billed_before)
        self.assertNotEqual(new["id"], old["id"])
        self.assert_usage_is_the_ledgers(new["provider"])

    def survivor_keeps_its_session(self, agent: str, killed: int) -> None:
        """No instance runs, so each look pairs processes and sessions afresh, with the dead one's files still there."""
        self.start_two(agent)
        sessions = rows()
        os.kill(sessions.pop(killed)["pid"], signal.SIGKILL)
        [survivor] = until(rows, lambda seen: len(seen) == 1)
        self.assertEqual((survivor["id"], tokens(survivor)), (sessions[0]["id"], tokens(sessions[0])))

    def test_claude(self) -> None:
        window = self.two_in_one_folder("claude")
        self.begins_anew(window, "/clear")
        [trunk] = rows()
        window.type("/branch")
        window.shows("Branched")
        self.next_turn_is_a_new_session(trunk, window, "hello", "Hello there.")

    def test_pi(self) -> None:
        self.begins_anew(self.two_in_one_folder("pi"), "/new")

    def test_omp(self) -> None:
        self.begins_anew(self.two_in_one_folder("omp"), "/new")

    def test_opencode(self) -> None:
        self.begins_anew(self.two_in_one_folder("opencode"), "/new")

    def test_gemini(self) -> None:
        self.begins_anew(self.two_in_one_folder("gemini"), "/clear")

    def test_copilot(self) -> None:
        self.begins_anew(self.two_in_one_folder("copilot"), "/clear")

    def test_omps_default_edit_mode_names_the_file(self) -> None:
        # The name is inside the text of the patch. OMP's question keeps the edit open until it has been seen.
        window = Window("omp", SHOP, *PROGRAMS["omp"], "--approval-mode", "always-ask", "play:omp-tools")
        window.shows("Allow tool: edit")
        await_doing(Doing("active", "editing", "notes.txt"))
        window.press("Enter")
        until((SHOP / "notes.txt").read_text, lambda text: text == "beta\n")

    def test_claudes_permission_prompt_is_an_approval(self) -> None:
        start_host()
        Window("claude", SHOP, "claude", "--permission-mode", "manual", "play:claude-tools")
        until(rows, lambda seen: [(row["activity"]["kind"], row["needsYou"]) for row in seen] == [("approval", True)])

    def test_pi_resumes_a_session_from_far_back(self) -> None:
        pi = PROGRAMS["pi"]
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
        window.shows("Resumed session")
        window.type("play:again")
        [row] = self.await_rest(2110 + 2192)
        self.assertIn(row["id"], old.name)

    def test_a_survivor_does_not_take_a_killed_pis_session(self) -> None:
        self.survivor_keeps_its_session("pi", killed=NEWER)

    def test_a_survivor_does_not_take_a_killed_opencodes_session(self) -> None:
        self.survivor_keeps_its_session("opencode", killed=OLDER)

    def test_a_survivor_does_not_take_a_killed_geminis_session(self) -> None:
        self.survivor_keeps_its_session("gemini", killed=OLDER)

    def test_a_survivor_does_not_take_a_killed_copilots_session(self) -> None:
        self.survivor_keeps_its_session("copilot", killed=OLDER)
