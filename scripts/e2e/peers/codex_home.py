"""A project and a CODEX_HOME that point the real Codex at the scripted model."""

import json
import os
import shutil
import subprocess
from pathlib import Path
from typing import Any

CONFIG = """\
model_provider = "scripted"
chatgpt_base_url = "{url}/backend-api/"
check_for_update_on_startup = false
sandbox_mode = "{sandbox}"
approval_policy = "{approval}"
{top}
[analytics]
enabled = false
[feedback]
enabled = false
[features]
apps = false
plugins = false
daemon_updates = false
enable_request_compression = false
{features}
[model_providers.scripted]
name = "OpenAI"
base_url = "{url}/v1"
wire_api = "responses"
env_key = "SCRIPTED_API_KEY"
supports_websockets = {websocket}
request_max_retries = 0
stream_max_retries = 0
[projects.{project}]
trust_level = "trusted"
{tables}
"""
SAMPLE_FILES = {
    "README.md": "# Demo\n",
    "src/main.rs": 'fn main() {\n    println!("hello");\n}\n',
    "src/lib.rs": "pub fn answer() -> u32 {\n    41\n}\n",
}


def prepare(scenario: dict[str, Any], root: Path, codex_home: Path, port: int) -> tuple[Path, dict[str, str]]:
    """Creates the project folder and config.toml; returns the folder and Codex's environment."""
    project = root / scenario.get("project", "demo-app")
    for name, text in scenario.get("files", SAMPLE_FILES).items():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(text, encoding="utf-8")
    env = {
        "PATH": os.environ["PATH"],
        "HOME": str(root),
        "CODEX_HOME": str(codex_home),
        "LANG": "C.UTF-8",
        "TERM": "xterm-256color",
        "SCRIPTED_API_KEY": "made-up",
        **scenario.get("env", {}),
    }
    branch = scenario.get("branch", "main")
    if branch and shutil.which("git") and not (project / ".git").exists():
        subprocess.run(["git", "init", "-q", "-b", branch], cwd=project, env=env, check=True)

    def lines(key: str) -> str:
        return "\n".join(scenario.get(key, []))

    codex_home.mkdir(parents=True, exist_ok=True)
    (codex_home / "config.toml").write_text(
        CONFIG.format(
            url=f"http://127.0.0.1:{port}",
            project=json.dumps(str(project)),
            websocket=json.dumps(scenario.get("transport", "websocket") == "websocket"),
            sandbox=scenario.get("sandbox", "danger-full-access"),
            approval=scenario.get("approval", "never"),
            top=lines("config"),
            features=lines("features"),
            tables=lines("config_tables"),
        ),
        encoding="utf-8",
    )
    return project, env
