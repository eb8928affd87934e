"""A step of a play in the words of the Gemini API."""

import json
import uuid
from collections.abc import Iterator

from peers.plays import Json, Step, Turn


def conversation(request: Json) -> list[Turn]:
    return [
        Turn(content["role"] == "model", " ".join(part.get("text", "") for part in content["parts"]))
        for content in request["contents"]
    ]


def reply(step: Step, model: str) -> Json:
    used = step.usage
    return {
        "responseId": uuid.uuid4().hex,
        "modelVersion": model,
        "candidates": [{"index": 0, "content": {"role": "model", "parts": list(parts(step))}, "finishReason": "STOP"}],
        "usageMetadata": {
            # Cache reads are a part of the prompt, and cache writes are not billed apart from it.
            "promptTokenCount": sum(used) - used.output - used.reasoning,
            "cachedContentTokenCount": used.cache_read,
            "candidatesTokenCount": used.output,
            "thoughtsTokenCount": used.reasoning,
            "totalTokenCount": sum(used),
        },
    }


def parts(step: Step) -> Iterator[Json]:
    if step.thinking:
        yield {"text": step.thinking, "thought": True}
    if step.text:
        yield {"text": step.text}
    for tool in step.tools:
        yield {"functionCall": {"name": tool["name"], "args": tool["input"]}}


def stream(message: Json) -> Iterator[str]:
    yield f"data: {json.dumps(message)}\n\n"
