"""How a turn of each real agent ends: done, failed or interrupted."""

import json
import time

from harness import BINARY, HOME, Case, Window, response, run, start_host, status, until
from peers import anthropic_api, gemini_api, mock_models, plays
from peers.plays import Json, Turn
from test_agents import PROGRAMS, SHOP

USAGE_LIMIT = {"type": "usage_limit_reached", "message": "The usage limit has been reached", "plan_type": "plus"}


def await_state(kind: str, attention: str | None = None, failure: str | None = None) -> None:
    def states() -> list[tuple[str, str | None, str | None]]:
        return [(own["activity"]["kind"], own["attention"], own["failure"]) for own in status()["sessions"]]

    until(states, lambda seen: seen == [(kind, attention, failure)])


def interrupt(window: Window) -> None:
    await_state("thinking")
    window.press("Escape")
    await_state("waiting")
    # An agent may say that it is idle before it has written how the turn ended.
    time.sleep(1)
    assert status()["sessions"][0]["attention"] is None


class Refusals(mock_models.Handler):
    """Answers `play:bad`, `play:spent` and `play:slow` as their names say."""

    def answer_anthropic(self, request: Json) -> None:
        if not self.misbehaves(request, anthropic_api.conversation(request)):
            super().answer_anthropic(request)

    def answer_gemini(self, request: Json, model: str, method: str) -> None:
        if not self.misbehaves(request, gemini_api.conversation(request)):
            super().answer_gemini(request, model, method)

    def misbehaves(self, request: Json, conversation: list[Turn]) -> bool:
        asked = plays.MARKER.findall(" ".join(turn.text for turn in conversation))
        match asked[-1] if asked and request.get("tools") else None:
            case "bad":
                self.refuse(400, {})
            case "spent":
                reset = str(int(time.time()) + 9000)
                self.refuse(429, {"status": "rejected", "representative-claim": "five_hour", "reset": reset})
            case "slow":
                time.sleep(120)
            case _:
                return False
        return True

    def refuse(self, code: int, limits: dict[str, str]) -> None:
        self.send_response(code)
        self.send_header("content-type", "application/json")
        for name, value in limits.items():
            self.send_header(f"anthropic-ratelimit-unified-{name}", value)
        self.end_headers()
        self.wfile.write(json.dumps({"type": "error", "error": {"type": "api_error", "message": "scripted"}}).encode())


class Attention(Case):
    def is_done_until_focused(self, name: str) -> None:
        await_state("waiting", "done")
        until(lambda: status()["sessions"][0]["tmux"], lambda window: window == "work:0")
        self.assertIn("Selected tmux pane", run(BINARY, "sessions", "focus", name))
        self.assertIsNone(status()["sessions"][0]["attention"])

    def prepare_claude(self) -> None:
        self.script_agents()
        self.subscribe_claude()
        self.models.RequestHandlerClass = Refusals

    def test_codexs_turns(self) -> None:
        self.script_codex(
            [
                response({"final": "Finished."}),
                {"for": "structured", "items": [{"final": '{"title":"Round the cart total"}'}]},
                {"status": 400, "error": {"message": "scripted"}},
                response({"sleep": 120}),
                {"status": 429, "error": USAGE_LIMIT},
            ]
        )
        host = start_host()
        window = Window("work", self.project, "codex", "go")
        until(lambda: [own["title"] for own in status()["sessions"]], lambda seen: seen == ["Round the cart total"])
        self.is_done_until_focused("cart")
        window.type("be refused")
        await_state("waiting", "failed", "error")
        window.type("take long")
        interrupt(window)
        window.type("hit the limit")
        await_state("waiting", "failed", "limit")

        host.terminate()
        host.wait()
        self.assertIn("Failed: limit · codex in demo-app (main): Round the cart total", run(BINARY, "next"))
        start_host()
        await_state("waiting")

    def test_claudes_turns(self) -> None:
        self.prepare_claude()
        start_host()
        window = Window("work", SHOP, "claude", "play:hello")
        self.is_done_until_focused("shop")
        window.type("play:bad")
        await_state("waiting", "failed", "error")
        window.type("play:slow")
        interrupt(window)
        window.press("C-u")
        window.type("play:spent")
        await_state("waiting", "failed", "limit")
        self.assertIn("Failed: limit · claude in shop", run(BINARY, "next"))
        await_state("waiting")

    def test_claudes_question_of_trust(self) -> None:
        self.prepare_claude()
        (HOME / "new").mkdir()
        start_host()
        Window("work", HOME / "new", "claude").shows("trust")
        await_state("waiting", "question")

    def finishes_and_then_fails(self, agent: str) -> None:
        self.script_agents()
        self.models.RequestHandlerClass = Refusals
        start_host()
        window = Window("work", SHOP, *PROGRAMS[agent], "play:hello")
        self.is_done_until_focused("shop")
        window.type("play:bad")
        await_state("waiting", "failed", "error")

    def test_pis_turns(self) -> None:
        self.finishes_and_then_fails("pi")

    def test_omps_turns(self) -> None:
        self.finishes_and_then_fails("omp")

    def test_opencodes_turns(self) -> None:
        self.finishes_and_then_fails("opencode")

    def test_geminis_turns(self) -> None:
        self.finishes_and_then_fails("gemini")

    def test_copilots_turns(self) -> None:
        self.finishes_and_then_fails("copilot")
