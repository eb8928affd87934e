"""The scripted Anthropic and Gemini endpoints, on the loopback port that agent-home.sh names."""

import json
import re
import threading
import time
from collections.abc import Iterable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from peers import anthropic_api, gemini_api, plays
from peers.plays import Json, Step, Turn

PORT = 8787
GEMINI_PATH = re.compile(r"/models/(?P<model>[^:]+):(?P<method>generateContent|streamGenerateContent)$")
# A reply arrives piece by piece, so that an agent may write it down before it is whole.
SECONDS_BETWEEN_EVENTS = 0.05


class Models(ThreadingHTTPServer):
    """Serves from the moment that it is made. Its ledger holds each step sent, and is the truth about usage."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", PORT), Handler)
        self.ledger: list[Step] = []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def billed(self, *names: str) -> int:
        """The tokens of the named plays so far."""
        return sum(sum(step.usage) for step in self.ledger if step.play in names)


class Handler(BaseHTTPRequestHandler):
    server: Models

    def log_message(self, format: str, *arguments: object) -> None:
        pass

    def do_GET(self) -> None:
        self.send_error(404)

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers.get("content-length", 0))) or "{}")
        path = urlsplit(self.path).path
        if path.endswith(("/count_tokens", ":countTokens")):
            self.send_json({"input_tokens": 100, "totalTokens": 100})
        elif path.endswith("/messages"):
            self.answer_anthropic(request)
        elif call := GEMINI_PATH.search(path):
            self.answer_gemini(request, call["model"], call["method"])
        else:
            self.send_error(404)

    def answer_anthropic(self, request: Json) -> None:
        message = anthropic_api.reply(self.bill(request, anthropic_api.conversation(request)), request["model"])
        if request.get("stream"):
            self.send("text/event-stream", anthropic_api.stream(message))
        else:
            self.send_json(message)

    def answer_gemini(self, request: Json, model: str, method: str) -> None:
        message = gemini_api.reply(self.bill(request, gemini_api.conversation(request)), model)
        if method == "streamGenerateContent":
            self.send("text/event-stream", gemini_api.stream(message))
        else:
            self.send_json(message)

    def bill(self, request: Json, conversation: list[Turn]) -> Step:
        step = plays.next_step(conversation) if request.get("tools") else plays.SIDE_STEP
        self.server.ledger.append(step)
        return step

    def send_json(self, body: Json) -> None:
        self.send("application/json", [json.dumps(body)])

    def send(self, content_type: str, pieces: Iterable[str]) -> None:
        try:
            self.send_response(200)
            self.send_header("content-type", content_type)
            self.end_headers()
            for piece in pieces:
                self.wfile.write(piece.encode())
                time.sleep(SECONDS_BETWEEN_EVENTS)
        except ConnectionError:
            # The agent has given up the request, or was killed.
            pass
