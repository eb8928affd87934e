"""Being killed, full and read-only disks, and each limit on input under a cap on memory and time."""

import json
import random
import subprocess
import time
from datetime import UTC, datetime
from pathlib import Path

from harness import BINARY, CODEX_HOME, HOME, Case, configure, run, spawn, status, until

MIB = 1 << 20
OWN_FILES = [
    "discord-presence-config.json",
    "hooks.json",
    "discord-presence-plan-cache.json",
    "discord-presence-metrics.json",
]


def line(kind: str, **payload: object) -> str:
    stamp = datetime.now(UTC).isoformat()
    return json.dumps({"timestamp": stamp, "type": kind, "payload": payload}, separators=(",", ":")) + "\n"


def rollout(*lines: str, plan: str = "plus") -> Path:
    path = CODEX_HOME / "sessions/rollout.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    limits = line("event_msg", type="token_count", rate_limits={"plan_type": plan})
    path.write_text(
        "".join([line("session_meta", id="a", cwd="/shop"), line("event_msg", type="task_started"), limits, *lines])
    )
    return path


def capped(*arguments: str) -> subprocess.CompletedProcess[str]:
    """With 40 MiB for all its data, thread stacks included, and 10 s."""
    command = ["prlimit", f"--data={40 * MIB}", BINARY, *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=10, stdin=subprocess.DEVNULL)


class Storage(Case):
    def fill_home(self) -> None:
        configure({"future": "x" * 20_000})
        rollout()
        run(BINARY, "hooks", "install")
        host = spawn(BINARY)
        until((CODEX_HOME / OWN_FILES[2]).exists)
        host.terminate()
        host.wait()

    def own_files(self) -> list[object]:
        return [json.loads((CODEX_HOME / name).read_text()) for name in OWN_FILES]

    def test_files_are_whole_after_a_kill_at_any_moment(self) -> None:
        self.fill_home()
        dice = random.Random(1)
        for attempt in range(400):
            rollout(plan=f"plan{attempt}")
            process = spawn(
                BINARY, *dice.choice([["pause"], ["resume"], ["hooks", "install"], ["hooks", "uninstall"], []])
            )
            time.sleep(dice.random() * 0.008)
            process.terminate()
            time.sleep(dice.random() * 0.002)
            process.kill()
            process.wait()
            self.assertIn("x" * 20_000, str(self.own_files()[0]))

    def carries_on(self, cause: str) -> None:
        before = self.own_files()
        for arguments in [["pause"], ["hooks", "uninstall"]]:
            result = subprocess.run([BINARY, *arguments], capture_output=True, text=True)
            self.assertEqual((result.returncode, cause in result.stderr), (1, True), result.stderr)
        self.start_arrpc()
        host = spawn(BINARY)
        self.await_card("Thinking - shop")
        host.terminate()
        self.assertEqual((host.wait(), self.own_files(), status()["plan"]["id"]), (0, before, "plus"))

    def mount_home(self) -> None:
        CODEX_HOME.mkdir()
        run("mount", "-t", "tmpfs", "-o", "size=256k", "tmpfs", CODEX_HOME)
        self.fill_home()

    def test_a_full_disk(self) -> None:
        self.mount_home()
        # The lock file gives its block back when a new instance takes it.
        (CODEX_HOME / "codex-discord-presence.lock").write_text("")
        spawn("dd", "if=/dev/zero", f"of={CODEX_HOME}/filler").wait()
        self.carries_on("No space left")

    def test_a_read_only_disk(self) -> None:
        self.mount_home()
        run("mount", "-o", "remount,ro", CODEX_HOME)
        self.carries_on("Read-only")

    def test_long_lines_are_never_held_whole(self) -> None:
        def call(name: str, text: str) -> str:
            return line("response_item", type="custom_tool_call", name=name, input=text, call_id=name)

        def output(value: object) -> str:
            return line("response_item", type="custom_tool_call_output", output=value, call_id="exec")

        make = call("exec", "tools.exec_command({cmd: 'make'})")
        for lines, activity, problem in [
            ([call("apply_patch", "*** Add File: big.txt\n" + "+x\n" * 15 * MIB)], "Editing big.txt", ""),
            ([make, output("x" * 63 * MIB)], "Thinking", ""),
            ([make, output(["x"] * 15 * MIB)], "Thinking", ""),
            ([make, output("x" * 64 * MIB)], "Running make", "1 damaged line.*it is over 64 MiB"),
            ([make, "[" * 200 * MIB], "Running make", ""),
        ]:
            rollout(*lines)
            result = capped("status")
            self.assertRegex(result.stdout, f"(?s)shop: {activity} for.*{problem}", result.stderr)
            self.assertEqual("Problems" in result.stdout, bool(problem))

    def test_the_config_at_and_past_its_limit(self) -> None:
        configure({"pricing": {"aliases": {f"model-{n}": "gpt-5" for n in range(40_000)}}})
        self.assertEqual(capped("status").stderr, "")
        with (CODEX_HOME / OWN_FILES[0]).open("r+") as config:
            config.truncate(4096 * MIB)
        self.assertIn("larger than 1 MiB", capped("status").stderr)

    def test_a_hook_payload_of_any_size(self) -> None:
        payload = {"tool_response": "x" * 100 * MIB, "hook_event_name": "PostToolUse", "session_id": "a"}
        subprocess.run(
            ["prlimit", f"--data={8 * MIB}", BINARY, "hook"],
            input=json.dumps(payload),
            text=True,
            check=True,
            timeout=10,
        )
        self.assertEqual(len(list(HOME.glob(".codex/discord-presence/hooks/*.note"))), 1)
