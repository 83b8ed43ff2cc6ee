import { AllCommunityModule, createGrid, ModuleRegistry } from "ag-grid-community";
import { report, root } from "./report.js";

ModuleRegistry.registerModules([AllCommunityModule]);
root.style.height = "500px";
const colours = ["Red", "Green", "White", "Blue"];
const rowData = Array.from({ length: 200 }, (_, n) => ({ car: `Car ${n}`, colour: colours[n] ?? "Grey", price: 9000 - n, sold: false }));
const grid = createGrid(root, {
  rowData,
  columnDefs: [{ field: "car", filter: true, floatingFilter: true }, { field: "colour", editable: true }, { field: "price", editable: true }, { field: "sold", editable: true }],
  rowSelection: { mode: "multiRow" },
});
report(() => ({
  colour: rowData[3].colour,
  sold: rowData.filter((row) => row.sold).map((row) => row.car),
  chosen: grid.getSelectedRows().map((row) => row.car),
  first: grid.getDisplayedRowAtIndex(0)?.data.car,
  shown: grid.getDisplayedRowCount(),
}));
