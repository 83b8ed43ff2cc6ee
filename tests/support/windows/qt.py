"""The same window in Qt 6, where the table can also be a tree: `qt.py PAGE`."""

import sys

from PyQt6 import QtWidgets as Qt

app = Qt.QApplication(["controls"])
window, other = Qt.QWidget(windowTitle="Nothing"), Qt.QWidget(windowTitle="Nothing")
COLUMNS = ["Name", "Note", "State"]
JOBS = [[f"Job {number}", "", "Open"] for number in range(30)]


def item(menu, label, said):
    menu.addAction(label).triggered.connect(lambda: window.setWindowTitle(said))


def form():
    page, colour = Qt.QWidget(), Qt.QComboBox()
    colour.addItems(["Red", "Green", "Grey", "Blue", "Black"])
    colour.model().item(2).setEnabled(False)
    colour.insertSeparator(1)
    question = Qt.QMessageBox(window, text="Save changes?")
    fields = {"Phone": Qt.QLineEdit(), "Sum": Qt.QDoubleSpinBox(maximum=2e10), "Locked": Qt.QSpinBox(readOnly=True)}
    fields |= {"Colour": colour, "Font": Qt.QComboBox(editable=True), "": Qt.QPushButton("Ask", clicked=question.show)}
    rows = Qt.QFormLayout(page)
    for label, field in fields.items():
        rows.addRow(label, field)
    for label, kind in (("Agree", Qt.QCheckBox), ("Yes", Qt.QRadioButton)):
        rows.addRow(kind(label, clicked=lambda on, label=label: window.setWindowTitle(f"{label}: {on}")))
    return page


def twins():
    Qt.QVBoxLayout(other).addWidget(Qt.QLineEdit())
    other.show()
    return Qt.QLineEdit()


def of_jobs(view):
    def say():
        window.setWindowTitle(" and ".join(at.data() for at in view.selectionModel().selectedRows()))

    view.setSelectionMode(view.SelectionMode.ExtendedSelection)
    view.setSelectionBehavior(view.SelectionBehavior.SelectRows)
    view.itemSelectionChanged.connect(say)
    return view


def table():
    view = Qt.QTableWidget(len(JOBS), len(COLUMNS))
    view.setHorizontalHeaderLabels(COLUMNS)
    view.verticalHeader().hide()
    for row, job in enumerate(JOBS):
        for column, text in enumerate(job):
            view.setItem(row, column, Qt.QTableWidgetItem(text))
    view.hideRow(9)
    return of_jobs(view)


def tree():
    view = Qt.QTreeWidget()
    view.setHeaderLabels(COLUMNS)
    view.addTopLevelItems([Qt.QTreeWidgetItem(job) for job in JOBS])
    return of_jobs(view)


bar, column = Qt.QMenuBar(), Qt.QVBoxLayout(window)
edit = bar.addMenu("Edit")
item(edit, "Copy", "Copied")
item(edit, "Erase", "Erased")
item(edit.addMenu("Line"), "Copy", "Copied a line")
column.setMenuBar(bar)
column.addWidget({"form": form, "twins": twins, "table": table, "tree": tree}[sys.argv[1]]())
window.show()
app.exec()
