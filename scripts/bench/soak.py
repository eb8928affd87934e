"""50 sessions and a million lines, while Discord, the daemon and an SSH link are restarted, files are replaced, the
config is rewritten and the clock jumps. Totals must end exact, no alert may be repeated, and memory, threads and
descriptors must stay flat."""

import json
import os
import random
import shutil
import signal
import subprocess
import threading
import time
import unittest
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any, ClassVar

from fake_discord import FakeDiscord
from harness import BINARY, CODEX_HOME, HOME, Case, configure, json_lines, ours, run, spawn, status, until
from rollouts import Rollout
from test_ssh import FAR, start_sshd

SESSIONS, ROUNDS, RESPONSES = 50, 20, 250  # four lines a response


def resources(pid: int) -> dict[str, float]:
    resident = int(Path(f"/proc/{pid}/status").read_text().partition("VmRSS:")[2].split()[0]) / 1024
    return {
        "MB": round(resident, 1),
        "threads": len(os.listdir(f"/proc/{pid}/task")),
        "descriptors": len(os.listdir(f"/proc/{pid}/fd")),
    }


class Receiver(BaseHTTPRequestHandler):
    """Stands in for ntfy and for a webhook, and refuses every fifth request."""

    ids: ClassVar[dict[str, list[str]]] = {"/": [], "/hook": []}
    count = 0

    def do_POST(self) -> None:
        alert = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        Receiver.count += 1
        is_refused = Receiver.count % 5 == 0
        if not is_refused:
            self.ids[self.path].append(alert.get("id") or alert["sequence_id"])
        self.reply(503 if is_refused else 200)

    def do_PUT(self) -> None:
        self.reply(200)

    def reply(self, code: int) -> None:
        self.send_response_only(code)
        self.end_headers()


def start_alert_sinks() -> dict[str, Any]:
    """Gives their settings."""
    server = HTTPServer(("127.0.0.1", 0), Receiver)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}"
    return {
        "ntfy": {"url": f"{url}/topic"},
        "webhook": {"url": f"{url}/hook"},
        "run": {"command": ["tee", "-a", str(HOME / "alerts.jsonl")]},
    }


def ask_approval(rollout: Rollout) -> None:
    payload = {"hook_event_name": "PermissionRequest", "session_id": rollout.id, "tool_name": "Bash"}
    subprocess.run([BINARY, "hook"], input=json.dumps(payload), text=True, check=True)


def alert_ids() -> list[list[str]]:
    """What each sink has delivered."""
    return [*Receiver.ids.values(), [alert["id"] for alert in json_lines(HOME / "alerts.jsonl")]]


def await_alert(rollout: Rollout) -> None:
    before = [len(ids) for ids in alert_ids()]
    ask_approval(rollout)
    until(alert_ids, lambda sinks: all(len(ids) > count for ids, count in zip(sinks, before, strict=True)))


class Soak(Case):
    def test_soak(self) -> None:
        self.script_codex([])
        dice, clock, runtime = random.Random(1), HOME / "clock", Path(os.environ["XDG_RUNTIME_DIR"])
        config = {
            "remote": {"hosts": [{"host": "build"}]},
            "notifications": {"away_seconds": 0, "long_turn_seconds": 0},
            "plugins": {"ssh": {"command": start_sshd(FAR)}, **start_alert_sinks()},
        }
        (FAR / "bin/codex-discord-presence").symlink_to(BINARY)
        sessions = [
            Rollout(FAR / ".codex" if index == 0 else CODEX_HOME, f"/code/p{index}") for index in range(SESSIONS)
        ]
        configure(config)
        clock.write_text("+0")
        library = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"))
        faked = {"LD_PRELOAD": str(library), "FAKETIME_TIMESTAMP_FILE": str(clock), "FAKETIME_NO_CACHE": "1"}
        host = spawn(BINARY, env={**os.environ, **faked, "FAKETIME_DONT_FAKE_MONOTONIC": "1", "NO_FAKE_STAT": "1"})
        discord, samples = FakeDiscord(runtime), []

        def totals() -> dict[str, int | None]:
            return {row["id"]: row["tokens"] and row["tokens"]["total"] for row in status()["sessions"]}

        for round_number in range(ROUNDS):
            for part in range(10):
                for rollout in sessions:
                    rollout.start_turn()
                    for _ in range(RESPONSES // 10):
                        rollout.output(rollout.call("cargo test"), dice.randint(0, 300))
                        rollout.usage(dice.randint(1, 4000), dice.randint(0, 90_000), dice.randint(1, 900))
                    rollout.flush()
                if part == 1:
                    discord.close()
                    discord = FakeDiscord(runtime)
                elif part == 2:
                    run("codex", "app-server", "daemon", "restart" if round_number else "start")
                elif part == 3 and round_number % 5 == 1:
                    for row in run("ps", "-eo", "pid,args").splitlines():
                        if "@notty" in row:
                            os.kill(int(row.split()[0]), signal.SIGKILL)
                elif part == 4:
                    rollout = dice.choice(sessions)
                    shutil.copy(rollout.path, HOME / "copy")
                    os.replace(HOME / "copy", rollout.path)
                    rollout.file.close()
                    rollout.file = rollout.path.open("ab")
                elif part == 5:
                    configure({**config, "privacy": {"show_cost": round_number % 2 == 0}})
                elif part == 6:
                    clock.write_text(dice.choice(["+3h", "-3h", "+40d"]))
                elif part == 8:
                    clock.write_text("+0")
            truth = {rollout.id: rollout.totals["total_tokens"] for rollout in sessions}
            until(totals, truth.__eq__)
            await_alert(sessions[1 + round_number])
            time.sleep(0.5)
            samples.append(resources(host.pid))
            print(f"round {round_number + 1}: {samples[-1]}")

        self.assertEqual((host.poll(), status()["running"]), (None, {"pid": host.pid}))
        self.assertIn("connected", str(ours("audit", "--json")["connection"]))
        until(lambda: (status()["problems"], status()["discord"]["state"]), ([], "shown").__eq__)
        for ids in alert_ids():
            self.assertEqual((len(ids), len(set(ids))), (ROUNDS, ROUNDS))
        self.assertNotIn("panicked", (HOME / "log").read_text())
        for name, allowance in {"MB": 1.5, "threads": 2, "descriptors": 6}.items():
            early, late = (max(sample[name] for sample in part) for part in (samples[1:7], samples[-6:]))
            self.assertLessEqual(late, early + allowance, name)


if __name__ == "__main__":
    unittest.main()
