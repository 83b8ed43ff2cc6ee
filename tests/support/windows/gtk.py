"""A GTK 3 window of the harder controls. Its title says what it last did. Run by the system's Python: `gtk.py PAGE`."""

import sys

import gi

gi.require_version("Gtk", "3.0")
from gi.repository import GLib  # noqa: E402

GLib.set_prgname("controls")
from gi.repository import Gtk  # noqa: E402

window = Gtk.Window(title="Nothing", default_height=250)


def menu(*entries):
    made = Gtk.Menu()
    for entry in entries:
        made.append(entry)
    return made


def item(label, said=None, inner=None):
    made = Gtk.MenuItem(label=label, submenu=inner)
    if said:
        made.connect("activate", lambda _: window.set_title(said))
    return made


def form():
    colour, grid = Gtk.ComboBoxText(), Gtk.Grid()
    colour.set_row_separator_func(lambda model, at: model[at][0] == "-")
    for name in ("Red", "-", "Green", "-", "Blue"):
        colour.append_text(name)
    colour.set_active(0)
    (locked := Gtk.SpinButton.new_with_range(0, 9, 1)).set_editable(False)
    (ask := Gtk.Button(label="Ask")).connect("clicked", lambda _: question.show())
    question = Gtk.MessageDialog(transient_for=window, modal=True, text="Save changes?", buttons=Gtk.ButtonsType.OK)
    fields = {"Phone": Gtk.Entry(), "Sum": Gtk.SpinButton.new_with_range(0, 2e10, 1), "Locked": locked}
    for row, (label, field) in enumerate({**fields, "Colour": colour, "": ask}.items()):
        grid.attach(Gtk.Label(label=label), 0, row, 1, 1)
        grid.attach(field, 1, row, 1, 1)
    return grid


def twins():
    other = Gtk.Window(title="Nothing", child=Gtk.Entry())
    other.show_all()
    return Gtk.Entry()


def table(length=30, ticks=True):
    def toggle(_, at):
        rows[at][0] = not rows[at][0]

    rows = Gtk.ListStore(bool, str, str, str)
    for number in range(length):
        rows.append([False, f"Job {number}", "", "Open"])
    view, tick = Gtk.TreeView(model=rows), Gtk.CellRendererToggle()
    tick.connect("toggled", toggle)
    view.append_column(Gtk.TreeViewColumn("Done", tick, active=0))
    for column, name in enumerate(("Name", "Note", "State"), 1):
        view.append_column(Gtk.TreeViewColumn(name, Gtk.CellRendererText(), text=column))
    view.get_column(0).set_visible(ticks)
    view.set_headers_clickable(True)
    view.get_column(1).connect("clicked", lambda _: window.set_title("Sorted"))
    view.get_selection().set_mode(Gtk.SelectionMode.MULTIPLE)
    view.get_selection().connect(
        "changed", lambda chosen: window.set_title(" and ".join(rows[at][1] for at in chosen.get_selected_rows()[1]))
    )
    return Gtk.ScrolledWindow(child=view)


bar, pages, column = Gtk.MenuBar(), Gtk.Notebook(), Gtk.Box(orientation=Gtk.Orientation.VERTICAL)
line = item("Line", inner=menu(item("Copy", "Copied a line")))
bar.append(item("Edit", inner=menu(item("Copy", "Copied"), item("Erase", "Erased"), line)))
tables = {"table": table, "names": lambda: table(ticks=False), "long": lambda: table(1210)}
pages.append_page({"form": form, "twins": twins, **tables}[sys.argv[1]](), Gtk.Label(label="Page"))
column.add(bar)
column.pack_start(pages, True, True, 0)
window.add(column)
window.show_all()
Gtk.main()
