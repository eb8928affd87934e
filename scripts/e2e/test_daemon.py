"""The real daemon and the real interactive Codex."""

import json
import os
import re
import shutil
import signal
import struct
import subprocess
import time
import zlib
from typing import Any

from harness import (
    BINARY,
    CODEX_HOME,
    HOME,
    Case,
    Window,
    command,
    json_lines,
    kinds,
    ours,
    requests,
    response,
    run,
    start_host,
    status,
    until,
)

DONE = response({"final": "Done."})
TITLE = {"for": "structured", "items": [{"final": '{"title":"Demo"}'}]}


def escalated(name: str, **more: Any) -> dict[str, Any]:
    return response(
        command(f"touch ../{name}", sandbox_permissions="require_escalated", justification="May I?"), **more
    )


def approvals(count: int) -> Any:
    return until(requests, lambda listed: len(listed) == count)


def await_kinds(*wanted: str) -> None:
    until(kinds, lambda seen: seen == list(wanted))


def noise_png(side: int) -> bytes:
    def chunk(kind: bytes, data: bytes) -> bytes:
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    rows = b"".join(b"\0" + os.urandom(side * 3) for _ in range(side))
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")


class Daemon(Case):
    def begin(self, responses: list[dict[str, Any]], **scenario: Any) -> None:
        self.script_codex([*responses, TITLE], sandbox="read-only", approval="on-request", **scenario)

    def codex(self, *arguments: str, name: str = "codex") -> Window:
        return Window(name, self.project, "codex", *arguments)

    def test_approve_decline_and_answer_in_the_terminal(self) -> None:
        patch = '"*** Begin Patch\\n*** Add File: ../notes.txt\\n+hello\\n*** End Patch"'
        edit = response({"code": f"text(await tools.apply_patch({patch}))"})
        self.begin([escalated("approved"), escalated("declined"), escalated("by-hand"), edit, DONE])
        self.start_arrpc()
        host = start_host()
        window = self.codex("go")
        [request] = approvals(1)
        self.assertIn("touch ../approved", run(BINARY, "approvals"))
        self.await_card("Waiting for approval - demo-app (main)")
        run(BINARY, "approve", request["id"])
        until(lambda: run(BINARY, "approvals"), lambda shown: "declined" in shown)
        run(BINARY, "decline", approvals(1)[0]["id"])
        window.shows("touch ../by-hand")
        until(lambda: run(BINARY, "approvals"), lambda shown: "by-hand" in shown)
        window.press("y")
        until(lambda: run(BINARY, "approvals"), lambda shown: "by-hand" not in shown and "notes.txt" in shown)

        # Without a running instance, and joining after the change began.
        [request] = approvals(1)
        host.terminate()
        host.wait()
        self.assertEqual(ours("approvals", "--json"), [request])
        run(BINARY, "approve", request["id"])
        await_kinds("waiting")
        made = {name: (HOME / name).exists() for name in ["approved", "declined", "by-hand", "notes.txt"]}
        self.assertEqual(made, {"approved": True, "declined": False, "by-hand": True, "notes.txt": True})

    def test_steer_and_interrupt_after_a_large_message(self) -> None:
        self.begin([DONE, response({"sleep": 4}, command("true")), response({"sleep": 120})])
        (HOME / "noise.png").write_bytes(noise_png(810))
        start_host()
        window = self.codex("--image", str(HOME / "noise.png"), "--", "look")
        window.shows("Done.")
        window.type("go")
        await_kinds("thinking")
        session = status()["sessions"][0]["id"]
        time.sleep(1)
        run(BINARY, "steer", session, "Also check the tests.")
        until(lambda: "Also check the tests." in (HOME / "requests.jsonl").read_text())
        run(BINARY, "interrupt", session)
        await_kinds("waiting")
        self.assertGreater(max(map(len, next(CODEX_HOME.glob("sessions/**/*.jsonl")).open())), 2_600_000)
        self.assertNotIn("daemon:", (HOME / "log").read_text())

    def test_a_subagents_wait_rolls_up(self) -> None:
        spawn = {"call": "spawn_agent", "namespace": "collaboration", "args": {"task_name": "t", "message": "Go."}}
        self.begin([response(spawn), DONE, escalated("child", **{"for": "subagent"}), {**DONE, "for": "subagent"}])
        start_host()
        self.codex("go")
        [request] = approvals(1)
        await_kinds("approval")
        self.assertEqual(request["session_id"], status()["sessions"][0]["id"])
        run(BINARY, "approve", request["id"])
        await_kinds("waiting")
        self.assertTrue((HOME / "child").exists())

    def test_a_restart_in_mid_approval_leaves_no_stale_request(self) -> None:
        self.begin([escalated("never"), DONE])
        start_host()
        self.codex("go")
        [request] = approvals(1)
        os.kill(json.loads((CODEX_HOME / "app-server-daemon/daemon.pid").read_text())["pid"], signal.SIGKILL)
        approvals(0)
        run("codex", "app-server", "daemon", "start")
        await_kinds("waiting")
        self.assertEqual(subprocess.run([BINARY, "approve", request["id"]], capture_output=True).returncode, 1)
        self.assertEqual((requests(), (HOME / "never").exists()), ([], False))

    def test_two_terminals_in_one_folder_are_told_apart(self) -> None:
        self.begin([DONE, DONE])
        start_host()
        windows = [self.codex("one", name="one")]
        windows[0].shows("Done.")
        windows.append(self.codex("two", name="two"))
        windows[1].shows("Done.")
        await_kinds("waiting", "waiting")
        rows = sorted(ours("sessions", "--json"), key=lambda row: row["id"])
        for row, window in zip(rows, windows, strict=True):
            pane = run("tmux", "display", "-p", "-t", window.name, "#{pane_id}").strip()
            self.assertIn(f"pane {pane};", run(BINARY, "sessions", "focus", row["id"]))
        windows[0].type("/quit")
        until(lambda: [row["id"] for row in ours("sessions", "--json")], lambda ids: ids == [rows[1]["id"]], seconds=8)

    def test_we_change_nothing_even_when_connected_first(self) -> None:
        def one_session(observed: bool) -> Any:
            self.begin([response({"sleep": 2}, command("true")), DONE], config=["thread_unload_delay_secs = 2"])
            run("codex", "app-server", "daemon", "start")
            if observed:
                start_host()
                self.assertIn("connected", ours("audit", "--json")["connection"]["checks"][0]["message"])
            window = self.codex("go")
            window.shows("Done.")
            time.sleep(2)
            window.type("/quit")
            until(lambda: not list(CODEX_HOME.glob("thread-writer-locks/[!.]*")), seconds=30)
            run("codex", "app-server", "daemon", "stop")
            [rollout] = CODEX_HOME.glob("sessions/**/*.jsonl")
            requests = [entry for entry in json_lines(HOME / "requests.jsonl") if "request" in entry]
            stable = {
                (tuple(sorted(own["headers"])), own["headers"]["originator"], own["headers"]["user-agent"])
                for own in requests
            }
            seen = json_lines(rollout)[0]["payload"]["originator"], stable, len(requests)
            self.assertNotRegex((HOME / "requests.jsonl").read_text(), "codex_app_server_daemon|Discord Presence")
            rollout.unlink()
            (HOME / "requests.jsonl").unlink()
            return seen

        self.assertEqual(one_session(observed=False), one_session(observed=True))

    def test_hooks_show_the_wait_outside_the_daemon(self) -> None:
        self.begin([escalated("approved"), DONE])
        run(BINARY, "hooks", "install")
        self.assertIn("untrusted", subprocess.run([BINARY, "hooks", "status"], capture_output=True, text=True).stdout)
        start_host()
        window = self.codex("--no-daemon", "go")
        window.shows("Trust all")
        choice = re.search(r"(\d)\. Trust all", window.screen())
        assert choice
        window.press(choice[1])
        window.press("Enter") if "Trust all" in window.screen() else None
        await_kinds("approval")
        self.assertIn("trusted by Codex", run(BINARY, "hooks", "status"))
        window.press("y")
        await_kinds("waiting")
        self.assertNotRegex(window.screen(), "(?i)hook (failed|error)|⚠.*hook")

    def test_audit_passes_and_fails_without_a_field_that_we_need(self) -> None:
        self.begin([])
        self.assertEqual({check["level"] for check in ours("audit", "--json")["schema"]["checks"]}, {"ok"})
        stand_in = HOME / "bin/codex"
        stand_in.parent.mkdir()
        stand_in.write_text(
            f'#!/bin/sh\n{shutil.which("codex")} "$@"; for out; do :; done\n'
            '[ ! -d "$out" ] || sed -i \'s/"excludeTurns"/"renamed"/\' "$out"/*.json\n'
        )
        stand_in.chmod(0o755)
        path = {**os.environ, "PATH": f"{stand_in.parent}:{os.environ['PATH']}"}
        audit = subprocess.run([BINARY, "audit"], capture_output=True, text=True, env=path)
        self.assertEqual((audit.returncode, "ThreadResumeParams lacks excludeTurns" in audit.stdout), (1, True))
