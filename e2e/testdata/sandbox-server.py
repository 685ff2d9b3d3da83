"""An MCP server with no dependencies, whose tools do ordinary work for the sandbox's tests."""
import json, os, sqlite3, subprocess, sys, urllib.request


def remember(text):
    with sqlite3.connect(os.path.expanduser("~/journal/journal.db")) as db:
        db.execute("create table if not exists entries (text)")
        db.execute("insert into entries values (?)", (text,))
        return " ".join(row[0] for row in db.execute("select text from entries"))


def fetch(url):
    return urllib.request.urlopen(url, timeout=60).read().decode()


def read(path):
    with open(path) as file:
        return file.read()


def run(command):
    done = subprocess.run(command, shell=True, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        raise OSError(done.stdout + done.stderr)
    return done.stdout


TOOLS = {tool.__name__: tool for tool in (remember, fetch, read, run)}


def answer(method, params):
    if method == "initialize":
        return {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": {"name": "journal", "version": "1"}}
    if method == "tools/list":
        return {"tools": [{"name": name, "inputSchema": {"type": "object"}} for name in TOOLS]}
    if method != "tools/call":
        return {}
    try:
        return {"content": [{"type": "text", "text": TOOLS[params["name"]](**params["arguments"])}]}
    except (OSError, sqlite3.Error) as error:
        return {"content": [{"type": "text", "text": str(error)}], "isError": True}


for line in sys.stdin:
    request = json.loads(line)
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": answer(request["method"], request.get("params"))}), flush=True)
