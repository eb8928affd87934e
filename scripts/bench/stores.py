"""Times `usage` on the other agents' stores: a recording of each, copied many times under new ids."""

import json
import os
import re
import shutil
import sqlite3
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from sandbox import Sandbox
from usage import measure

FIXTURES = Path(__file__).parents[2] / "fixtures"
COPIES = (1, 1_000, 10_000)
USAGE = ["usage", "--since", "2000-01-01", "--until", "2100-01-01", "--json"]


def renamed(text: str, copy: int) -> str:
    """Changes every id, and the first group of every UUID."""
    text = re.sub(r"\b(msg|ses|prt)_", rf"\1_{copy}x", text)
    return re.sub(r"(?<![0-9a-f])[0-9a-f]{8}(?=[-\".])", lambda id: f"{int(id[0], 16) ^ copy:08x}", text)


def copy_files(recording: Path, home: Path, copies: int) -> None:
    files = {str(path.relative_to(recording)): path.read_text() for path in recording.glob(".*/**/*") if path.is_file()}
    for copy in range(copies):
        for name, text in files.items():
            path = home / renamed(name, copy)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(renamed(text, copy))


def copy_rows(recording: Path, home: Path, copies: int) -> None:
    folder = Path(".local/share/opencode")
    (home / folder).mkdir(parents=True)
    database = sqlite3.connect(home / folder / "opencode.db")
    database.executescript((recording / folder / "opencode.db.sql").read_text())
    for table in ("session", "message", "part"):
        rows = database.execute(f"SELECT * FROM {table}").fetchall()
        insert = f"INSERT INTO {table} VALUES ({', '.join('?' * len(rows[0]))})"
        for copy in range(1, copies):
            new = [[renamed(cell, copy) if isinstance(cell, str) else cell for cell in row] for row in rows]
            database.executemany(insert, new)
    database.commit()
    database.close()


def time_store(recording: str, fill: Callable[[Path, Path, int], None]) -> None:
    tokens_of_one = 0
    for copies in COPIES:
        with tempfile.TemporaryDirectory() as folder:
            box = Sandbox(Path(os.environ["BINARY"]), Path(folder))
            fill(FIXTURES / recording, box.home, copies)
            megabytes = sum(path.stat().st_size for path in box.home.rglob("*") if path.is_file()) / 1e6
            tokens = json.loads(box.run(*USAGE).stdout)["total"]["tokens"]["total"]
            tokens_of_one = tokens_of_one or tokens
            if tokens == 0 or tokens != copies * tokens_of_one:
                sys.exit(f"{recording}: {copies} copies of {tokens_of_one} tokens gave {tokens}")
            command, store = [str(box.binary), *USAGE], box.codex_home / "discord-presence"
            first = measure(box, command, partial(shutil.rmtree, store))
            again = measure(box, command)
            times = f"first {first['ms']:.0f} ms, again {again['ms']:.0f} ms, {first['peak_mb']:.0f} MB at peak"
            print(f"{recording} x {copies}, {megabytes:.0f} MB: {times}")


if __name__ == "__main__":
    time_store("opencode/new-session-subagent", copy_rows)
    for name in ("gemini/running-shell", "copilot/running-bash", "pi/finished-renamed"):
        time_store(name, copy_files)
