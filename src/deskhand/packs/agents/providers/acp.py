"""Any agent that speaks the Agent Client Protocol, version 1."""

import asyncio
import itertools
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from deskhand import __version__
from deskhand.base.tasks import temporary_folder
from deskhand.packs.agents.providers.provider import SERVER, Model, Offer, Provider, Turn
from deskhand.packs.agents.records import Access, Usage
from deskhand.packs.agents.running.faults import LOGGED_OUT, Fault
from deskhand.packs.agents.running.programs import ANSWER_SECONDS, Pipes, Programs

AUTH_REQUIRED, METHOD_NOT_FOUND = -32000, -32601
LOOKS, EDITS = ("read", "search", "think"), ("edit", "delete", "move")
TEXT_LIMIT = 1_000_000


class Connection:
    """The client's end. It offers no files and no terminal, and answers every request at once."""

    def __init__(self, line: Pipes) -> None:
        self._line, self._events, self._numbers = line, line.events(), itertools.count()
        self.turn: Turn | None = None
        """Set once the prompt goes out. What comes before is a replay of earlier turns."""
        self.said = ""
        self._calls: dict[str, dict[str, Any]] = {}

    async def ask(self, method: str, **params: Any) -> dict[str, Any]:
        self._line.send({"jsonrpc": "2.0", "id": (number := next(self._numbers)), "method": method, "params": params})
        async for message in self._events:
            match message:
                case {"method": "session/request_permission", "id": asked, "params": dict(request)}:
                    self._line.send({"jsonrpc": "2.0", "id": asked, "result": {"outcome": self._decide(request)}})
                case {"method": _, "id": asked}:
                    error = {"code": METHOD_NOT_FOUND, "message": "Nobody is there to answer."}
                    self._line.send({"jsonrpc": "2.0", "id": asked, "error": error})
                case {"method": "session/update", "params": {"update": dict(update)}} if self.turn:
                    await self._take(self.turn, update)
                case {"id": answered, "error": dict(error)} if answered == number:
                    fault = Fault.reported(f"{error.get('message')} {error.get('data') or ''}")
                    raise Fault(LOGGED_OUT, fault.message) if error.get("code") == AUTH_REQUIRED else fault
                case {"id": answered} if answered == number:
                    return dict(message.get("result") or {})
        raise await self._line.broke_off()

    async def greet(self) -> dict[str, Any]:
        client = {"name": "deskhand", "version": __version__}
        greeting = await self.ask("initialize", protocolVersion=1, clientCapabilities={}, clientInfo=client)
        if greeting.get("protocolVersion") != 1:
            raise Fault("provider_unusable", "It does not speak version 1 of the Agent Client Protocol.")
        return dict(greeting.get("agentCapabilities") or {})

    def _decide(self, request: dict[str, Any]) -> dict[str, str]:
        asked = request.get("toolCall", {})
        call = self._calls.get(asked.get("toolCallId"), {}) | asked
        allowed = self.turn is not None and _is_allowed(self.turn, call)
        if self.turn:
            self.turn.report.note(f"It asked for {call.get('title')}, which was {'allowed' if allowed else 'refused'}.")
        for option in request.get("options", ()):
            if option.get("kind") == ("allow_once" if allowed else "reject_once"):
                return {"outcome": "selected", "optionId": option["optionId"]}
        return {"outcome": "cancelled"}

    async def _take(self, turn: Turn, update: dict[str, Any]) -> None:
        match update:
            case {"sessionUpdate": "agent_message_chunk", "content": {"text": str(text)}}:
                self.said = (self.said + text)[:TEXT_LIMIT]
            case {"sessionUpdate": "tool_call" | "tool_call_update", "toolCallId": str(key)}:
                if key not in self._calls:
                    turn.report.note(self.said)
                    self.said = ""
                    self._calls[key] = call = {"kind": update.get("kind") or "other", "title": update.get("title", "")}
                    changes = call["kind"] not in LOOKS and not _is_ours(call)
                    await turn.report.began(key, call["kind"], call["title"], changes=changes)
                if update.get("status") in ("completed", "failed"):
                    await turn.report.ended(key)


def _is_ours(call: Mapping[str, Any]) -> bool:
    """The protocol does not say whose a tool is. Agents put the server's name in the title."""
    return call.get("kind", "other") == "other" and SERVER in str(call.get("title"))


def _is_allowed(turn: Turn, call: Mapping[str, Any]) -> bool:
    spec, kind = turn.spec, call.get("kind")
    if kind == "execute":
        return spec.own_shell and (spec.confined or spec.access is Access.FULL)
    places = [Path(turn.programs.cwd, place["path"]).resolve() for place in call.get("locations") or ()]
    inside = spec.access is Access.FULL or all(any(map(place.is_relative_to, turn.folders)) for place in places)
    return _is_ours(call) or (inside and (kind in LOOKS or (kind in EDITS and spec.writes)))


def _option(session: Mapping[str, Any], category: str) -> dict[str, Any]:
    return next((each for each in session.get("configOptions") or () if each.get("category") == category), {})


def _choices(option: Mapping[str, Any]) -> Iterator[dict[str, str]]:
    for choice in option.get("options", ()):
        yield from choice.get("options", [choice])


class Acp(Provider):
    install = "Install it, or mend its entry in the setting agents.acp."

    def __init__(self, name: str, command: Sequence[str], files: Sequence[str] = ()) -> None:
        self.name = self.title = name
        self.program, *self._arguments = command
        self.log_in = f"The person can run `{self.program}` and log in there."
        self._files = files

    async def survey(self, program: str, programs: Programs) -> Offer:
        try:
            async with (
                temporary_folder() as empty,
                asyncio.timeout(ANSWER_SECONDS),
                programs.start([program, *self._arguments]) as line,
            ):
                await (connection := Connection(line)).greet()
                session = await connection.ask("session/new", cwd=empty, mcpServers=[])
        except Fault as fault:
            raise self.logged_out() if fault.code == LOGGED_OUT else self.broken(fault.message) from None
        except TimeoutError:
            raise self.broken(f"it gave no answer in {ANSWER_SECONDS} s.") from None
        levels = tuple(choice["value"] for choice in _choices(_option(session, "thought_level")))
        models = [Model(choice["value"], choice["name"], levels) for choice in _choices(_option(session, "model"))]
        # Usage is optional in the protocol, and agents that give it disagree on what it covers.
        return Offer(models, levels, counts_tokens=False)

    def write_config(self, turn: Turn) -> dict[str, str]:
        """Write the program's files, and give its variables. This blocks."""
        if not turn.spec.confined:
            return {}
        for name in self._files:
            turn.home.lend(name.removeprefix("~/"), Path(name).expanduser())
        places = {"CONFIG": ".config", "DATA": ".local/share", "STATE": ".local/state", "CACHE": ".cache"}
        return {"HOME": turn.home.path} | {f"XDG_{kind}_HOME": turn.home.folder(name) for kind, name in places.items()}

    def command(self, turn: Turn) -> list[str]:
        return [turn.program, *self._arguments]

    async def work(self, turn: Turn) -> str:
        variables = await asyncio.to_thread(self.write_config, turn)
        async with turn.programs.start(self.command(turn), variables) as line:
            session_id = await self._open(connection := Connection(line), turn)
            connection.turn, prompt = turn, [{"type": "text", "text": turn.prompt}]
            ending = await connection.ask("session/prompt", sessionId=session_id, prompt=prompt)
            turn.report.note(connection.said)
            self.report_usage(turn, ending.get("usage") or {})
        if (reason := ending.get("stopReason")) != "end_turn":
            raise Fault("provider_stopped", f"The provider ended the turn early: {reason}.")
        return connection.said

    def report_usage(self, turn: Turn, counts: Mapping[str, int]) -> None:
        """The protocol defines these as the session's totals."""
        output = (counts.get("outputTokens") or 0) + (counts.get("thoughtTokens") or 0)
        if total := counts.get("totalTokens"):
            cached = counts.get("cachedReadTokens") or 0
            turn.report.used_in_all(Usage(input=max(total - output, 0), cached=cached, output=output))

    async def _open(self, connection: Connection, turn: Turn) -> str:
        can = await connection.greet()
        variables = [{"name": name, "value": value} for name, value in turn.server_variables.items()]
        server = {"name": SERVER, "command": turn.server[0], "args": turn.server[1:], "env": variables}
        setting: dict[str, Any] = {"cwd": turn.programs.cwd, "mcpServers": [server]}
        resumes = (can.get("sessionCapabilities") or {}).get("resume") is not None
        if session_id := turn.conversation:
            session = await connection.ask(
                f"session/{'resume' if resumes else 'load'}", sessionId=session_id, **setting
            )
        else:
            session_id = (session := await connection.ask("session/new", **setting))["sessionId"]
        await turn.report.opened(session_id if resumes or can.get("loadSession") else None)
        for category, value in (("model", turn.spec.model), ("thought_level", turn.spec.reasoning)):
            if value and (option := _option(session, category)).get("currentValue") != value:
                if not option:
                    raise Fault("invalid_request", f"{self.title} offers no way to choose {value}.")
                change = {"sessionId": session_id, "configId": option["id"], "value": value}
                session = await connection.ask("session/set_config_option", **change)
        return str(session_id)
