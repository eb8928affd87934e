"""What the scripted model says, whichever API asks.

A prompt that contains `play:NAME` selects the steps NAME in plays.json, and the n-th reply after it is step n. A step
has `usage`, and may have `thinking`, `text` and `tools`, which are named as the agent offers them. `$HOME`
stands for the home folder.
"""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

Json = dict[str, Any]
MARKER = re.compile(r"play:([a-z0-9-]+)")


class Usage(NamedTuple):
    """Billed tokens. No two counts overlap, so their sum is the total."""

    input: int
    output: int
    cache_read: int = 0
    cache_write_5m: int = 0
    cache_write_1h: int = 0
    reasoning: int = 0


class Turn(NamedTuple):
    """One message of the conversation that an agent sends."""

    from_model: bool
    text: str


@dataclass(frozen=True)
class Step:
    play: str
    usage: Usage
    thinking: str = ""
    text: str = ""
    tools: list[Json] = field(default_factory=list)


# The answer to a request that offers no tools. It serves as a title, and as Gemini CLI's choice of model and speaker.
SIDE_ANSWER = {
    "title": "Scripted title",
    "complexity_reasoning": "Scripted.",
    "complexity_score": 80,
    "reasoning": "Scripted.",
    "model_choice": "pro",
    "next_speaker": "user",
}
SIDE_STEP = Step("side", Usage(7, 3), text=json.dumps(SIDE_ANSWER))
UNSCRIPTED_STEP = Step("unscripted", Usage(5, 5), text="Nothing more to do.")


def load(name: str) -> list[Step]:
    plays = json.loads(Path(__file__).with_name("plays.json").read_text().replace("$HOME", str(Path.home())))
    return [Step(**{**step, "play": name, "usage": Usage(*step["usage"])}) for step in plays[name]]


def next_step(conversation: list[Turn]) -> Step:
    replies = 0
    for turn in reversed(conversation):
        if turn.from_model:
            replies += 1
        elif names := MARKER.findall(turn.text):
            steps = load(names[-1])
            return steps[replies] if replies < len(steps) else UNSCRIPTED_STEP
    return UNSCRIPTED_STEP
