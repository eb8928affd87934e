"""Times each interface, on usual and on large inputs. The argument names one part; each needs a fresh home."""

import fcntl
import json
import os
import pty
import random
import re
import select
import shutil
import statistics
import struct
import subprocess
import sys
import termios
import time
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from fake_discord import FakeDiscord
from harness import (
    BINARY,
    CODEX_HOME,
    HOME,
    configure,
    json_lines,
    ours,
    requests,
    response,
    run,
    spawn,
    start_host,
    status,
    until,
)
from rollouts import Rollout, write_history
from sandbox import cpu_seconds, peak_rss_mb
from test_daemon import Daemon, escalated
from test_ssh import FAR, start_sshd
from timing import median_ms

FIXTURES = Path(__file__).parents[2] / "fixtures"
MB = 1_000_000


def show(name: str, figures: str) -> None:
    print(f"  {name:<58}{figures}")


def command_ms(*command: str | Path, runs: int = 31, given: bytes = b"") -> float:
    return median_ms(lambda: subprocess.run(command, input=given, stdout=subprocess.DEVNULL), runs)


def time_command(*arguments: str, note: str = "", given: bytes = b"") -> None:
    show(" ".join([*arguments, note]), f"{command_ms(BINARY, *arguments, given=given):8.1f} ms")


def time_count(name: str, path: Path) -> None:
    """`status` with no instance running, against `wc -l`."""
    took, floor = command_ms(BINARY, "status", runs=3), command_ms("wc", "-l", path, runs=3)
    kilobytes = int(subprocess.run(["time", "-f%M", BINARY, "status"], capture_output=True).stderr)
    show(name, f"{took:8.1f} ms  {took / floor:4.1f} x wc -l  {kilobytes / 1024:5.1f} MB")


def live_session(home: Path = CODEX_HOME, project: str = "shop", size: int = 100_000) -> Rollout:
    rollout = Rollout(home, f"/code/{project}")
    rollout.grow_to(size, random.Random(project))
    rollout.start_turn()
    rollout.flush()
    return rollout


def hold_lock(rollout: Rollout) -> None:
    (CODEX_HOME / "thread-writer-locks").mkdir(exist_ok=True)
    fcntl.flock(os.open(CODEX_HOME / f"thread-writer-locks/{rollout.id}.lock", os.O_CREAT | os.O_WRONLY), fcntl.LOCK_EX)


def watcher_delay_ms(rollout: Rollout) -> float:
    """From a write to the line of a `status --watch`."""
    watch = subprocess.Popen([BINARY, "status", "--watch", "--json"], stdout=subprocess.PIPE)
    delays = []
    for step in range(15):
        time.sleep(0.3)
        rollout.call(f"cat step{step}.rs")
        start = time.perf_counter()
        rollout.flush()
        next(line for line in watch.stdout or [] if f"step{step}.rs".encode() in line)
        delays.append((time.perf_counter() - start) * 1000)
    watch.kill()
    return statistics.median(delays)


def commands() -> None:
    write_history(CODEX_HOME, 300, 50_000)
    rollout = live_session(size=2 * MB)
    FakeDiscord(Path(os.environ["XDG_RUNTIME_DIR"]))
    show("floor: starting `true`", f"{command_ms('true'):8.1f} ms")
    for line in [
        "--version",
        "status",
        "status --json",
        "sessions",
        "sessions --details",
        "approvals",
        "doctor",
        "config show",
        "config path",
        "config schema",
        "config set privacy.show_cost true",
        "hooks install",
        "hooks uninstall",
        "service status",
        "pause",
        "resume",
        "completions bash",
    ]:
        time_command(*line.split())
    time_command("hook", given=(FIXTURES / "hooks/permission-request-bash.json").read_bytes())
    run(BINARY, "hooks", "install")
    time_command("hooks", "status", note="(asking the real Codex)")
    run(BINARY, "hooks", "uninstall")
    for name in ["codex", "systemctl"]:
        (HOME / name).symlink_to("/bin/true")
    stubbed = partial(run, BINARY, env={**os.environ, "PATH": str(HOME)})
    show("codex (the wrapper, around `true`)", f"{median_ms(lambda: stubbed('codex')):8.1f} ms")
    took = median_ms(lambda: [stubbed("service", step) for step in ["install", "uninstall"]])
    show("service install, then uninstall (`true` for systemctl)", f"{took:8.1f} ms")
    hold_lock(rollout)
    # The kernel answers at once if it was asked a moment ago, which a user's command never was.
    show("status (writer lock held)", f"{median_ms(lambda: run(BINARY, 'status'), pause=0.2):8.1f} ms")
    start_host()
    for line in ["status", "status --format {activity}", "sessions", "approvals"]:
        time_command(*line.split(), note="(instance running)")


def stamped(text: str) -> str:
    return re.sub(r'"20\d\d-[\d-]+T[\d:.]+Z"', datetime.now(UTC).strftime('"%Y-%m-%dT%H:%M:%S.000Z"'), text)


def grow(path: Path, body: str, id_prefix: str, size: int) -> None:
    """Repeats recorded lines, with new response ids each time."""
    pieces = [piece.encode() for piece in body.split(id_prefix)]
    with path.open("ab") as file:
        while file.tell() < size:
            file.write(f"{id_prefix}{file.tell():x}".encode().join(pieces))


def rollouts() -> None:
    [recorded] = FIXTURES.glob("codex/0.177.4/code-mode-tools/sessions/**/*.jsonl")
    path = CODEX_HOME / "sessions" / recorded.name
    path.parent.mkdir(parents=True)
    header, body = stamped(recorded.read_text()).split("\n", 1)
    path.write_text(header + "\n")
    for size in [50, 500, 5000]:
        grow(path, body, '"resp_', size * MB)
        time_count(f"status, code-mode rollout of {size} MB", path)
    discord = FakeDiscord(Path(os.environ["XDG_RUNTIME_DIR"]))
    start, host = time.monotonic(), spawn(BINARY)
    card = discord.wait_for(lambda card: "demo-app" in card.details, 60)
    assert card and discord.wait_for(lambda card: " tok" in card.state, 60)
    show("first card, the same 5000 MB", f"{(card.at - start) * 1000:8.1f} ms  {peak_rss_mb(host.pid):18.1f} MB")


def await_totals(sessions: list[Rollout]) -> None:
    written = sum(own.totals["total_tokens"] for own in sessions)
    until(lambda: sum(row["tokens"]["total"] for row in status()["sessions"]) == written, seconds=1)


def writers() -> None:
    sessions: list[Rollout] = []
    host = start_host()
    for count in [5, 50]:
        sessions += [live_session(project=f"p{index}") for index in range(len(sessions), count)]
        for rollout in sessions[-count + (5 if count > 5 else 0) :]:
            hold_lock(rollout)
        time.sleep(1)
        before, start = cpu_seconds(host.pid), time.monotonic()
        for _ in range(10):
            for rollout in sessions:
                rollout.output(rollout.call("cargo test"), 4000)
                rollout.usage(500, 50_000, 200)
                rollout.flush()
                time.sleep(1 / count)
        share = (cpu_seconds(host.pid) - before) / (time.monotonic() - start)
        await_totals(sessions)
        show(
            f"{count} sessions, each with a response a second",
            f"{share * 100:8.1f} % of a core {peak_rss_mb(host.pid):9.1f} MB",
        )
        show("  write to `status --watch`", f"{watcher_delay_ms(sessions[0]):8.1f} ms")


def stand_in(name: str, folder: Path) -> subprocess.Popen[bytes]:
    """A process that only has the name of an agent."""
    folder.mkdir(parents=True, exist_ok=True)
    if not (HOME / name).exists():
        shutil.copy("/bin/sleep", HOME / name)
    return spawn(HOME / name, "3600", cwd=folder)


def claude_session(name: str) -> Path:
    folder = HOME / "code" / name
    process = stand_in("claude", folder)
    state = {"sessionId": name, "cwd": str(folder), "startedAt": int(time.time() * 1000), "status": "busy"}
    transcript = HOME / ".claude/projects" / re.sub("[^A-Za-z0-9]", "-", str(folder)) / f"{name}.jsonl"
    for path, text in [(HOME / f".claude/sessions/{process.pid}.json", json.dumps(state)), (transcript, "")]:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return transcript


def claude_lines() -> str:
    return stamped(next(FIXTURES.glob("claude/finished-renamed/.claude/projects/*/*.jsonl")).read_text())


def claude() -> None:
    transcript = claude_session("shop")
    for size in [50, 500]:
        grow(transcript, claude_lines(), '"msg_', size * MB)
        time_count(f"status, Claude Code transcript of {size} MB", transcript)
        time_command("sessions", note="(the same)")


def processes() -> None:
    buckets = []
    for index in range(5):
        transcript = claude_session(f"claude{index}")
        grow(transcript, claude_lines(), '"msg_', 5 * MB)
        folder = HOME / f"code/pi{index}"
        stand_in("pi", folder)
        header, body = stamped(next(FIXTURES.glob("pi/finished-renamed/.pi/**/*.jsonl")).read_text()).split("\n", 1)
        path = (
            HOME
            / ".pi/agent/sessions"
            / f"-{str(folder).replace('/', '-')}--"
            / f"{datetime.now(UTC):%Y-%m-%dT%H-%M-%S-999Z}_{index}.jsonl"
        )
        path.parent.mkdir(parents=True)
        own = {"id": str(index), "cwd": str(folder), "timestamp": datetime.now(UTC).isoformat()}
        path.write_text(json.dumps({**json.loads(header), **own}) + "\n")
        grow(path, body, '"id":"', 5 * MB)
        buckets += [transcript.parent, path.parent]

    def measure(note: str) -> None:
        assert sum("pid:" not in row["id"] for row in ours("sessions", "--json-v2")) == 10
        time_command("sessions", note=note)

    run("sh", "-c", "for i in $(seq 490); do sleep 3600 & done >/dev/null 2>&1")
    measure("(500 processes, 10 agents with 5 MB each)")
    for index in range(5000):
        old = buckets[index % 10] / f"2026-01-01T00-00-00-000Z_{index}.jsonl"
        old.write_text("{}\n")
        os.utime(old, (1e9, 1e9))
    measure("(and 5,000 old transcripts)")
    run("sh", "-c", "for i in $(seq 4500); do sleep 3600 & done >/dev/null 2>&1")
    measure("(and 5,000 processes)")
    host = start_host()
    time.sleep(15)
    before = cpu_seconds(host.pid)
    run("sh", "-c", "for i in $(seq 60); do sleep 1; done")
    show(
        "idle, the same, and a new process each second",
        f"{(cpu_seconds(host.pid) - before) * 1000:8.1f} ms of CPU a minute",
    )


def open_dashboard() -> tuple[subprocess.Popen[bytes], int]:
    screen, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 50, 160, 0, 0))
    return subprocess.Popen(["setsid", "--ctty", BINARY], stdin=terminal, stdout=terminal, stderr=terminal), screen


def approvals() -> None:
    """The real daemon and Codex. The rollout records when each command began, which is when Codex asked."""
    case = Daemon()
    asking = [response({"sleep": 1}, *escalated(f"file{index}")["items"]) for index in range(10)]
    case.begin([*asking, response({"sleep": 120})])
    _, screen = open_dashboard()
    case.codex("go")
    shown, answers = [], []
    for _ in range(9):
        until(lambda: b"Needs" in os.read(screen, 1 << 20), pause=0)
        shown.append(time.time() * 1000)
        [request] = until(requests)
        answers.append(median_ms(partial(run, BINARY, "approve", request["id"]), runs=1))
        until(lambda: not requests())
        termios.tcflush(screen, termios.TCIFLUSH)
    [request] = until(requests)
    events = [line["payload"] for path in CODEX_HOME.glob("sessions/**/*.jsonl") for line in json_lines(path)]
    asked = [event["started_at_ms"] for event in events if event.get("item", {}).get("type") == "CommandExecution"]
    delay = statistics.median(seen - began for began, seen in zip(asked, shown, strict=True))
    show("approval request to dashboard", f"{delay:8.1f} ms")
    show("approve", f"{statistics.median(answers):8.1f} ms")

    def time_action(name: str, *arguments: str, runs: int = 1) -> None:
        show(name, f"{median_ms(partial(run, BINARY, *name.split(), *arguments), runs):8.1f} ms")

    time_action("decline", request["id"])
    time.sleep(2)
    time_action("sessions focus", request["session_id"], runs=5)
    time_action("steer", request["session_id"], "more", runs=5)
    time_action("interrupt", request["session_id"])
    time_action("audit", runs=3)


def claude_requests() -> None:
    """From the start of the hook's process, with a recorded request and a stand-in for Claude Code."""
    transcript = claude_session("shop")
    grow(transcript, claude_lines(), '"msg_', 50 * MB)
    [state_file] = HOME.glob(".claude/sessions/*.json")

    def set_state(entrypoint: str, status: str) -> None:
        changes = {"entrypoint": entrypoint, "status": status, "statusUpdatedAt": int(time.time() * 1000)}
        state_file.write_text(json.dumps({**json.loads(state_file.read_text()), **changes}))

    def payload(name: str) -> bytes:
        recorded = json.loads((FIXTURES / f"claude-requests/{name}.json").read_text())
        return json.dumps({**recorded, "session_id": "shop", "transcript_path": str(transcript)}).encode()

    set_state("cli", "waiting")
    time_command("claude-permission", note="(no instance)", given=payload("bash"))
    start_host()
    watch = subprocess.Popen([BINARY, "status", "--watch", "--json"], stdout=subprocess.PIPE)
    shown, answers = [], []
    for _ in range(15):
        time.sleep(0.3)
        start = time.perf_counter()
        hook = subprocess.Popen([BINARY, "claude-permission"], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
        assert hook.stdin and watch.stdout
        hook.stdin.write(payload("bash"))
        hook.stdin.close()
        snapshots = (json.loads(line) for line in watch.stdout)
        [request] = next(snapshot["approvals"] for snapshot in snapshots if snapshot["approvals"])
        shown.append((time.perf_counter() - start) * 1000)
        answers.append(median_ms(partial(run, BINARY, "approve", request["id"]), runs=1))
        next(snapshot for snapshot in snapshots if not snapshot["approvals"])
    watch.kill()
    show("Claude Code's request to snapshot", f"{statistics.median(shown):8.1f} ms  the first {shown[0]:.1f} ms")
    show("approve", f"{statistics.median(answers):8.1f} ms")
    set_state("sdk-cli", "busy")
    time_command("claude-permission", note="(under `claude -p`)", given=payload("print-mode"))
    set_state("cli", "busy")
    time_command("claude-permission", note="(a subagent)", given=payload("subagent"))


def claude_limits() -> None:
    """The status line as Claude Code starts it, and what a large `.claude.json` adds to `status`."""
    run(BINARY, "hooks", "install", "claude")
    command = json.loads((HOME / ".claude/settings.json").read_text())["statusLine"]["command"]
    recorded = json.loads((FIXTURES / "claude-limits/status-limits.json").read_text())

    def after_a_reply() -> None:
        recorded["cost"]["total_api_duration_ms"] += 1
        subprocess.run(["sh", "-c", command], input=json.dumps(recorded).encode(), stdout=subprocess.DEVNULL)

    show("the status line after a reply, with its shell", f"{median_ms(after_a_reply):8.1f} ms")
    assert list(CODEX_HOME.glob("discord-presence/claude-limits/*.json"))
    time_command("claude-status-line", note="(nothing new)", given=json.dumps(recorded).encode())
    login = json.loads((FIXTURES / "claude-limits/claude-json.json").read_text())
    for megabytes in [0, 10]:
        projects = {f"/code/{index}": {"history": ["A prompt. " * 9] * 10} for index in range(megabytes * 900)}
        (HOME / ".claude.json").write_text(json.dumps({"projects": projects, **login}, indent=2))
        assert any(account["plan"] for account in status()["accounts"])
        time_command("status", note=f"({megabytes} MB of .claude.json)")


def dashboard() -> None:
    for index in range(200):
        live_session(project=f"project-{index}", size=30_000)
    host, screen = open_dashboard()

    def drain(quiet: float) -> float:
        """Reads until the screen is quiet, and returns when the last byte came."""
        last = 0.0
        while select.select([screen], [], [], quiet)[0]:
            os.read(screen, 1 << 20)
            last = time.perf_counter()
        return last

    until(lambda: (drain(0.1), status()["discord"])[1])
    delays = []
    for _ in range(100):
        start = time.perf_counter()
        os.write(screen, b"j")
        select.select([screen], [], [], 5)
        delays.append((drain(0.05) - start) * 1000)
    assert min(delays) > 0
    show(
        "key to redraw and preview, 200 sessions at 160x50",
        f"{statistics.median(delays):8.1f} ms  {peak_rss_mb(host.pid):18.1f} MB",
    )
    time_command("status", "--format", "{activity}", note="(instance with 200 sessions)")


def ssh() -> None:
    client = start_sshd(FAR)
    (FAR / "bin/codex-discord-presence").symlink_to(BINARY)
    configure({"remote": {"hosts": [{"host": "build"}]}, "plugins": {"ssh": {"command": client}}})
    remote = live_session(FAR / ".codex")
    show("sessions --remote, one host on loopback", f"{command_ms(BINARY, 'sessions', '--remote', runs=5):8.1f} ms")
    host = start_host()
    until(lambda: status()["sessions"])
    show("remote write to local `status --watch`", f"{watcher_delay_ms(remote):8.1f} ms")
    host.terminate()
    host.wait()

    live_session()
    discord = FakeDiscord(Path(os.environ["XDG_RUNTIME_DIR"]))

    def first_card_ms() -> float:
        start, host = time.monotonic(), spawn(BINARY)
        card = discord.wait_for(lambda card: "shop" in card.details, 60, after=start)
        assert card
        host.terminate()
        host.wait()
        return (card.at - start) * 1000

    for count in [0, 20]:
        hosts = [{"host": f"host{index}"} for index in range(count)]
        configure({"remote": {"hosts": hosts}, "plugins": {"ssh": {"command": ["sh", "-c", "exec sleep 9", "ssh"]}}})
        took = statistics.median(first_card_ms() for _ in range(11))
        show(f"first local card, {count} hosts that hang", f"{took:8.1f} ms")


if __name__ == "__main__":
    print(sys.argv[1])
    parts = [commands, rollouts, writers, claude, processes, dashboard, approvals, claude_requests, claude_limits, ssh]
    {part.__name__: part for part in parts}[sys.argv[1]]()
