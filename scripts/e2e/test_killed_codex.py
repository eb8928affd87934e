"""The real Codex is killed in mid-turn, and its session ends within seconds.

It makes a home of its own, so it also runs on Windows and macOS. With `codex` on the PATH, in this folder:
BINARY=/path/to/codex-discord-presence python -m unittest test_killed_codex
"""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from typing import Any

from harness import BINARY, response, run, until
from peers import codex_home, model_server

# What Windows programs cannot start without.
SYSTEM_VARIABLES = ["SYSTEMROOT", "COMSPEC", "PATHEXT", "TEMP", "TMP"]
SECONDS_TO_END = 15
OUTERMOST_NAMESPACE = "pid:[4026531836]"


def is_in_container() -> bool:
    return sys.platform == "linux" and os.readlink("/proc/self/ns/pid") != OUTERMOST_NAMESPACE


def kill(process: subprocess.Popen[bytes]) -> None:
    """With its children, since npm's `codex` only launches the real one."""
    if process.poll() is not None:
        return
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(process.pid)], capture_output=True)
    else:
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


class KilledCodex(unittest.TestCase):
    def setUp(self) -> None:
        self.home = Path(self.enterContext(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))).resolve()
        self.model = model_server.start({"responses": [response({"sleep": 600})]})
        self.addCleanup(self.model.server_close)
        codex = self.home / ".codex"
        self.project, self.environment = codex_home.prepare({"branch": None}, self.home, codex, self.model.server_port)
        self.environment |= {name: os.environ[name] for name in SYSTEM_VARIABLES if name in os.environ}
        self.environment["USERPROFILE"] = str(self.home)
        # Neither this machine's Discord nor its other agents.
        plugins = {name: {"enabled": False} for name in ["discord-cli", "discord-desktop", "agents", "wsl", "windows"]}
        (codex / "discord-presence-config.json").write_text(json.dumps({"plugins": plugins}))

    def start(self, *command: str) -> subprocess.Popen[bytes]:
        process = subprocess.Popen(
            command, cwd=self.project, env=self.environment, stdin=subprocess.DEVNULL, start_new_session=True
        )
        self.addCleanup(kill, process)
        return process

    def status(self) -> Any:
        return json.loads(run(BINARY, "status", "--json", env=self.environment, encoding="utf-8"))

    def liveness(self) -> list[str]:
        return [session["liveness"] for session in self.status()["sessions"]]

    def test_its_session_ends_within_seconds(self) -> None:
        host = self.start(BINARY, "--headless")
        until(lambda: self.status()["running"], lambda running: running == {"pid": host.pid})
        program = shutil.which("codex")
        assert program, "codex is not on the PATH"
        codex = self.start(program, "exec", "--skip-git-repo-check", "Think.")
        until(lambda: self.model.script.waiting, lambda responses: not responses)
        until(self.liveness, lambda liveness: liveness == ["live"])

        kill(codex)

        until(self.liveness, lambda liveness: liveness == ["ended"], seconds=SECONDS_TO_END)
        self.assertIsNone(host.poll())
        # A command that reads the files itself has not seen the process go.
        kill(host)
        # From inside a container, it cannot rule out a holder outside.
        self.assertIn(self.liveness(), [["ended"], ["unknown"]] if is_in_container() else [["ended"]])
