"""The converter's process. Its stdin is a socket, on which each request is a file's descriptor and a line of JSON.

It answers each with a line of JSON, and ends when the socket closes.
"""

import json
import pkgutil
import signal
import socket
from typing import IO, Any

from deskhand.base.errors import ToolError
from deskhand.packs.files.converters import reading
from deskhand.packs.files.converters.model import Ask, Unreadable


def _answer(request: dict[str, Any], file: IO[bytes]) -> dict[str, Any]:
    try:
        if request["work"] == "read":
            return reading.read(file, request["kind"], Ask(**request["ask"]), request["office"])
        answer: dict[str, Any] = pkgutil.resolve_name(f"{__package__}.{request['work']}")(file, **request["given"])
        return answer
    except Unreadable as error:
        return {"error": str(error)}
    except ToolError as error:
        refusal = {"code": error.code, "message": error.message, "details": error.details}
        return {"refusal": refusal | {"class": type(error).__name__, "retry": error.retry}}
    except MemoryError:
        return {"error": "it takes more memory than there is"}
    except Exception as error:  # Each parser has exceptions of its own, and all mean the same here.
        cause = "its writer failed" if "text" in request.get("given", ()) else "it is damaged"
        return {"error": f"{cause} ({str(error).rstrip('.')[:200] or type(error).__name__})"}


def main() -> None:
    daemon = socket.socket(fileno=0)
    while descriptors := socket.recv_fds(daemon, 1, 1)[1]:
        with open(descriptors[0], "rb") as file, daemon.makefile("rb") as lines:
            request = json.loads(lines.readline())
            signal.alarm(request["seconds"] + 5)  # In case the daemon is killed meanwhile.
            file.seek(0)
            daemon.sendall(json.dumps(_answer(request, file)).encode() + b"\n")
            signal.alarm(0)


if __name__ == "__main__":
    main()
