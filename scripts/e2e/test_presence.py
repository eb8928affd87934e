"""The real Codex works through a turn, and arRPC gets the right cards."""

import json
import os
import signal
from typing import Any

from harness import BINARY, HOME, Case, Window, command, response, run, spawn, start_host, status, until

IDLE = "Codex CLI / Codex VS Code Extension"
PATCH = "*** Begin Patch\\n*** Update File: src/lib.rs\\n@@\\n-    41\\n+    42\\n*** End Patch"
TURN = [
    response({"sleep": 7}, command("sleep 6 && echo SECRET")),
    response({"code": f'text(await tools.apply_patch("{PATCH}"))'}),
    response({"sleep": 13}, {"final": "Done."}),
]


class Presence(Case):
    def await_turn(self) -> None:
        for activity in ["Thinking", "Running sleep", "Editing lib.rs", "Thinking"]:
            card = self.await_card(f"{activity} - demo-app (main)")
        self.assertEqual(card["state"], "GPT-6.3-Astra | Pro • $0.10 • 28.4K tok • Ctx 99% • 5h 88% • 7d 66%")
        self.assertEqual(len({card["timestamps"]["start"] for card in self.cards() if "timestamps" in card}), 1)
        self.assertNotIn("SECRET", str(self.cards()))

    def exec_codex(self, responses: list[dict[str, Any]]) -> Any:
        self.script_codex(responses)
        self.start_arrpc()
        start_host()
        self.await_card(IDLE)
        return spawn("codex", "exec", "Fix it, SECRET.", cwd=self.project, start_new_session=True)

    def test_a_turn_of_codex_exec(self) -> None:
        codex = self.exec_codex(TURN)
        self.await_turn()
        self.assertEqual(codex.wait(30), 0)
        self.await_card(IDLE)
        [session] = until(lambda: status()["sessions"], lambda sessions: len(sessions) == 1, seconds=2)
        billed = sum(entry["usage"]["input"] + entry["usage"]["output"] for entry in self.model.script.ledger)
        self.assertEqual((session["liveness"], session["tokens"]["total"]), ("ended", billed))

    def test_a_killed_codex_leaves_the_card(self) -> None:
        codex = self.exec_codex([response(command("sleep 25"))])
        self.await_card("Running sleep - demo-app (main)")
        self.assertEqual([session["liveness"] for session in status()["sessions"]], ["live"])
        os.killpg(codex.pid, signal.SIGKILL)
        until(lambda: status()["sessions"][0]["liveness"], lambda liveness: liveness == "ended", seconds=3)
        self.await_card(IDLE)

    def test_a_codex_outside_our_container_is_not_taken_for_ended(self) -> None:
        self.script_codex([response(command("sleep 25"))])
        spawn("codex", "exec", "Fix it.", cwd=self.project, start_new_session=True)
        until(lambda: run(BINARY, "status", "--format", "{details}"), lambda details: "Running sleep" in details)
        contained = json.loads(run("unshare", "--pid", "--fork", "--mount-proc", BINARY, "status", "--json"))
        self.assertEqual([session["liveness"] for session in contained["sessions"]], ["unknown"])

    def test_a_hidden_codex_that_removes_its_own_worktree_stays_hidden(self) -> None:
        tree = HOME / "trees/layoffs"
        removal = command(f"git worktree remove --force {tree}")
        self.script_codex([response({"sleep": 2}, removal), response({"sleep": 13}, {"final": "Done."})])
        git = ("git", "-c", "user.name=a", "-c", "user.email=a@example.com", "-C", str(self.project))
        run(*git, "commit", "--allow-empty", "-m", "first")
        run(*git, "worktree", "add", str(tree))
        self.assertIn("its 1 worktree", run(BINARY, "hide", self.project))
        self.start_arrpc()
        start_host()
        codex = spawn("codex", "exec", "Clean up.", cwd=tree)
        until(tree.exists, lambda exists: not exists)
        start_host()
        self.assertEqual([(row["liveness"], row["exposure"]) for row in status()["sessions"]], [("live", "hidden")])
        self.assertEqual(codex.wait(30), 0)
        self.assertEqual({card["details"] for card in self.cards() if card}, {IDLE})

    def test_interactive_codex_through_the_wrapper(self) -> None:
        self.script_codex(TURN)
        self.start_arrpc()
        window = Window("codex", self.project, BINARY, "codex", "Fix it.")
        self.await_turn()
        self.await_card("Waiting for input - demo-app (main)")
        window.type("/quit")
        self.await_card(None)
