"""A step of a play in the words of the Anthropic Messages API."""

import json
import uuid
from collections.abc import Iterator

from peers.plays import Json, Step, Turn


def conversation(request: Json) -> list[Turn]:
    return [Turn(message["role"] == "assistant", text_of(message["content"])) for message in request["messages"]]


def text_of(content: str | list[Json]) -> str:
    if isinstance(content, str):
        return content
    return " ".join(block["text"] for block in content if block["type"] == "text")


def reply(step: Step, model: str) -> Json:
    used = step.usage
    return {
        "id": f"msg_{uuid.uuid4().hex}",
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": list(blocks(step)),
        "stop_reason": "tool_use" if step.tools else "end_turn",
        "stop_sequence": None,
        "usage": {
            "input_tokens": used.input,
            "output_tokens": used.output + used.reasoning,
            "cache_read_input_tokens": used.cache_read,
            "cache_creation_input_tokens": used.cache_write_5m + used.cache_write_1h,
            "cache_creation": {
                "ephemeral_5m_input_tokens": used.cache_write_5m,
                "ephemeral_1h_input_tokens": used.cache_write_1h,
            },
        },
    }


def blocks(step: Step) -> Iterator[Json]:
    if step.thinking:
        yield {"type": "thinking", "thinking": step.thinking, "signature": "c2ln"}
    if step.text:
        yield {"type": "text", "text": step.text}
    for tool in step.tools:
        yield {"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex}", **tool}


def stream(message: Json) -> Iterator[str]:
    # As in the real service, the opening event knows only the first output token.
    opening = {**message["usage"], "output_tokens": 1}
    yield event("message_start", message={**message, "content": [], "stop_reason": None, "usage": opening})
    for index, block in enumerate(message["content"]):
        empty, deltas = split_block(block)
        yield event("content_block_start", index=index, content_block=empty)
        for delta in deltas:
            yield event("content_block_delta", index=index, delta=delta)
        yield event("content_block_stop", index=index)
    ending = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    yield event("message_delta", delta=ending, usage=message["usage"])
    yield event("message_stop")


def split_block(block: Json) -> tuple[Json, list[Json]]:
    """Returns the empty form of a block and the deltas that fill it."""
    if block["type"] == "text":
        return {**block, "text": ""}, [{"type": "text_delta", "text": block["text"]}]
    if block["type"] == "thinking":
        return {**block, "thinking": "", "signature": ""}, [
            {"type": "thinking_delta", "thinking": block["thinking"]},
            {"type": "signature_delta", "signature": block["signature"]},
        ]
    return {**block, "input": {}}, [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}]


def event(kind: str, **fields: object) -> str:
    return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n"
