import base64
import json
import subprocess
from xml.etree import ElementTree

import pytest

from support.agents import boss_of, do, install_scripted_agent, say
from support.installed import NPM_BIN

APPS = {"extensions": {"io.modelcontextprotocol/ui": {"mimeTypes": ["text/html;profile=mcp-app"]}}}
URI = "ui://deskhand/panel"


def offered(host):
    tools, resources = (host.ask(f"{kind}/list").result(60)[kind] for kind in ("tools", "resources"))
    return {tool["name"]: tool.get("_meta") for tool in tools if "panel" in tool["name"]}, URI in json.dumps(resources)


def test_it_is_offered_only_to_hosts_that_show_apps_while_the_setting_is_on(installed):
    plain, host = installed.agent(), installed.agent(capabilities=APPS)
    tools, has_page = offered(host)
    assert (tools.pop("deskhand_panel")["ui"]["resourceUri"], has_page) == (URI, True)
    assert [meta["ui"]["visibility"] for meta in tools.values()] == [["app"], ["app"]]
    ((icon,),) = (tool["icons"] for tool in host.ask("tools/list").result(60)["tools"] if "icons" in tool)
    assert ElementTree.fromstring(base64.b64decode(icon["src"].partition(",")[2])).get("stroke") == "currentColor"
    assert offered(plain) == ({}, False)
    assert plain.refused("deskhand_panel")["code"] == "panel_unsupported"
    assert "error" in plain.ask("resources/read", uri=URI).result(60)
    assert "panel" not in json.dumps([plain.ok("tool_discover"), plain.ok("tool_discover", query="deskhand")["tools"]])

    installed.configure(profile="read_only")
    assert "deskhand_panel_save" not in offered(host)[0]
    assert host.refused("deskhand_panel_save", provider="")["code"] == "profile_denied"
    installed.configure(panel=False)
    assert (offered(host), host.refused("deskhand_panel")["code"]) == (({}, False), "panel_disabled")


@pytest.mark.needs("chromium", "npm:esbuild", "npm:@modelcontextprotocol/ext-apps")
@pytest.mark.slow
def test_in_a_host_it_shows_the_day_waits_to_be_asked_and_saves_only_a_checked_choice(installed, browser):
    installed.environment["PATH"] = "/usr/bin:/bin"
    installed.configure(profile="trusted", agents=install_scripted_agent(installed.home))
    host, secret = installed.agent(capabilities=APPS), installed.run("token", "new", "other").strip()
    boss_of(installed).run(do(say("Done")), title=f"<img src=x> {secret}")
    host.ok("write_file", path="private-name.txt", content="a")
    (page_of_app,) = host.ask("resources/read", uri=URI).result(60)["contents"]
    opening, calls, faults = host.begin("deskhand_panel").result(60), [], []
    assert not [word for word in (secret, "private-name", str(installed.home)) if word in json.dumps(opening)]

    def call_tool(request):
        calls.append(request["name"])
        return host.ask("tools/call", **request).result(60)

    bundle = [NPM_BIN / "esbuild", NPM_BIN.parents[1] / "app-host.js", "--bundle"]
    with browser.new_context(viewport={"width": 820, "height": 620}) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error.message))
        page.on("console", lambda line: line.type == "error" and faults.append(line.text))
        page.expose_function("callTool", call_tool)
        page.add_script_tag(content=subprocess.run(bundle, capture_output=True, text=True, check=True).stdout)
        page.evaluate("given => show(...given)", [page_of_app["text"], opening, {"theme": "light"}])
        panel = page.frame_locator("iframe")
        panel.get_by_text("<img src=x> [secret]").wait_for()
        panel.get_by_text("write_file").wait_for()
        page.wait_for_function("parseInt(document.querySelector('iframe').style.height) > 300")
        host.ok("list_directory")
        assert (calls, panel.get_by_text("list_directory").count()) == ([], 0)
        panel.get_by_role("button", name="Refresh").click()
        panel.get_by_text("list_directory").wait_for()

        page.evaluate("bridge.setHostContext({theme: 'dark'})")
        panel.get_by_role("button", name="Change").click()
        for label, value in (("Provider", "second"), ("Model", "large"), ("Reasoning", "high")):
            panel.get_by_label(label).select_option(value)
        installed.run("pause")
        panel.get_by_role("button", name="Save").click()
        panel.get_by_role("alert").get_by_text("paused").wait_for()
        installed.run("resume")
        panel.get_by_role("button", name="Save").click()
        panel.get_by_text("second, large, high").wait_for()

        page.set_viewport_size({"width": 320, "height": 900})
        for day in (busy := opening["structuredContent"])["agents"]["days"]:
            day["total"] = 888_800
        page.evaluate("result => bridge.sendToolResult(result)", {"content": [], "structuredContent": busy})
        panel.get_by_text("6.2M in seven days").wait_for()
        assert panel.locator("html, ul").evaluate_all("all => all.every(one => one.scrollWidth <= one.clientWidth)")
        page.evaluate("bridge.teardownResource({})")
    assert (faults, calls[:2]) == ([], ["deskhand_panel", "deskhand_panel_providers"])
    assert host.refused("deskhand_panel_save", provider="second", model="huge")["outcome"] == "not_executed"
    assert installed.json("config")["agents"]["model"] == "large"
