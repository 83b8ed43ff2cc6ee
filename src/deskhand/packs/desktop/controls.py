"""The clipboard, the volume, the backlight and AppleScript."""

import asyncio
from typing import Annotated

from pydantic import Field

from deskhand.base.errors import Outcome, Refused, Retry, ToolError, Unavailable
from deskhand.base.text import truncate
from deskhand.gate.arguments import Arguments, Result
from deskhand.gate.call import Call
from deskhand.gate.effect import Effect, Intent
from deskhand.packs.desktop.desktop import Desktop
from deskhand.packs.desktop.pack import pack
from deskhand.shared import app_rules
from deskhand.targeting.outcomes import ActionOutcome

Text = Annotated[str, Field(max_length=1_000_000, pattern=r"^[^\x00]*$")]
SCRIPT = Effect.RAW_SCRIPT | Effect.COMMAND | Effect.DESKTOP_INPUT | Effect.IRREVERSIBLE
COPY = Effect.DESKTOP_INPUT | Effect.IRREVERSIBLE
READ_BACK_TRIES, READ_BACK_SECONDS = 20, 0.05
# Hardware has steps of its own. A Mac's volume has sixteen.
LEVEL_MARGIN = 4


class FromOffset(Arguments):
    offset: Annotated[int, Field(ge=0)] = 0


class Clipboard(Result):
    content: str
    truncated: bool | None = None
    next_offset: int | None = None


@pack.tool(effect=Effect.READ, needs=app_rules.switched_off, keywords="paste copied pasteboard")
async def clipboard_get(call: Call, args: FromOffset) -> Clipboard:
    """Read the text on the clipboard, unless a password manager put it there."""
    if (text := await call.service(Desktop).machine.clipboard()) is None:
        raise Refused("clipboard_secret", "A password manager marked what is on the clipboard as secret.")
    result = Clipboard(content=truncate(text[args.offset :], call.max_bytes))
    if (end := args.offset + len(result.content)) < len(text):
        result.truncated, result.next_offset = True, end
    return result


class Copy(Arguments):
    content: Text


class Set(Result):
    ok: bool = True
    outcome: ActionOutcome
    level: int | None = None
    previous_level: int | None = None
    muted: bool | None = None
    undoable: bool = False

    @classmethod
    def of(cls, held: bool) -> "Set":
        return cls(ok=held, outcome=ActionOutcome.CONFIRMED if held else ActionOutcome.FAILED)


async def _copying(call: Call, args: Copy) -> Intent:
    return Intent(COPY, f"Put on the clipboard: {args.content}", why_irreversible="what it holds now is lost")


@pack.tool(effect=COPY, prepare=_copying, needs=app_rules.switched_off, keywords="copy pasteboard")
async def clipboard_set(call: Call, args: Copy) -> Set:
    """Put text on the clipboard."""
    machine = call.service(Desktop).machine
    await machine.set_clipboard(args.content)
    for _ in range(READ_BACK_TRIES):
        if await machine.clipboard() == args.content:
            return Set.of(True)
        await asyncio.sleep(READ_BACK_SECONDS)
    return Set.of(False)


class Level(Arguments):
    level: Annotated[int, Field(ge=0, le=100)]


class Loudness(Result):
    level: int
    muted: bool


@pack.tool(effect=Effect.READ, needs=app_rules.switched_off, keywords="sound audio loud mute speaker")
async def get_volume(call: Call, args: Arguments) -> Loudness:
    """The output volume, from 0 to 100."""
    volume = await call.service(Desktop).machine.volume()
    return Loudness(level=volume.level, muted=volume.muted)


async def _setting(call: Call, args: Level) -> Intent:
    return Intent(Effect.DESKTOP_INPUT, f"Set the {call.name.removeprefix('set_')} to {args.level}")


@pack.tool(
    effect=Effect.DESKTOP_INPUT, prepare=_setting, needs=app_rules.switched_off, keywords="sound audio louder quieter"
)
async def set_volume(call: Call, args: Level) -> Set:
    """Set the output volume, from 0 to 100."""
    machine = call.service(Desktop).machine
    before = await machine.volume()
    await machine.set_volume(args.level)
    result = Set.of(abs((now := await machine.volume()).level - args.level) <= LEVEL_MARGIN)
    result.level, result.previous_level, result.muted = now.level, before.level, now.muted
    return result


@pack.tool(
    effect=Effect.DESKTOP_INPUT, prepare=_setting, needs=app_rules.switched_off, keywords="screen display dim backlight"
)
async def set_brightness(call: Call, args: Level) -> Set:
    """Set the built-in display's brightness, from 0 to 100. It is never switched off."""
    machine = call.service(Desktop).machine
    before = await machine.brightness()
    await machine.set_brightness(args.level)
    result = Set.of(abs((now := await machine.brightness()) - args.level) <= LEVEL_MARGIN)
    result.level, result.previous_level = now, before
    return result


class Script(Arguments):
    script: Text
    timeout_s: Annotated[float, Field(gt=0, le=600)] = 30


class Ran(Result):
    ok: bool
    exit_code: int
    stdout: str
    stderr: str
    undoable: bool = False


async def _scripting(call: Call, args: Script) -> Intent:
    why = "what a script does in other apps is not in the journal"
    return Intent(SCRIPT, f"Run AppleScript:\n{args.script}", (args.script,), "another app", why)


@pack.tool(effect=SCRIPT, prepare=_scripting, keywords="osascript apple script automate mac")
async def run_applescript(call: Call, args: Script) -> Ran:
    """Run AppleScript, on macOS."""
    if not (scripting := call.service(Desktop).scripting).available:
        message = "AppleScript needs macOS. Use desktop_act, or run_command."
        raise Unavailable("macos_only", message, retry=Retry.NEVER_RETRY)
    app_rules.require_no_question(call.services.inbox)
    try:
        done = await scripting.applescript(args.script, args.timeout_s)
    except TimeoutError:
        message = f"The script was stopped after {args.timeout_s:g} s. An app may still do what it was asked."
        raise ToolError("outcome_unknown", message, outcome=Outcome.UNKNOWN, retry=Retry.OBSERVE_AGAIN) from None
    return Ran(ok=done.code == 0, exit_code=done.code, stdout=done.output.removesuffix("\n"), stderr=done.complaint)
