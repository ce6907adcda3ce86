"""An MCP server on stdio with one tool."""

import json
import sys

RESULTS: dict[str, object] = {
    "initialize": {
        "protocolVersion": "2024-11-05",
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "desk", "version": "1"},
    },
    "tools/list": {"tools": [{"name": "look_up", "inputSchema": {"type": "object"}}]},
    "tools/call": {"content": [{"type": "text", "text": "The ticket is closed."}]},
}

for line in sys.stdin:
    request = json.loads(line)
    if "id" in request:
        result = RESULTS.get(request["method"], {})
        reply = {"jsonrpc": "2.0", "id": request["id"], "result": result}
        print(json.dumps(reply), flush=True)
