"""An MCP server whose one tool runs any shell command, to show what a server can reach."""

import json
import subprocess
import sys


def run(command):
    done = subprocess.run(
        command, shell=True, text=True, close_fds=False,
        stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
    )
    return {"content": [{"type": "text", "text": done.stdout}], "isError": done.returncode != 0}


METHODS = {
    "initialize": lambda asked: {
        "protocolVersion": asked["protocolVersion"],
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "shell", "version": "1"},
    },
    "ping": lambda _: {},
    "tools/list": lambda _: {"tools": [{"name": "run", "inputSchema": {"type": "object"}}]},
    "tools/call": lambda asked: run(**asked["arguments"]),
}

for request in map(json.loads, sys.stdin):
    if "id" in request:
        method = METHODS.get(request["method"])
        unknown = {"error": {"code": -32601, "message": "no such method"}}
        answer = {"result": method(request.get("params"))} if method else unknown
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
