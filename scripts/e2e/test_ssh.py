"""A real OpenSSH server on loopback, with throwaway keys. Its sessions get a home of their own."""

import os
import signal
import subprocess
import time
from pathlib import Path

from harness import (
    BINARY,
    HOME,
    Case,
    Window,
    command,
    configure,
    kinds,
    ours,
    response,
    run,
    spawn,
    start_host,
    status,
    until,
)
from peers import codex_home, model_server

FAR = HOME / "far"


def start_sshd(far: Path) -> list[str]:
    """Returns the client command that reaches it under any host name."""
    (far / "bin").mkdir(parents=True)
    (far / ".profile").write_text(f"echo Welcome; PATH={far}/bin:/usr/bin:/bin\n")
    run("mount", "-t", "tmpfs", "tmpfs", "/run")
    os.mkdir("/run/sshd")
    for key in ["host-key", "key"]:
        run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", HOME / key)
    server = [f"HostKey={HOME}/host-key", f"AuthorizedKeysFile={HOME}/key.pub", "PidFile=none"]
    server += [f"SetEnv=HOME={far} TMUX_TMPDIR={os.environ['TMUX_TMPDIR']}"]
    server += ["StrictModes=no", "ListenAddress=127.0.0.1:2222", "MaxStartups=100", "PermitUserRC=no"]
    spawn("/usr/sbin/sshd", "-D", "-e", "-f", "/dev/null", *(f"-o{option}" for option in server), log="sshd.log")
    until(lambda: "listening" in (HOME / "sshd.log").read_text())
    client = ["HostName=127.0.0.1", "Port=2222", f"IdentityFile={HOME}/key", "IdentitiesOnly=yes", "LogLevel=ERROR"]
    client += ["StrictHostKeyChecking=no", "UserKnownHostsFile=/dev/null"]
    return ["ssh", "-F", "/dev/null", *(f"-o{option}" for option in client)]


def problems() -> str:
    return str(status()["problems"])


class Ssh(Case):
    def connect(self, *hosts: str, **plugins: object) -> None:
        plugins["ssh"] = {"command": start_sshd(FAR)}
        configure({"remote": {"hosts": [{"host": host} for host in hosts]}, "plugins": plugins})

    def peer(self, script: str) -> None:
        (FAR / "bin/codexbar").write_text(f"#!/bin/sh\n{script}\n")
        (FAR / "bin/codexbar").chmod(0o755)

    def test_a_remote_change_shows_within_a_second_and_a_dropped_link_recovers(self) -> None:
        # The two hosts share one process list here, so the local one is told not to look at it.
        self.connect("build", agents={"enabled": False})
        (FAR / "bin/codex-discord-presence").symlink_to(BINARY)
        model = model_server.start({"responses": [response({"sleep": 4}, command("sleep 25"))]})
        project, environment = codex_home.prepare({}, FAR, FAR / ".codex", model.server_port)
        start_host()
        Window(
            "codex", project, "env", *(f"{name}={value}" for name, value in environment.items()), "codex", "exec", "go"
        )
        until(kinds, lambda seen: seen == ["thinking"])
        [rollout] = FAR.glob(".codex/sessions/**/*.jsonl")
        until(lambda: "sleep 25" in rollout.read_text())
        until(kinds, lambda seen: seen == ["running"], seconds=1)
        [session] = status()["sessions"]
        self.assertEqual((session["host"], status()["card"]["state"]), ("build", "Waiting for session"))
        self.assertIn("On build: Selected tmux pane", run(BINARY, "sessions", "focus", session["id"]))

        [link] = [row.split()[0] for row in run("ps", "-eo", "pid,args").splitlines() if "@notty" in row]
        os.kill(int(link), signal.SIGKILL)
        until(lambda: (kinds(), problems()), lambda seen: not seen[0] and "build: " in seen[1], seconds=2)
        until(kinds, lambda seen: seen == ["running"], seconds=10)

    def test_odd_peers_do_no_harm(self) -> None:
        self.connect("build", "x;touch${IFS}pwned")
        row = '{"id":"$(touch ~/pwned)","provider":"claude","source":"cli","state":"idle","host":"h"}'
        self.peer(f"[ $2 = --json ] && echo '[{row}]'")
        self.assertEqual([row["host"] for row in ours("sessions", "--json", "--remote")], ["build"])
        focus = subprocess.run([BINARY, "sessions", "focus", "$(touch ~/pwned)"], capture_output=True, cwd=HOME)
        self.assertEqual((focus.returncode, list(HOME.glob("**/pwned"))), (2, []))

        self.peer("sleep 600")
        began = time.monotonic()
        self.assertEqual(ours("sessions", "--json", "--remote"), [])
        self.assertLess(time.monotonic() - began, 10)
        self.peer("head -c 50000000 /dev/zero")
        start_host()
        until(problems, lambda seen: "larger than 1 MiB" in seen and "is not a host name" in seen)
