"""The command itself. To the shell it is the program: it passes signals on, stops with it, and ends as it did."""

import contextlib
import os
import resource
import secrets
import signal
import socket
import sys
import threading
import traceback
from collections.abc import Callable
from typing import TYPE_CHECKING

from deskhand import daemon_connect, terminal
from deskhand.base.errors import Unavailable
from deskhand.packs.run.keeper import Keeper, Line, Message, is_stopped

if TYPE_CHECKING:
    from deskhand.packs.run.enclosure import Enclosure

FROM_TERMINAL = (signal.SIGINT, signal.SIGQUIT, signal.SIGTSTP, signal.SIGWINCH)
PASSED_ON = (*FROM_TERMINAL, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2)


def run(argv: list[str], label: str, enclosure: "Enclosure | None") -> int:
    folder, run_id = daemon_connect.state_folder(), f"run_{secrets.token_hex(8)}"
    hello: Message = {"pack": "run", "id": run_id, "label": label, "argv": argv, "cwd": os.getcwd()}
    hello |= {"path": os.environ.get("PATH", ""), "sandbox": enclosure and enclosure.needs}
    (daemon := Line(daemon_connect.connect(folder))).send(**hello)
    plan = _plan(daemon)
    if plan["obstacle"]:
        terminal.aside(f"deskhand: what it does here cannot be undone: {plan['obstacle']}.")
    environment = enclosure.environment(run_id, plan) if enclosure else dict(os.environ)
    environment[daemon_connect.RUN_VARIABLE] = f"{run_id} {folder}"
    order = {"argv": plan["argv"], "environment": environment, "cwd": hello["cwd"]}
    order["terminal"] = bool(enclosure and enclosure.needs["terminal"])
    ours, theirs = socket.socketpair()
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, PASSED_ON)
    if not os.fork():
        try:
            ours.close()
            Keeper(daemon, Line(theirs), hello, plan).keep(order, enclosure.for_keeper() if enclosure else [], mask)
        except Exception:
            with open(
                daemon_connect.open_private(f"{folder}/logs", "crash.log", os.O_WRONLY | os.O_APPEND), "w"
            ) as log:
                traceback.print_exc(file=log)
        finally:
            os._exit(0)
    theirs.close()
    daemon.socket.close()
    with enclosure.serving(run_id, plan) if enclosure else contextlib.nullcontext():
        code, said = _attend(Line(ours), enclosure)
    for text in said:
        terminal.aside(f"deskhand: {text}")
    return _end_as(code)


def _plan(daemon: Line) -> Message:
    while message := daemon.next():
        if "plan" in message:
            return dict(message["plan"])
        if "error" in message:
            raise Unavailable("not_run", message["error"])
        terminal.aside(f"deskhand: {message['say']}")
    raise Unavailable("not_run", "Deskhand did not take the program on. Run `deskhand restart`, and try again.")


def _attend(keeper: Line, enclosure: "Enclosure | None") -> tuple[int, list[str]]:
    """Gives the program's exit code, and what to tell the person once the terminal is theirs again."""

    def pass_on(number: int) -> None:
        if not (enclosure and number == signal.SIGWINCH and enclosure.terminal.resize()):
            keeper.send(signal=number)

    threading.Thread(target=_watch_signals, args=(pass_on, enclosure is None), daemon=True).start()
    said: list[str] = []
    while message := keeper.next():
        if "exit" in message:
            return message["exit"], said
        if "stopped" in message and not is_stopped(message["stopped"]):  # Both were stopped, and have been continued.
            keeper.send(continued=True)
        elif "stopped" in message:
            with enclosure.terminal.given_back() if enclosure else contextlib.nullcontext():
                _raise(signal.SIGTSTP)
            # `fg` has continued a program in this group already, and it may have been stopped again since.
            keeper.send(continued=True, signal=signal.SIGCONT if enclosure or not _is_in_foreground() else None)
        elif "say" in message and message["say"] not in said:
            said.append(message["say"])
    return 1, [*said, "The process that recorded the program has ended early. See `deskhand logs crash`."]


def _watch_signals(pass_on: Callable[[int], None], shares_terminal: bool) -> None:
    """What the terminal sends to both must not reach the program twice."""
    while True:
        if sys.platform == "darwin":  # It does not say who sent a signal.
            number = signal.sigwait(PASSED_ON)
            is_typed = number in FROM_TERMINAL and _is_in_foreground()
        else:
            sent = signal.sigwaitinfo(PASSED_ON)
            number, is_typed = sent.si_signo, sent.si_signo in FROM_TERMINAL and not sent.si_pid
            with contextlib.suppress(OSError):  # The program may signal its whole group.
                is_typed |= bool(sent.si_pid) and os.getpgid(sent.si_pid) == os.getpgrp() != os.getpgid(os.getppid())
        if not (is_typed and shares_terminal):
            pass_on(number)


def _is_in_foreground() -> bool:
    with contextlib.suppress(OSError), open("/dev/tty", "rb") as tty:
        return os.tcgetpgrp(tty.fileno()) == os.getpgrp()
    return False


def _raise(number: int) -> None:
    """Have a signal do to this process what it does by default."""
    if number != signal.SIGKILL:
        signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)  # While it is blocked, so that it counts once with one that is still pending.
    signal.pthread_sigmask(signal.SIG_SETMASK, signal.pthread_sigmask(signal.SIG_UNBLOCK, [number]))


def _end_as(code: int) -> int:
    if code < 0:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        _raise(-code)
    return 128 - code if code < 0 else code
