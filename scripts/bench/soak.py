"""50 sessions and a million lines, while Discord, the daemon and an SSH link are restarted, files are replaced, the
config is rewritten and the clock jumps. Totals must end exact, and memory, threads and descriptors must stay flat."""

import os
import random
import shutil
import signal
import time
import unittest
from pathlib import Path

from fake_discord import FakeDiscord
from harness import BINARY, CODEX_HOME, HOME, Case, configure, ours, run, spawn, status, until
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


class Soak(Case):
    def test_soak(self) -> None:
        self.script_codex([])
        dice, clock, runtime = random.Random(1), HOME / "clock", Path(os.environ["XDG_RUNTIME_DIR"])
        config = {"remote": {"hosts": [{"host": "build"}]}, "plugins": {"ssh": {"command": start_sshd(FAR)}}}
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
            time.sleep(0.5)
            samples.append(resources(host.pid))
            print(f"round {round_number + 1}: {samples[-1]}")

        self.assertEqual((host.poll(), status()["running"]), (None, {"pid": host.pid}))
        self.assertIn("connected", str(ours("audit", "--json")["connection"]))
        until(lambda: (status()["problems"], status()["discord"]["state"]), ([], "shown").__eq__)
        self.assertNotIn("panicked", (HOME / "log").read_text())
        for name, allowance in {"MB": 1.5, "threads": 2, "descriptors": 6}.items():
            early, late = (max(sample[name] for sample in part) for part in (samples[1:7], samples[-6:]))
            self.assertLessEqual(late, early + allowance, name)


if __name__ == "__main__":
    unittest.main()
