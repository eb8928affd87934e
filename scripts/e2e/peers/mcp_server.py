"""An MCP server on standard input and output, with one tool."""

import json
import sys
from typing import Any


def result(request: dict[str, Any]) -> dict[str, Any]:
    match request["method"]:
        case "initialize":
            version = request["params"]["protocolVersion"]
            server = {"name": "docs", "version": "1"}
            return {"protocolVersion": version, "capabilities": {"tools": {}}, "serverInfo": server}
        case "tools/list":
            schema = {"type": "object", "properties": {"topic": {"type": "string"}}}
            return {"tools": [{"name": "lookup", "description": "Finds a page.", "inputSchema": schema}]}
        case "tools/call":
            return {"content": [{"type": "text", "text": f"All about the {request['params']['arguments']['topic']}."}]}
    return {}


for request in map(json.loads, sys.stdin):
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result(request)}), flush=True)
