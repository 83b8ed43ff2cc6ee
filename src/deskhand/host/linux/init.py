"""The first process of a sandbox. It starts one command after another there, so that only the first waits for set-up.

As pid 1 it cannot be killed or stopped from inside, and every orphan comes to it. Its stdin is a socket on which the
daemon sends a channel for each command. On that channel the command's reaper sends descriptors and an order; it gets a
pidfd, the seccomp listener and a socket that lists this network's sockets, then the exit code. The channel closes when
the last process is gone.

Its loopback is not the computer's, and a socket stays in the network where it was made. So this also makes sockets and
hands them out over the order's fourth descriptor: one that listens for the proxy, and one for each inward connection.
"""

import contextlib
import json
import os
import resource
import select
import socket
import sys
from typing import Any

from deskhand.host import spawning
from deskhand.host.linux import kernel, restrictions

CONNECT_SECONDS = 5
NETLINK, SOCK_DIAG = 16, 4


def _start(order: dict[str, Any], streams: list[int], network: socket.socket | None) -> tuple[int, list[int]]:
    """The pid, and the descriptors that the reaper needs."""
    try:
        if network and order["proxy_port"]:
            with socket.create_server(("127.0.0.1", order["proxy_port"])) as proxy:
                socket.send_fds(network, [b"+"], [proxy.fileno()])
        if order["restrictions"]:
            pid, *given = restrictions.start(order["restrictions"], lambda: spawning.spawn(order, streams))
            if order["restrictions"]["direct"] is not None:
                with contextlib.suppress(OSError):  # Some kernels are built without it.
                    given.append(socket.socket(NETLINK, socket.SOCK_RAW, SOCK_DIAG).detach())
        else:
            pid, given = spawning.spawn(order, streams), []
    except OSError as error:
        spawning.could_not_start(streams[2], error)
        return 0, []
    return pid, [kernel.syscall(kernel.PIDFD_OPEN, pid or 1, 0), *given]


def _connect_inward(network: socket.socket) -> bool:
    """False once the daemon's end has closed."""
    with contextlib.suppress(OSError):
        if not (port := network.recv(2)):
            return False
        for address in ("127.0.0.1", "::1"):
            with (
                contextlib.suppress(OSError),
                socket.create_connection((address, int.from_bytes(port)), CONNECT_SECONDS) as inside,
            ):
                socket.send_fds(network, [b"+"], [inside.fileno()])
                return True
        network.send(b"-")
        return True
    return False


def _serve(channel: socket.socket, woken: int) -> None:
    if not (descriptors := spawning.receive_descriptors(channel)):
        return
    with contextlib.ExitStack() as stack:
        network = stack.enter_context(socket.socket(fileno=descriptors.pop())) if len(descriptors) > 3 else None
        with channel.makefile("rb") as lines:
            order = json.loads(lines.readline())
        order["environment"]["TMPDIR"] = "/tmp"
        pid, given = _start(order, descriptors, network)
        socket.send_fds(channel, [b"+" if pid else b"-"], given)
        for descriptor in (*descriptors, *given):
            os.close(descriptor)
        watched = [woken, channel.fileno(), *([network.fileno()] if network else [])]
        while True:
            ended, has_children = spawning.reap()
            if pid in ended:
                channel.sendall(b"%d\n" % ended[pid])
            if not has_children:
                return
            ready = select.select(watched, [], [])[0]
            if woken in ready:
                os.read(woken, 4096)
            if channel.fileno() in ready:
                raise ConnectionResetError
            if network and network.fileno() in ready and not _connect_inward(network):
                watched.pop()


def main() -> None:
    """When this returns, the kernel kills all that is left in the sandbox."""
    network, hard = os.open("/proc/self/ns/net", os.O_RDONLY), resource.getrlimit(resource.RLIMIT_NPROC)[1]
    if tasks := int(sys.argv[1]):  # They are counted for each user namespace.
        resource.setrlimit(resource.RLIMIT_NPROC, (tasks := tasks if hard < 0 else min(tasks, hard), tasks))
    kernel.prctl(kernel.PR_SET_DUMPABLE, 0)  # No command may look into this process, which is not restricted.
    spawning.ignore_signals()
    woken = spawning.wake_on_child_exit()
    with socket.socket(fileno=0) as daemon, contextlib.suppress(ConnectionError):
        with open("/proc/self/mountinfo", "rb") as mounts, open(os.devnull, "wb") as nothing:
            os.dup2(nothing.fileno(), 1)
            os.dup2(nothing.fileno(), 2)
            socket.send_fds(daemon, [b"+"], [mounts.fileno(), network])
            os.close(network)
        while channels := spawning.receive_descriptors(daemon):
            with socket.socket(fileno=channels[0]) as channel:
                _serve(channel, woken)
