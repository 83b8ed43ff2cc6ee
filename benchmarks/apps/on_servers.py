"""Whole web apps, each started as its manual says."""

import contextlib
import json
import os
import pwd
import shutil
import sqlite3

from tasks import INSTALLED, READ, click, fill, key, keys, on_page, run, select, serving, text_of, type_, wait

from support.disk import put
from support.installed import http
from support.site import free_port

BIN = INSTALLED / "py/bin"
PASSWORD = "dummy-Tulip-42"
SIGN_IN = "{{secret:site}}"


def rows(database, query):
    with contextlib.closing(sqlite3.connect(database)) as connection:
        return connection.execute(query).fetchall()


def django(home, desk):
    run(home, BIN / "django-admin", "startproject", "shop", ".")
    manage = (BIN / "python", "manage.py")
    run(home, *manage, "migrate")
    seed = f"""from django.contrib.auth.models import *
User.objects.create_superuser("admin", password="{PASSWORD}")
for name in ("clerk", "packer", "driver"): User.objects.create_user(name)
Group.objects.create(name="Old")"""
    run(home, *manage, "shell", "-c", seed)
    desk.run("secret", "set", "site", "--host", "127.0.0.1", stdin=PASSWORD)

    def has(query):
        return lambda _: rows(home / "db.sqlite3", f"SELECT 1 FROM {query}")

    with serving(home, port := free_port(), *manage, "runserver", "--noreload", str(port)) as site:
        users, groups = f"{site}/admin/auth/user/", f"{site}/admin/auth/group/"
        login = [fill({"Username": "admin", "Password": SIGN_IN}), click("Log in")]
        yield on_page("Log in with a saved secret", f"{site}/admin/", login, has("django_session"))
        actions = [click("Add group"), type_("Name", "Editors"), click("Save")]
        yield on_page("Add a group", groups, actions, has("auth_group WHERE name = 'Editors'"))
        values = {"Username": "buyer", "Password": "dummy-Crocus-7", "Password confirmation": "dummy-Crocus-7"}
        yield on_page(
            "Add a user", f"{users}add/", [fill(values), click("Save")], has("auth_user WHERE username = 'buyer'")
        )
        actions = [click("clerk"), fill({"Email address": "clerk@example.com", "Staff status": True}), click("Save")]
        yield on_page("Edit a user", users, actions, has("auth_user WHERE email = 'clerk@example.com' AND is_staff"))
        actions = [
            click("packer"),
            select("Available groups", "Editors"),
            click("Choose selected groups"),
            click("Save"),
        ]
        yield on_page("Put a user in a group", users, actions, has("auth_user_groups WHERE user_id = 3"))
        actions = [click("packer"), type_("Date", "2020-02-03", within="Date joined"), click("Save")]
        yield on_page("Set a date", users, actions, has("auth_user WHERE id = 3 AND date_joined LIKE '2020-02-03%'"))
        actions = [type_("Search", "pack"), key("Enter"), READ]
        yield on_page(
            "Search", users, actions, lambda reply: "packer" in text_of(reply) and "clerk" not in text_of(reply)
        )
        actions = [click("Yes", within="By staff status"), READ]
        yield on_page(
            "Filter", users, actions, lambda reply: "clerk" in text_of(reply) and "packer" not in text_of(reply)
        )
        actions = [click("driver", role="checkbox"), select("Action", "Delete selected users"), click("Run")]
        actions += [click("Yes, I'm sure")]
        left = "auth_user GROUP BY '' HAVING count(*) = 4 AND sum(username = 'driver') = 0"
        yield on_page("Delete by a bulk action", users, actions, has(left))


def gitea(home, desk):
    # It refuses to run as root.
    account = pwd.getpwnam("nobody") if os.geteuid() == 0 else pwd.getpwuid(os.geteuid())
    as_user = {"user": account.pw_uid, "group": account.pw_gid} if os.geteuid() == 0 else {}
    settings = f"""RUN_USER = {account.pw_name}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {(port := free_port())}
ROOT_URL = http://127.0.0.1:{port}/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
[cron.update_checker]
ENABLED = false
"""
    for path in (home, put(home / "app.ini", settings)):
        shutil.chown(path, account.pw_uid)
    program = (INSTALLED / "conda/bin/gitea", "--work-path", home, "--config", home / "app.ini")
    run(home, *program, "migrate", **as_user)
    owner = ("--username", "owner", "--password", PASSWORD, "--email", "owner@example.com")
    run(home, *program, "admin", "user", "create", *owner, "--admin", **as_user)
    desk.run("secret", "set", "site", "--host", "127.0.0.1", stdin=PASSWORD)
    with serving(home, port, *program, "web", **as_user) as site:

        def api(path, method="GET", **body):
            return http(method, f"{site}/api/v1/{path}", auth=("owner", PASSWORD), json=body or None).json()

        api("user/repos", "POST", name="shop", auto_init=True)
        for name in ("bug", "wontfix"):
            api("repos/owner/shop/labels", "POST", name=name, color="#ee0701")
        api("repos/owner/shop/milestones", "POST", title="Spring")
        api("repos/owner/shop/issues", "POST", title="The till is slow")
        shop, issue, first = f"{site}/owner/shop", f"{site}/owner/shop/issues/1", "repos/owner/shop/issues/1"

        def raw(name):
            return http("GET", f"{shop}/raw/branch/main/{name}").text

        actions = [fill({"Username or Email Address": "owner", "Password": SIGN_IN}), click("Sign In", role="button")]
        yield on_page("Sign in", f"{site}/user/login", actions, lambda reply: "Dashboard" in reply["title"])
        actions = [fill({"Repository Name": "notes", "Make repository private": True}), select("License", "MIT")]
        actions += [click("Create Repository")]
        yield on_page(
            "Create a repository",
            f"{site}/repo/create",
            actions,
            lambda _: api("repos/owner/notes")["private"] and api("repos/owner/notes/contents/LICENSE")["size"],
        )
        actions = [click("New Issue"), type_("Title", "No receipts"), type_("Leave a comment", "Since\nMonday")]
        actions += [click("Create Issue")]
        yield on_page(
            "Open an issue",
            f"{shop}/issues",
            actions,
            lambda _: api("repos/owner/shop/issues/2")["body"].split() == ["Since", "Monday"],
        )
        yield on_page(
            "Comment",
            issue,
            [{"type": "post", "text": "Seen here too"}],
            lambda _: api(f"{first}/comments")[0]["body"] == "Seen here too" and api(first)["state"] == "open",
        )
        yield on_page(
            "Set a label",
            issue,
            [select("Labels", "bug")],
            lambda _: [one["name"] for one in api(first)["labels"]] == ["bug"],
        )
        yield on_page("Set a milestone", issue, [select("Milestone", "Spring")], lambda _: api(first)["milestone"])
        yield on_page("Close an issue", issue, [click("Close Issue")], lambda _: api(first)["state"] == "closed")
        yield on_page("Star", shop, [click("Star")], lambda _: api("repos/owner/shop")["stars_count"] == 1)
        code = "def total(items):\n    if items:\n        return sum(items)\n    return 0\n"
        actions = [
            type_("Name your file", "till.py"),
            {"type": "type", "query": "Editor", "text": code, "wait_s": 15},
            click("Commit Changes"),
        ]
        yield on_page("Write a file in its editor", f"{shop}/_new/main/", actions, lambda _: raw("till.py") == code)
        actions = [type_("Description", "A corner shop"), click("Update Settings", intent="first")]
        yield on_page(
            "Change a setting",
            f"{shop}/settings",
            actions,
            lambda _: api("repos/owner/shop")["description"] == "A corner shop",
        )


def jupyterlab(home, _desk):
    lines = "".join(f"value_{number} = {number}\n" for number in range(400))
    for name in ("read", "longer", "other"):
        put(home / f"work/{name}.py", lines)
    put(home / "work/old.txt", "Old\n")
    cell = {"cell_type": "code", "id": "a", "metadata": {}, "source": "", "outputs": [], "execution_count": None}
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}
    put(home / "work/sums.ipynb", json.dumps({"cells": [cell], "metadata": kernel, "nbformat": 4, "nbformat_minor": 5}))
    flags = (
        "--no-browser",
        "--allow-root",
        "--ip=127.0.0.1",
        f"--port={(port := free_port())}",
        "--IdentityProvider.token=",
    )
    offline = (
        "--LabApp.news_url=",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
    )
    with serving(home, port, BIN / "jupyter-lab", *flags, *offline, f"--ServerApp.root_dir={home}/work") as site:

        def opened(name, space=""):
            return f"{site}/lab/workspaces/{space or name.partition('.')[0]}" + (f"/tree/{name}" if name else "")

        def held(name):
            return (home / "work" / name).read_text()

        ready, save = wait("value_1", 60), key("ctrl+s")
        editor = {"type": "type", "role": "textbox"}
        yield on_page(
            "Read a file of 400 lines", opened("read.py"), [ready, READ], lambda reply: lines.strip() in text_of(reply)
        )
        actions = [ready, editor | {"text": "last = True\n", "clear": False}, save]
        yield on_page(
            "Append to 400 lines", opened("longer.py"), actions, lambda _: held("longer.py") == lines + "last = True\n"
        )
        code = "def twice(n):\n    return (n * 2)\n\nprint(twice(2))\n"
        yield on_page(
            "Replace 400 lines",
            opened("other.py"),
            [ready, editor | {"text": code}, save],
            lambda _: held("other.py") == code,
        )
        actions = [wait("Idle", 60), editor | {"text": "print(6 * 707)"}, key("shift+Enter"), wait("4242"), save]
        yield on_page("Run a cell", opened("sums.ipynb"), actions, lambda _: "4242" in held("sums.ipynb"))
        start = wait("sums.ipynb", 60)
        actions = [
            start,
            click("Terminal"),
            {"type": "wait", "query": "Terminal input", "timeout_s": 30},
            {"type": "wait", "for": "dom_stable"},
            keys(f"echo $((6 * 707)) | tee {home}/work/answer.txt\n"),
            wait("4242"),
            READ,
        ]
        yield on_page(
            "Run a command in a terminal",
            opened("", "shell"),
            actions,
            lambda reply: held("answer.txt") == "4242\n" and "4242" in text_of(reply),
        )
        actions = [start, {"type": "right_click", "query": "old.txt"}, click("Rename"), keys("new\n")]
        yield on_page("Rename a file", opened("", "names"), actions, lambda _: held("new.txt") == "Old\n")
        actions = [start, click("File"), click("New"), click("Markdown File", role="menuitem")]
        yield on_page(
            "Make a file from the menu", opened("", "menus"), actions, lambda _: (home / "work/untitled.md").exists()
        )


STREAMLIT = """import json, pathlib, streamlit as st
state = dict(
    town=st.text_input("Town"), count=st.number_input("Count", 0, 100), size=st.selectbox("Size", ["Small", "Large"]),
    extras=st.multiselect("Extras", ["Egg", "Kale", "Ham"]), gift=st.checkbox("Gift wrap"),
    pay=st.radio("Payment", ["Card", "Cash"]), tip=st.slider("Tip", 0, 20), note=st.text_area("Note"),
)
if st.button("Order"):
    pathlib.Path("order.json").write_text(json.dumps(state))
"""


def streamlit(home, _desk):
    flags = ("--server.headless=true", "--server.address=127.0.0.1", "--browser.gatherUsageStats=false")
    command = (BIN / "streamlit", "run", put(home / "app.py", STREAMLIT), f"--server.port={(port := free_port())}")
    with serving(home, port, *command, *flags) as site:
        for name, action, wanted in (
            ("Type", fill({"Town": "Oslo", "Note": "Ring\ntwice"}), {"town": "Oslo", "note": "Ring\ntwice"}),
            ("Set a number", type_("Count", "12"), {"count": 12}),
            ("Choose", select("Size", "Large"), {"size": "Large"}),
            ("Choose several", select("Extras", ["Egg", "Ham"]), {"extras": ["Egg", "Ham"]}),
            (
                "Tick, and choose a radio button",
                fill({"Gift wrap": True, "Payment": "Cash"}),
                {"gift": True, "pay": "Cash"},
            ),
            ("Move a slider", fill({"Tip": 5}), {"tip": 5}),
        ):
            yield on_page(
                name,
                site,
                [wait("Order", 60), action, click("Order")],
                lambda _, wanted=wanted: wanted.items() <= json.loads((home / "order.json").read_text()).items(),
            )


def datasette(home, _desk):
    with contextlib.closing(sqlite3.connect(home / "shop.db")) as database, database:
        database.execute("CREATE TABLE stock (id INTEGER PRIMARY KEY, item TEXT, price INTEGER)")
        database.executemany(
            "INSERT INTO stock VALUES (?, ?, ?)", [(n, f"Item {n}", n * 7 % 301) for n in range(1, 300)]
        )
    with serving(home, port := free_port(), BIN / "datasette", "shop.db", "--port", str(port)) as site:

        def shows(query):
            return lambda reply: str(rows(home / "shop.db", query)[0][0]) in text_of(reply)

        total = "select sum(price) from stock"
        yield on_page(
            "Run a query",
            f"{site}/shop",
            [{"type": "type", "role": "textbox", "text": total}, click("Run SQL"), READ],
            shows(total),
        )
        yield on_page(
            "Sort by a column",
            f"{site}/shop/stock",
            [click("price"), READ],
            lambda reply: "_sort=price" in reply["url"],
        )
        yield on_page(
            "Turn the page",
            f"{site}/shop/stock",
            [click("Next page"), READ],
            shows("SELECT item FROM stock WHERE id = 150"),
        )


APPS = (django, gitea, jupyterlab, streamlit, datasette)
