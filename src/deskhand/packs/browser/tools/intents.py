"""What a browser call would do, for the policy to judge and the person to read."""

from collections.abc import Sequence

from deskhand.base.text import compact
from deskhand.gate.call import Call
from deskhand.gate.effect import Effect, Intent
from deskhand.packs.browser import sites
from deskhand.packs.browser.actions import uploading
from deskhand.packs.browser.actions.arguments import LOOKING, Action, InTab
from deskhand.packs.browser.browsers import Browsers
from deskhand.packs.browser.driver import Browser
from deskhand.packs.browser.pack import needs_sites


async def intent_of(
    call: Call, args: InTab, actions: Sequence[Action], url: str | None = None, *, opens_in: Browser | None = None
) -> Intent:
    browsers = call.service(Browsers)
    url = url and sites.address(typed := url)
    if not (browser := opens_in):
        if not url and (closed := needs_sites(call.settings)):
            raise closed
        browser = (tab := await args.tab(call)).browser
    rules, at = browsers.rules(call, browser), url or tab.url
    if url:
        rules.require_listed(url)
    effect, outbound = Effect.NETWORK, [typed, url] if url else []
    lines = [
        f"Open {url}" if url else f"On {sites.origin(at)}",
        *(compact(one.model_dump(exclude_defaults=True, by_alias=True)) for one in actions),
    ]
    for action in actions:
        effect |= Effect.READ if action.type in LOOKING else Effect.SEND
        outbound += action.typed
        if action.type == "save_pdf":
            effect |= Effect.CHANGE_FILES
            lines += [f"Save a PDF as {call.path_policy.writable(action.path[0])}"] if action.path else []
        if action.type == "upload" and action.path:
            paths, texts = await call.in_thread(uploading.examine, call, action.path, browser.name)
            effect |= uploading.effect_at(rules, at)
            lines.append(f"Upload {', '.join(paths)}")
            outbound += texts
    outbound.append("".join(text for action in actions for text in [*action.typed, action.key or ""]))
    return Intent(effect, "\n".join(lines), tuple(filter(None, outbound)), destination=sites.origin(at))
