import os

from deskhand import host
from deskhand.gate.checks import Button, CheckContext, Finding, Verdict
from deskhand.host import browsers
from deskhand.packs.browser.browsers import Browsers
from deskhand.packs.browser.chromium.companion import RECORD
from deskhand.packs.browser.chromium.own import program_of
from deskhand.packs.browser.pack import needs_sites, pack
from deskhand.packs.browser.settings import BrowserSettings

SETTINGS = Button("Open settings", page="settings")


@pack.check("Browser")
def own(context: CheckContext) -> Finding:
    if needs_sites(context.settings):
        fix = "Run `deskhand config add browser.allow HOST`."
        return Finding(Verdict.OFF, "No site is allowed yet.", fix, button=SETTINGS)
    if program := program_of(context.settings, context.find_program):
        if browsers.takes_links(program):
            detail = f"{program} is your usual Chrome. While Deskhand's copy runs, macOS may send your links to it."
            fix = "Put Chrome for Testing or Chromium in /Applications. Deskhand prefers either."
            return Finding(Verdict.WARN, detail, fix, "browser_shared")
        if folder := browsers.snap_folder(program, context.state.folder):
            return Finding(Verdict.OK, f"{program}, a snap, with its profile in {folder}")
        windowed = browsers.has_display() and not context.settings.of(BrowserSettings).headless
        return Finding(Verdict.OK, program if windowed else f"{program}, with no window")
    if named := os.path.expanduser(context.settings.of(BrowserSettings).program):
        detail, fix = f"{named} is no program outside the workspaces.", "Run `deskhand config set browser.program ''`."
        return Finding(Verdict.FAIL, detail, fix, "browser_program", button=SETTINGS)
    # Sites may be allowed for the person's own browser alone, or only along with web.allow at the first start.
    verdict = Verdict.FAIL if context.settings.of(BrowserSettings).default == "deskhand" else Verdict.WARN
    fix = f"Run `{browsers.install_hint()}`."
    return Finding(verdict, "Neither Chromium nor Chrome is installed.", fix, "browser_missing")


@pack.check("Your Chrome")
def companion(context: CheckContext) -> Finding:
    page = Button("Open Browser", page="browser")
    if not context.state.read(RECORD):
        return Finding(Verdict.OFF, "Its companion is not set up.", "Run `deskhand browser setup`.", button=page)
    if context.services is None:
        return Finding(Verdict.OFF, "Its companion connects while Deskhand runs.")
    if (found := context.services.get(Browsers).companion).running:
        return Finding(Verdict.OK, "Its companion is connected.")
    fix = f"Open Chrome. If it is open, load {found.folder} at chrome://extensions, with Load unpacked."
    if (program := program_of(context.settings, context.find_program)) and browsers.snap_of(program):
        fix += " A snap cannot open that folder: use Chrome, or a Chromium that is no snap."
    return Finding(Verdict.WARN, "Its companion is not connected.", fix, "companion_away", button=page)


@pack.check("Safari")
def safari(context: CheckContext) -> list[Finding]:
    if not host.MACOS:
        return []
    from deskhand.host.macos.grants import Grants
    from deskhand.ops.grant_findings import finding

    missing = Verdict.FAIL if context.settings.of(BrowserSettings).default == "safari" else Verdict.OFF
    grant = Grants().automation("com.apple.Safari")
    return [finding(context, "Automation: Safari", "Automation", grant, "the browser tools in Safari", missing=missing)]
