"""Claude Code, by `claude -p --output-format stream-json`."""

import asyncio
import json
import os
from pathlib import Path
from typing import Any

from deskhand.packs.agents.providers.provider import SERVER, Model, Offer, Provider, Turn
from deskhand.packs.agents.records import Access, Usage
from deskhand.packs.agents.running.faults import LOGGED_OUT, Fault
from deskhand.packs.agents.running.programs import Programs

# What says which model to use and how to reach it. Nothing else of the person's settings is taken over.
KEPT = ("model", "env", "apiKeyHelper", "effortLevel")
URLS = ("api.anthropic.com", "platform.claude.com", "console.anthropic.com", "claude.ai")
KEYS = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN")
READS, EDITS = ("Read", "Glob", "Grep"), ("Edit", "Write", "NotebookEdit")
STREAM = ("-p", "--output-format", "stream-json", "--verbose", "--strict-mcp-config", "--setting-sources", "")
QUIET = (("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),)
LOGIN = ".credentials.json"
# It retries ten times by itself, even with a bad key. Two tries leave room for renewing a token.
TRIES = 2


class ClaudeCode(Provider):
    nests = False
    name, title, program = "claude", "Claude Code", "claude"
    install = "Install it with `npm install -g @anthropic-ai/claude-code`."
    log_in = "The person can run `claude auth login`."

    @property
    def _folder(self) -> Path:
        return Path(os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude").expanduser()

    def _settings(self) -> dict[str, Any]:
        try:
            settings = json.loads((self._folder / "settings.json").read_bytes())
        except FileNotFoundError:
            return {}
        except ValueError as error:
            raise self.broken(f"{self._folder}/settings.json: {error}") from None
        return {key: settings[key] for key in KEPT if key in settings}

    async def survey(self, program: str, programs: Programs) -> Offer:
        settings = await asyncio.to_thread(self._settings)
        variables = programs.variables | settings.get("env", {})
        status = await programs.output_of([program, "auth", "status"], dict(QUIET))
        if not status.output.startswith("{"):
            raise self.broken(status.complaint or status.output)
        if not json.loads(status.output)["loggedIn"]:
            raise self.logged_out()
        request = {"type": "control_request", "request_id": "1", "request": {"subtype": "initialize"}}
        command = [program, *STREAM, "--input-format", "stream-json", "--no-session-persistence"]
        answers = await programs.output_of(command, dict(QUIET), given=json.dumps(request) + "\n")
        models = [
            Model(
                each["value"],
                each["displayName"],
                tuple(each.get("supportedEffortLevels", ())),
                alias_of=each.get("resolvedModel"),
            )
            for answer in map(json.loads, answers.output.splitlines())
            if answer["type"] == "control_response"
            for each in answer["response"]["response"]["models"]
        ]
        url = variables.get("ANTHROPIC_BASE_URL")
        in_reach = "apiKeyHelper" in settings or any(map(variables.get, KEYS)) or (self._folder / LOGIN).exists()
        return Offer(
            models,
            tuple(dict.fromkeys(level for model in models for level in model.reasoning)),
            takes_any_model=bool(url),
            urls=[url] if url else list(URLS),
            variables=list(KEYS),
            sandbox_obstacle=None
            if in_reach
            else "its login is in the keychain, or a cloud's own folder, which the sandbox closes. The person can put "
            "a token from `claude setup-token` under `env` in ~/.claude/settings.json, as CLAUDE_CODE_OAUTH_TOKEN",
        )

    def _command(self, turn: Turn) -> list[str]:
        spec, settings = turn.spec, self._settings()
        unchecked = spec.confined or spec.access is Access.FULL
        shell = ["Bash"] * (spec.own_shell and (unchecked or spec.writes))
        if not unchecked:  # Where its sandbox cannot start, a command would have to ask, and so is refused.
            settings["sandbox"] = {"enabled": True, "autoAllowBashIfSandboxed": True, "allowUnsandboxedCommands": False}
        server = {"command": turn.server[0], "args": turn.server[1:], "env": dict(turn.server_variables)}
        if spec.confined:
            turn.home.folder("claude")
            turn.home.lend(f"claude/{LOGIN}", self._folder / LOGIN)
        options = {
            "settings": turn.home.put("settings.json", json.dumps(settings)),
            "mcp-config": turn.home.put("mcp.json", json.dumps({"mcpServers": {SERVER: server}})),
            "tools": ",".join([*READS, *EDITS * spec.writes, *shell]),
            "allowedTools": ",".join([f"mcp__{SERVER}", *shell * unchecked]),
            "permission-mode": "acceptEdits" if spec.writes else "dontAsk",
            "model": spec.model,
            "effort": spec.reasoning,
            "resume": turn.conversation,
        }
        folders = ["/"] if spec.access is Access.FULL else turn.folders
        return [
            *(turn.program, *STREAM),
            *(f"--{name}={value}" for name, value in options.items() if value),
            *(f"--add-dir={folder}" for folder in folders),
        ]

    async def work(self, turn: Turn) -> str:
        variables = dict(QUIET, ENABLE_TOOL_SEARCH="false")
        variables |= {"CLAUDE_CONFIG_DIR": f"{turn.home.path}/claude"} if turn.spec.confined else {}
        # Counted by message as it goes, since a turn that is cut short has no total.
        counted: dict[str, Usage] = {}
        async with turn.programs.start(await asyncio.to_thread(self._command, turn), variables) as line:
            line.end_input(turn.prompt)
            async for event in line.events():
                match event:
                    case {"type": "system", "subtype": "init", "session_id": str(session)}:
                        await turn.report.opened(session)
                    case {"type": "system", "subtype": "api_retry", "attempt": int(attempt)}:
                        fault = Fault.reported(f"{event.get('error_status') or 'connection'} {event.get('error')}")
                        turn.report.note(f"Its request failed: {fault.message}")
                        if attempt >= (TRIES if fault.code == LOGGED_OUT else 2 * TRIES):
                            raise fault
                    case {"type": "assistant", "message": {"id": str(key), "usage": dict(usage), "content": blocks}}:
                        more = _usage(usage).beyond(before := counted.get(key, Usage()))
                        counted[key] = before + more
                        turn.report.used(more)
                        await _report_blocks(turn, blocks)
                    case {"type": "user", "message": {"content": list(blocks)}}:
                        await _report_blocks(turn, blocks)
                    case {"type": "result"}:
                        turn.report.used(_usage(event.get("usage", {})).beyond(sum(counted.values(), Usage())))
                        if event.get("is_error"):
                            words = (event.get("api_error_status"), event.get("result"), *event.get("errors", ()))
                            raise Fault.reported(" ".join(str(word) for word in words if word))
                        return str(event.get("result") or "")
            raise await line.broke_off()


def _usage(counts: dict[str, Any]) -> Usage:
    fresh, written, cached, output = (
        counts.get(f"{name}_tokens") or 0 for name in ("input", "cache_creation_input", "cache_read_input", "output")
    )
    return Usage(input=fresh + written + cached, cached=cached, output=output)


async def _report_blocks(turn: Turn, blocks: list[dict[str, Any]]) -> None:
    for block in blocks:
        match block:
            case {"type": "text", "text": str(text)}:
                turn.report.note(text)
            case {"type": "tool_use", "id": str(key), "name": str(name), "input": dict(given)}:
                detail = str(given.get("command") or given.get("file_path") or "")
                tool = name.removeprefix(f"mcp__{SERVER}__")
                await turn.report.began(key, tool, detail, changes=name in (*EDITS, "Bash"))
            case {"type": "tool_result", "tool_use_id": str(key)}:
                await turn.report.ended(key)
