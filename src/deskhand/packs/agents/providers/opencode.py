"""OpenCode, by `opencode acp`."""

import contextlib
import json
import os
import re
import secrets
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from deskhand.base.text import compact
from deskhand.ops import jsonc
from deskhand.packs.agents.providers.acp import Acp
from deskhand.packs.agents.providers.provider import SERVER, Model, Offer, Turn
from deskhand.packs.agents.records import Access, Usage
from deskhand.packs.agents.running.programs import Programs

# What says which model to use and how to reach it. Nothing else of the person's configuration is taken over.
KEPT = ("provider", "model", "small_model", "enabled_providers", "disabled_providers")
# The services whose address is built into their library, and so is not in OpenCode's list of models.
URLS = (
    ("anthropic", ("api.anthropic.com", "console.anthropic.com")),
    ("openai", ("api.openai.com", "chatgpt.com", "auth.openai.com")),
    ("google", ("generativelanguage.googleapis.com",)),
    ("groq", ("api.groq.com",)),
    ("mistral", ("api.mistral.ai",)),
    ("xai", ("api.x.ai",)),
)
TOOL_MILLISECONDS = 3_700_000


def _place(kind: str, usual: str) -> Path:
    return Path(os.environ.get(f"XDG_{kind}_HOME") or f"~/{usual}").expanduser() / "opencode"


class OpenCode(Acp):
    install = "Install it with `npm install -g opencode-ai`."
    listens, nests = True, False

    def __init__(self) -> None:
        super().__init__("opencode", ["opencode", "acp", "--pure"])
        self.title, self.log_in = "OpenCode", "The person can run `opencode auth login`."

    def _configuration(self) -> dict[str, Any]:
        folder, merged = _place("CONFIG", ".config"), dict[str, Any]()
        named = [Path(path) for path in [os.environ.get("OPENCODE_CONFIG")] if path]
        for path in (folder / "config.json", folder / "opencode.json", folder / "opencode.jsonc", *named):
            try:
                found = jsonc.loads(path.read_text("utf-8-sig"))
            except FileNotFoundError:
                continue
            except ValueError as error:
                raise self.broken(f"{path}: {error}") from None
            merged |= found | {"provider": merged.get("provider", {}) | found.get("provider", {})}

        def included(found: re.Match[str]) -> str:
            return json.dumps((folder / Path(found[1]).expanduser()).read_text().strip())[1:-1]

        kept = compact({key: merged[key] for key in KEPT if key in merged})
        return dict(json.loads(re.sub(r"\{file:([^}]+)\}", included, kept)))

    async def survey(self, program: str, programs: Programs) -> Offer:
        offline = {"OPENCODE_DISABLE_MODELS_FETCH": "1", "npm_config_offline": "true"}
        listed = await programs.output_of([program, "models", "--verbose", "--pure"], offline)
        if listed.code:
            raise self.broken(listed.complaint or listed.output)
        if not (found := [json.loads(text) for text in re.findall(r"^\{$.*?^\}$", listed.output, re.M | re.S)]):
            raise self.logged_out()
        configured, services = self._configuration(), {each["providerID"] for each in found}
        models = [
            Model(
                f"{each['providerID']}/{each['id']}",
                each["name"],
                tuple(each.get("variants") or ()),
                free=not (each["cost"]["input"] or each["cost"]["output"]),
            )
            for each in found
        ]
        urls = [each["api"].get("url") for each in found] + [
            url for name, own in URLS if name in services for url in own
        ]
        for service in configured.get("provider", {}).values():
            url = service.get("options", {}).get("baseURL", "")
            urls.append(re.sub(r"\{env:(\w+)\}", lambda name: programs.variables.get(name[1], ""), url))
        keys = [f"{name.upper().replace('-', '_')}_API_KEY" for name in services]
        levels = (model.reasoning for model in models if configured.get("model") in (None, model.id))
        return Offer(
            models,
            tuple(dict.fromkeys(level for each in levels for level in each)),
            urls=list(dict.fromkeys(filter(None, urls))),
            variables=[*keys, *re.findall(r"\{env:(\w+)\}", compact(configured))],
        )

    def write_config(self, turn: Turn) -> dict[str, str]:
        spec = turn.spec
        unchecked = spec.confined or spec.access is Access.FULL
        # It has no sandbox of its own, so its shell is for where Deskhand's holds it, or nothing is meant to.
        allowed = ["read", "glob", "grep", "list", "todowrite", "invalid", f"{SERVER}_*", *["edit"] * spec.writes]
        allowed += ["bash"] * (spec.own_shell and unchecked)
        outside = "allow" if unchecked else {"*": "deny"} | {f"{folder}/*": "allow" for folder in turn.folders}
        configuration = self._configuration() | {
            "autoupdate": False,
            "share": "disabled",
            "snapshot": False,
            "lsp": False,
            "formatter": False,
            "instructions": [f"{turn.programs.cwd}/AGENTS.md"],
            "permission": {"*": "deny"} | dict.fromkeys(allowed, "allow") | {"external_directory": outside},
            "experimental": {"mcp_timeout": TOOL_MILLISECONDS},
        }
        turn.home.put("config/opencode/opencode.json", json.dumps(configuration))
        turn.home.lend("data/opencode/auth.json", _place("DATA", ".local/share") / "auth.json")
        with contextlib.suppress(FileNotFoundError):
            turn.home.put("cache/opencode/models.json", (_place("CACHE", ".cache") / "models.json").read_bytes())
        # Its port would otherwise take orders from any program on the computer.
        return self._variables(turn) | {"OPENCODE_SERVER_PASSWORD": secrets.token_urlsafe()}

    def command(self, turn: Turn) -> list[str]:
        return [*super().command(turn), f"--port={turn.port}"]

    def _variables(self, turn: Turn) -> dict[str, str]:
        places = {
            f"XDG_{kind}_HOME": f"{turn.home.path}/{kind.lower()}" for kind in ("CONFIG", "DATA", "STATE", "CACHE")
        }
        # A project's own configuration could name other servers, and give back the permissions.
        off = {f"OPENCODE_DISABLE_{what}": "1" for what in ("PROJECT_CONFIG", "MODELS_FETCH", "CLAUDE_CODE")}
        return places | off | {f"OPENCODE_CONFIG{form}": "" for form in ("", "_DIR", "_CONTENT")}

    def report_usage(self, turn: Turn, counts: Mapping[str, int]) -> None:
        """What it gives here is the turn's last request alone."""

    async def count(self, turn: Turn, conversation: str) -> None:
        exported = await turn.programs.output_of(
            [turn.program, "export", "--pure", conversation], self._variables(turn)
        )
        with contextlib.suppress(ValueError, LookupError, TypeError):
            # Only its head is read, since a long conversation is cut short.
            tokens = json.JSONDecoder().raw_decode(exported.output.partition('"info": ')[2])[0]["tokens"]
            cached, output = tokens["cache"]["read"], tokens["output"] + tokens["reasoning"]
            everything = tokens["input"] + cached + tokens["cache"]["write"]
            turn.report.used_in_all(Usage(input=everything, cached=cached, output=output))
            return
        turn.report.note("OpenCode did not say how many tokens it used.")
