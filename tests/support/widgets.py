"""A catalog in a folder, made as its publisher would."""

import hashlib
import io
import json
import zipfile

from deskhand.base import minisign
from support.disk import put

SOURCE = '''
from deskhand.widget import Arguments, Problem, Text, Widget

widget = Widget({name!r}, "Counter", "Counts sheep.", level={level!r}, version={version!r})


class Count(Arguments):
    count: int


@widget.action(changes=True)
def set_(context, args: Count):
    """Set the count of sheep."""
    context.data["count"] = args.count
    if args.count < 0:
        raise Problem("Too few.")
    return {{"each": 100 // args.count, "version": {version!r}}}


@widget.card
def card(context):
    return [Text(str(context.data.get("count", 0)))]
'''


def zipped(*members):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members:
            archive.writestr(name, content)
    return data.getvalue()


class Publisher:
    def __init__(self, folder):
        self.folder, self.secret, self.serial, self.listed = folder, minisign.SecretKey(), 0, {}
        self.key = self.secret.public

    def publish(self, name="counter", level="visible", version="1.0", data=None, **listed):
        data = data or zipped(("widget.py", SOURCE.format(name=name, level=level, version=version)))
        put(self.folder / f"{name}.zip", data)
        facts = {"name": name, "version": version, "title": "Counter", "summary": "Counts sheep.", "level": level}
        self.listed[name] = facts | {"file": f"{name}.zip", "sha256": hashlib.sha256(data).hexdigest()} | listed
        self.serial += 1
        text = json.dumps({"format": 1, "serial": self.serial, "widgets": list(self.listed.values())}).encode()
        put(self.folder / "catalog.json", text)
        put(self.folder / "catalog.json.minisig", self.secret.sign(text))
        return self

    def add_to(self, desk, name="friends", **more):
        return desk.control("PUT", f"widget-catalogs/{name}", **{"source": str(self.folder), "key": self.key} | more)


def click(desk, widget, action, expect=200, **arguments):
    return desk.control("POST", f"widgets/{widget}/actions/{action}", expect=expect, arguments=arguments)


def card(desk, name):
    return next((card for card in desk.control("GET", "board")["cards"] if card["name"] == name), None)


def switch_on(desk, name, **options):
    """Install a widget and show it. Its servers are set before anything could be fetched."""
    desk.control("POST", f"widgets/{name}/install")
    for option, value in options.items():
        desk.control("PUT", f"widgets/{name}/options/{option}", value=value)
    desk.control("PUT", f"widgets/{name}", shown=True)
    return desk
