"""An ACP agent with no model. A line `DO [turn, ...]` in its first prompt lists the steps of each of its turns."""

# It is started hundreds of times, so it imports little.
import json
import os
import sys
import time
import zlib

OPTIONS = [
    {
        "id": "m",
        "category": "model",
        "currentValue": "small",
        "options": [{"value": "small", "name": "Small"}, {"value": "large", "name": "Large"}],
    },
    {
        "id": "e",
        "category": "thought_level",
        "currentValue": "low",
        "options": [{"value": "low", "name": "Low"}, {"value": "high", "name": "High"}],
    },
]
MEMORY = os.path.expanduser("~/scripted/")


def send(**message):
    sys.stdout.write(json.dumps({"jsonrpc": "2.0", **message}) + "\n")
    sys.stdout.flush()


def update(kind, /, **facts):
    send(method="session/update", params={"update": {"sessionUpdate": kind, **facts}})


class Failed(Exception):
    pass


class Turn:
    """Each method is a step, and what it returns goes into the last message."""

    def __init__(self, server, prompt):
        self._server, self._prompt, self._mcp, self._last = server, prompt, None, {}

    def say(self, text):
        return text

    def echo(self):
        return self._prompt

    def options(self):
        return [option["currentValue"] for option in OPTIONS]

    def sh(self, command):
        import subprocess

        update("tool_call", toolCallId=(key := os.urandom(4).hex()), kind="execute", title="shell")
        done = subprocess.run(
            command, shell=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False
        )
        update("tool_call_update", toolCallId=key, status="completed")
        return done.stdout.strip()

    def unreported(self, command):
        os.system(command)

    def until(self, path):
        while not os.path.exists(path):
            update("plan")
            time.sleep(0.02)

    def hang(self):
        update("tool_call", toolCallId="hang", kind="think", title="hanging")
        time.sleep(600)

    def fail(self, message):
        raise Failed(message)

    def die(self, message):
        sys.exit(message)

    def ask(self, method, params):
        send(id="asked", method=method, params=params)
        return json.loads(sys.stdin.readline())

    def tools(self):
        return [tool["name"] for tool in self._rpc("tools/list")["tools"]]

    def call(self, tool, arguments):
        """`$name` stands for that field of an earlier result."""
        text = json.dumps(arguments)
        for name, value in self._last.items():
            text = text.replace(f'"${name}"', json.dumps(value))
        update("tool_call", toolCallId=os.urandom(4).hex(), title=f"deskhand_{tool}", status="completed")
        result = self._rpc("tools/call", name=tool, arguments=json.loads(text), _meta={"threadId": os.urandom(4).hex()})
        if result.get("isError"):
            message, _, contract = result["content"][0]["text"].rpartition("\nerror_contract=")
            return json.loads(contract) | {"message": message}
        self._last |= result["structuredContent"]
        return result["structuredContent"]

    def _rpc(self, method, **params):
        if self._mcp is None:
            import subprocess

            variables = {each["name"]: each["value"] for each in self._server["env"]}
            self._mcp = subprocess.Popen(
                [self._server["command"], *self._server["args"]], env=variables, stdin=-1, stdout=-1
            )
            self._rpc(
                "initialize", protocolVersion="2025-11-25", capabilities={}, clientInfo={"name": "x", "version": "0"}
            )
        self._mcp.stdin.write(
            json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode() + b"\n"
        )
        self._mcp.stdin.flush()
        return next(message for message in map(json.loads, self._mcp.stdout) if "id" in message)["result"]


def take_turn(session, server, prompt):
    with open(MEMORY + session, "r+") as file:
        if not (script := file.read()):
            file.write(script := next((line[3:] for line in prompt.split("\n") if line.startswith("DO ")), "[[]]"))
    turns = json.loads(script)
    # By checkout and script, so that starting over goes on to the next turn too.
    with open(f"{MEMORY}{zlib.crc32(f'{os.getcwd()}{turns}'.encode())}.count", "a") as file:
        steps = turns[min(file.tell(), len(turns) - 1)]
        file.write("+")
    turn = Turn(server, prompt)
    said = [getattr(turn, name)(*given) for name, *given in steps]
    text = "\n".join(each if isinstance(each, str) else json.dumps(each) for each in said if each is not None)
    update("agent_message_chunk", content={"type": "text", "text": text})
    with open(f"{MEMORY}{session}.turns", "a") as file:
        count = file.tell() + file.write("+")
    return {"stopReason": "end_turn", "usage": {"totalTokens": 110 * count, "outputTokens": 10 * count}}


def main():
    os.makedirs(MEMORY, exist_ok=True)
    server = None
    for line in sys.stdin:
        request = json.loads(line)
        params = request["params"]
        server = next(iter(params.get("mcpServers", ())), server)
        match request["method"]:
            case "initialize":
                result = {"protocolVersion": 1, "agentCapabilities": {"loadSession": "--forgetful" not in sys.argv}}
            case "session/new" if "--logged-out" in sys.argv:
                send(id=request["id"], error={"code": -32000, "message": "Who are you?"})
                continue
            case "session/new":
                open(MEMORY + (session := os.urandom(4).hex()), "x").close()
                result = {"sessionId": session, "configOptions": OPTIONS}
            case "session/load" if os.path.exists(MEMORY + params["sessionId"]):
                update("tool_call", toolCallId="replayed", kind="execute", title="from an earlier turn")
                result = {"configOptions": OPTIONS}
            case "session/set_config_option":
                next(each for each in OPTIONS if each["id"] == params["configId"])["currentValue"] = params["value"]
                result = {"configOptions": OPTIONS}
            case "session/prompt":
                try:
                    result = take_turn(params["sessionId"], server, params["prompt"][0]["text"])
                except Failed as failure:
                    send(id=request["id"], error={"code": -32603, "message": str(failure)})
                    continue
            case _:
                send(id=request["id"], error={"code": -32002, "message": "No such session"})
                continue
        send(id=request["id"], result=result)


if __name__ == "__main__":
    main()
