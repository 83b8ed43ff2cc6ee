"""An agent's MCP server on stdio: it passes bytes to the agent's proxy and back. It runs from its source text."""

import os
import socket
import sys
import threading


def main() -> None:
    proxy = socket.create_connection(("127.0.0.1", int(sys.argv[1])))
    proxy.sendall(b"DESKHAND " + os.environb[b"DESKHAND_TOKEN"] + b"\r\n\r\n")

    def send() -> None:
        while data := os.read(0, 65536):
            proxy.sendall(data)
        os._exit(0)

    threading.Thread(target=send, daemon=True).start()
    while data := proxy.recv(65536):
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    main()
