"""Codex, by `codex exec --json`."""

import asyncio
import contextlib
import json
import os
import tomllib
from pathlib import Path
from typing import Any

from deskhand.base.errors import ToolError
from deskhand.base.settings import MIB
from deskhand.packs.agents.providers.provider import SERVER, Model, Offer, Provider, Turn
from deskhand.packs.agents.records import Access, Usage
from deskhand.packs.agents.running.faults import Fault
from deskhand.packs.agents.running.programs import Programs
from deskhand.workspace import descriptors

# What says which model to use and how to reach it. Nothing else of the person's configuration is taken over.
KEPT = ("model", "openai_base_url", "chatgpt_base_url", "oss_provider", "service_tier", "forced_", "analytics")
URLS = ("api.openai.com", "chatgpt.com", "auth.openai.com")
LOCAL = (("ollama", "http://localhost:11434"), ("lmstudio", "http://localhost:1234"))
KEYS = ("CODEX_API_KEY", "OPENAI_API_KEY")
OFF = (
    "plugins",
    "apps",
    "hooks",
    "goals",
    "browser_use",
    "computer_use",
    "unbounded_connection_retries",
)
SANDBOX = ("read-only", "workspace-write", "danger-full-access")
OWN_CHANGES = ("command_execution", "file_change")
# Longer than any wait that Deskhand's tools allow.
TOOL_SECONDS = 3700


class Codex(Provider):
    name, title, program = "codex", "Codex", "codex"
    install, log_in = "Install it with `npm install -g @openai/codex`.", "The person can run `codex login`."

    @property
    def _folder(self) -> Path:
        return Path(os.environ.get("CODEX_HOME") or "~/.codex").expanduser()

    def _configuration(self) -> dict[str, Any]:
        try:
            return tomllib.loads((self._folder / "config.toml").read_text("utf-8-sig"))
        except FileNotFoundError:
            return {}
        except ValueError as error:
            raise self.broken(f"{self._folder}/config.toml: {error}") from None

    async def survey(self, program: str, programs: Programs) -> Offer:
        configured = await asyncio.to_thread(self._configuration)
        chosen = configured.get("model_provider", "openai")
        service = configured.get("model_providers", {}).get(chosen, {})
        if (key := service.get("env_key")) and not programs.variables.get(key):
            raise self.broken(f"Deskhand was started without {key}. Set it, and run `deskhand restart`.")
        needs_login = chosen == "openai" or service.get("requires_openai_auth")
        if needs_login and not (programs.variables.get("CODEX_API_KEY") or (self._folder / "auth.json").exists()):
            if configured.get("cli_auth_credentials_store", "file") == "file":
                raise self.logged_out()
            raise self.broken(
                'its login is in the keychain. Set cli_auth_credentials_store = "file", and log in again.'
            )
        listed = await programs.output_of([program, "debug", "models"])
        if listed.code:
            raise self.broken(listed.complaint)
        models = [
            Model(
                each["slug"], each["display_name"], tuple(one["effort"] for one in each["supported_reasoning_levels"])
            )
            for each in json.loads(listed.output)["models"]
            if each.get("visibility") == "list"
        ]
        levels = tuple(dict.fromkeys(level for model in models for level in model.reasoning))
        models = models if needs_login else []
        if (own := configured.get("model")) and own not in (model.id for model in models):
            models.insert(0, Model(own, own, levels))
        urls = [service.get("base_url"), configured.get("openai_base_url"), dict(LOCAL).get(chosen)]
        urls += [configured.get("chatgpt_base_url"), *URLS] if needs_login else []
        return Offer(
            models,
            next((model.reasoning for model in models if model.id == own), levels),
            takes_any_model=not needs_login or "openai_base_url" in configured,
            urls=list(filter(None, urls)),
            variables=[*KEYS, *filter(None, [key]), *service.get("env_http_headers", {}).values()],
        )

    def _furnish(self, turn: Turn, access: Access) -> None:
        import tomlkit

        spec = turn.spec
        configuration = {key: value for key, value in self._configuration().items() if key.startswith(KEPT)}
        configuration |= {"model": spec.model} if spec.model else {}
        configuration |= {"model_reasoning_effort": spec.reasoning} if spec.reasoning else {}
        configuration |= {
            "approval_policy": "never",
            "sandbox_mode": SANDBOX[list(Access).index(access)],
            "sandbox_workspace_write": {"writable_roots": turn.folders},
            "web_search": "disabled",
            "agents": {"enabled": False},
            "check_for_update_on_startup": False,
            "shell_environment_policy": {"ignore_default_excludes": False},
            "features": dict.fromkeys(OFF, False) | {"shell_tool": spec.own_shell},
            "mcp_servers": {
                SERVER: {
                    "command": turn.server[0],
                    "args": turn.server[1:],
                    "env": dict(turn.server_variables),
                    "required": True,
                    "default_tools_approval_mode": "approve",  # Deskhand does its own asking.
                    "tool_timeout_sec": TOOL_SECONDS,
                }
            },
        }
        turn.home.put("codex/config.toml", tomlkit.dumps(configuration))
        turn.home.lend("codex/auth.json", self._folder / "auth.json")

    async def work(self, turn: Turn) -> str:
        variables, access = {"CODEX_HOME": f"{turn.home.path}/codex"}, turn.spec.access
        await asyncio.to_thread(self._furnish, turn, access)
        trial = [turn.program, "sandbox", "--", "/bin/sh", "-c", ":"]
        if turn.spec.confined and (tried := await turn.programs.output_of(trial, variables)).code:
            turn.report.note(f"Deskhand's sandbox alone holds it: Codex's cannot start inside. {tried.complaint}")
            await asyncio.to_thread(self._furnish, turn, Access.FULL)
        command = [turn.program, "exec", *["resume"] * bool(turn.conversation), "--json", "--skip-git-repo-check"]
        async with turn.programs.start([*command, *filter(None, [turn.conversation]), "-"], variables) as line:
            line.end_input(turn.prompt)
            said = ""
            async for event in line.events():
                match event:
                    case {"type": "thread.started", "thread_id": str(thread)}:
                        await turn.report.opened(thread)
                    case {"type": "item.completed", "item": {"type": "agent_message", "text": str(said)}}:
                        turn.report.note(said)
                    case {"type": "item.started" | "item.completed" as moment, "item": dict(item)}:
                        await _report_item(turn, item, ended=moment == "item.completed")
                    case {"type": "error", "message": str(message)}:
                        turn.report.note(message)
                    case {"type": "turn.failed", "error": {"message": str(message)}}:
                        raise Fault.reported(message)
                    case {"type": "turn.completed", "usage": dict(usage)}:
                        turn.report.used_in_all(_usage(usage))
                        return said
            raise await line.broke_off()

    async def count(self, turn: Turn, conversation: str) -> None:
        """A turn that fails or is cut short reports nothing. Its record of the conversation has the total."""
        turn.report.used_in_all(await asyncio.to_thread(_recorded_usage, Path(turn.home.path, "codex/sessions")))


def _usage(counts: dict[str, int]) -> Usage:
    everything, cached, output = (counts.get(f"{name}_tokens", 0) for name in ("input", "cached_input", "output"))
    return Usage(input=everything, cached=cached, output=output)


def _recorded_usage(sessions: Path) -> Usage:
    with contextlib.suppress(OSError, ToolError, ValueError, LookupError, TypeError):
        with descriptors.open_file(str(max(sessions.glob("*/*/*/rollout-*.jsonl")))) as file:
            file.seek(max(file.seek(0, os.SEEK_END) - 4 * MIB, 0))
            last = [line for line in file if b'"total_token_usage":' in line][-1]
        return _usage(json.loads(last)["payload"]["info"]["total_token_usage"])
    return Usage()


async def _report_item(turn: Turn, item: dict[str, Any], *, ended: bool) -> None:
    if (kind := item.get("type")) in (*OWN_CHANGES, "mcp_tool_call"):
        detail = item.get("command") or ", ".join(change["path"] for change in item.get("changes", ()))
        await turn.report.began(item["id"], item.get("tool", kind), detail, changes=kind in OWN_CHANGES)
        if ended:
            await turn.report.ended(item["id"])
    elif kind == "error":
        turn.report.note(item["message"])
