"""Writes synthetic Codex rollouts with the line shapes of Codex 0.177, and whole homes of them."""

from __future__ import annotations

import json
import os
import random
import time
import uuid
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

DAY = 86_400
SOURCE_TEXT = 'fn main() {\n    let name = "wörld";\n\tprintln!("hello, {name}");\n}\n' * 20_000


class Rollout:
    """One session file. Lines are stamped `age` seconds in the past; `totals` holds the true usage."""

    def __init__(self, codex_home: Path, cwd: str, age: float = 0, model: str = "gpt-5.4", **meta: Any) -> None:
        self.id = str(uuid.uuid4())
        self.age = age
        self.cwd = cwd
        self.model = model
        self.totals: Counter[str] = Counter()
        self._ordinal = 0
        started = datetime.fromtimestamp(time.time() - age, UTC)
        self.path = codex_home / f"sessions/{started:%Y/%m/%d}/rollout-{started:%Y-%m-%dT%H-%M-%S}-{self.id}.jsonl"
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.file = self.path.open("ab")
        defaults = {"originator": "codex_cli_rs", "cli_version": "0.177.4", "source": "cli", "model_provider": "openai"}
        head = {"id": self.id, "timestamp": self._now(), "cwd": cwd, **defaults, **meta}
        self.line("session_meta", {**head, "base_instructions": {"text": SOURCE_TEXT[:18_000]}})

    def line(self, kind: str, payload: dict[str, Any]) -> None:
        record = {"timestamp": self._now(), "ordinal": self._ordinal, "type": kind, "payload": payload}
        self.file.write(json.dumps(record, separators=(",", ":"), ensure_ascii=False).encode() + b"\n")
        self._ordinal += 1

    def start_turn(self) -> None:
        self.line("event_msg", {"type": "task_started", "turn_id": self._turn(), "model_context_window": 258_400})
        self.line("turn_context", {"turn_id": self._turn(), "cwd": self.cwd, "model": self.model, "effort": "high"})

    def call(self, command: str) -> str:
        call_id = f"call_{self._ordinal}"
        arguments = json.dumps({"cmd": command})
        self.line(
            "response_item",
            {"type": "function_call", "name": "exec_command", "arguments": arguments, "call_id": call_id},
        )
        return call_id

    def output(self, call_id: str, size: int = 200) -> None:
        self.line("response_item", {"type": "function_call_output", "call_id": call_id, "output": SOURCE_TEXT[:size]})

    def usage(self, fresh: int, cached: int, output: int, **limits: Any) -> None:
        last = {
            "input_tokens": fresh + cached,
            "cached_input_tokens": cached,
            "output_tokens": output,
            "reasoning_output_tokens": output // 2,
            "total_tokens": fresh + cached + output,
        }
        self.totals.update(last)
        now = int(time.time() - self.age)
        rate_limits = {
            "limit_id": "codex",
            "primary": {"used_percent": 10.0, "window_minutes": 300, "resets_at": now + 9_000},
            "secondary": {"used_percent": 20.0, "window_minutes": 10_080, "resets_at": now + 4 * DAY},
            "plan_type": "plus",
            **limits,
        }
        ids = {"thread_id": self.id, "response_id": f"resp_{self.id[:13]}_{self._ordinal}", "model": self.model}
        self.line("token_usage_record", {**ids, "usage": last, "thread_token_usage": dict(self.totals)})
        info = {"total_token_usage": dict(self.totals), "last_token_usage": last, "model_context_window": 258_400}
        self.line("event_msg", {"type": "token_count", "info": info, "rate_limits": rate_limits})

    def finish_turn(self) -> None:
        content = [{"type": "output_text", "text": "Done."}]
        self.line(
            "response_item", {"type": "message", "role": "assistant", "content": content, "phase": "final_answer"}
        )
        self.line("event_msg", {"type": "task_complete", "turn_id": self._turn(), "last_agent_message": "Done."})

    def grow_to(self, size: int, dice: random.Random) -> None:
        """Adds whole turns, whose tool outputs have a long-tailed size, until the file holds `size` bytes."""
        while self.file.tell() < size:
            self.start_turn()
            for _ in range(dice.randint(2, 12)):
                self.line("response_item", {"type": "reasoning", "summary": [], "encrypted_content": "gA" * 900})
                self.output(self.call("cargo test"), int(dice.lognormvariate(7.6, 1.4)))
                self.usage(dice.randint(200, 4_000), dice.randint(20_000, 180_000), dice.randint(50, 900))
            self.finish_turn()

    def flush(self) -> None:
        self.file.flush()
        if self.age:
            os.utime(self.path, (time.time() - self.age,) * 2)

    def close(self) -> None:
        self.flush()
        self.file.close()

    def _turn(self) -> str:
        return f"turn-{self.id[:8]}"

    def _now(self) -> str:
        moment = datetime.fromtimestamp(time.time() - self.age, UTC)
        return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def write_history(codex_home: Path, sessions: int, mean_size: int, seed: int = 1) -> None:
    """Finished sessions spread over the past year."""
    dice = random.Random(seed)
    for index in range(sessions):
        rollout = Rollout(codex_home, f"/home/dev/project-{index % 20}", age=dice.uniform(2, 365) * DAY)
        rollout.grow_to(int(dice.expovariate(1 / mean_size)), dice)
        rollout.close()
