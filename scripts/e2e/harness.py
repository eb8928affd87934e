"""What the end-to-end tests share. They run inside `scripts/isolated`, which ends whatever they start."""

import json
import os
import subprocess
import time
import unittest
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from peers import codex_home, model_server
from peers.mock_models import Models

T = TypeVar("T")
BINARY = os.environ["BINARY"]
HOME = Path.home()
CODEX_HOME = HOME / ".codex"
PEERS = Path(__file__).parent / "peers"
LIMITS = [{"plan": "pro", "primary": [12, 300, 9000], "secondary": [34, 10080, 400000]}]


def until(look: Callable[[], T], accept: Callable[[T], object] = bool, seconds: float = 90, pause: float = 0.05) -> T:
    deadline = time.monotonic() + seconds
    while not accept(seen := look()):
        if time.monotonic() > deadline:
            raise AssertionError(f"gave up; last saw {seen}")
        time.sleep(pause)
    return seen


def run(*command: str | Path, **options: Any) -> str:
    result = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL, **options)
    if result.returncode:
        raise AssertionError(f"{command} exited {result.returncode}: {result.stdout}{result.stderr}")
    return str(result.stdout)


def spawn(*command: str | Path, log: str = "log", **options: Any) -> subprocess.Popen[bytes]:
    with (HOME / log).open("ab") as output:
        return subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, **options)


def ours(*arguments: str) -> Any:
    return json.loads(run(BINARY, *arguments))


def status() -> Any:
    return ours("status", "--json")


def requests() -> list[Any]:
    """Without the sessions of which we know only that they wait."""
    return [approval for approval in ours("approvals", "--json") if approval["kind"] != "wait"]


def kinds() -> list[str]:
    return [session["activity"]["kind"] for session in status()["sessions"] if session["liveness"] != "ended"]


def start_host() -> subprocess.Popen[bytes]:
    host = spawn(BINARY)
    until(lambda: status()["discord"])
    return host


def configure(config: dict[str, Any]) -> None:
    CODEX_HOME.mkdir(exist_ok=True)
    (CODEX_HOME / "discord-presence-config.json").write_text(json.dumps(config))


def json_lines(path: Path) -> list[Any]:
    text = path.read_text() if path.exists() else ""
    return [json.loads(line) for line in text.splitlines(keepends=True) if line.startswith("{") and line.endswith("\n")]


def command(text: str, **more: Any) -> dict[str, str]:
    """A code-mode call of one shell command."""
    return {
        "code": f"text((await tools.exec_command({json.dumps({'cmd': text, 'yield_time_ms': 30000, **more})})).output)"
    }


def response(*items: dict[str, Any], **more: Any) -> dict[str, Any]:
    return {"items": items, "usage": {"input": 14000, "cached": 9000, "output": 200}, "limits": LIMITS, **more}


class Window:
    """A tmux window in a session of its own."""

    def __init__(self, name: str, folder: Path, *program: str) -> None:
        self.name = name
        run("tmux", "new-session", "-d", "-s", name, "-x", "120", "-y", "40", "-c", folder, *program)

    def screen(self) -> str:
        return run("tmux", "capture-pane", "-p", "-t", self.name)

    def shows(self, text: str) -> None:
        until(self.screen, lambda screen: text in screen)

    def press(self, key: str) -> None:
        # A key sent the moment that a prompt appears is lost.
        time.sleep(1)
        run("tmux", "send-keys", "-t", self.name, key)

    def type(self, text: str) -> None:
        run("tmux", "send-keys", "-t", self.name, "-l", text)
        # A busy program that reads the text and the Enter at once takes them for a paste.
        self.shows(text)
        self.press("Enter")


class Case(unittest.TestCase):
    def setUp(self) -> None:
        assert os.getpid() < 1000, "run this through scripts/e2e.sh"
        warnings.simplefilter("ignore", ResourceWarning)
        # By default tmux keeps its socket in /tmp, where it would find the user's own server or another run's.
        os.environ["TMUX_TMPDIR"] = str(HOME)

    def subscribe_claude(self) -> None:
        """Gives Claude Code a made-up login in place of its API key. Only a subscription has limits."""
        login = {
            "accessToken": os.environ.pop("ANTHROPIC_API_KEY"),
            "expiresAt": 4102444800000,
            "scopes": ["user:inference", "user:profile"],
            "subscriptionType": "max",
        }
        (HOME / ".claude").mkdir()
        (HOME / ".claude/.credentials.json").write_text(json.dumps({"claudeAiOauth": login}))

    def script_codex(self, responses: list[dict[str, Any]], **scenario: Any) -> None:
        """Serves the responses to a Codex that works in `self.project`."""
        self.model = model_server.start({"responses": responses}, log_path=HOME / "requests.jsonl")
        self.project, environment = codex_home.prepare(scenario, HOME, CODEX_HOME, self.model.server_port)
        os.environ.update(environment)
        (CODEX_HOME / "app-server-daemon").mkdir(mode=0o700, exist_ok=True)
        settings = {"shutdownGraceSeconds": 0, "updater": {"autoUpdateEnabled": False}}
        (CODEX_HOME / "app-server-daemon/settings.json").write_text(json.dumps(settings))

    def script_agents(self) -> None:
        """Points every agent but Codex at the scripted model."""
        exported = run("bash", "-c", f". {PEERS / 'agent-home.sh'} && env -0")
        os.environ.update(line.partition("=")[::2] for line in exported.split("\0") if line)
        self.models = Models()

    def start_arrpc(self) -> None:
        package = Path(os.environ["TOOLS"]) / "arrpc/node_modules/arrpc"
        spawn("node", PEERS / "arrpc.mjs", os.environ["XDG_RUNTIME_DIR"], package, log="arrpc.jsonl")
        until(lambda: json_lines(HOME / "arrpc.jsonl"))

    def cards(self) -> list[Any]:
        """Each activity that arRPC was sent; None is a clear."""
        return [event["args"]["activity"] for event in json_lines(HOME / "arrpc.jsonl") if event["event"] == "request"]

    def await_card(self, details: str | None) -> Any:
        return until(self.cards, lambda cards: cards and (cards[-1] and cards[-1]["details"]) == details)[-1]
