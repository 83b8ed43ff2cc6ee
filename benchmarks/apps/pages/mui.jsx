import { Autocomplete, FormControlLabel, MenuItem, Slider, Switch, TextField } from "@mui/material";
import { DatePicker, LocalizationProvider } from "@mui/x-date-pickers";
import { AdapterDayjs } from "@mui/x-date-pickers/AdapterDayjs";
import { createRoot } from "react-dom/client";
import { report, root } from "./report.js";

const state = {};
report(() => state);
const set = (more) => Object.assign(state, more);

createRoot(root).render(
  <LocalizationProvider dateAdapter={AdapterDayjs}>
    <TextField select label="Size" defaultValue="Small" onChange={(event) => set({ size: event.target.value })}>
      {["Small", "Large"].map((one) => <MenuItem key={one} value={one}>{one}</MenuItem>)}
    </TextField>
    <Autocomplete options={["Niger", "Nigeria", "Norway"]} onChange={(_, land) => set({ land })} renderInput={(given) => <TextField {...given} label="Land" />} />
    <DatePicker label="Start date" onChange={(day) => set({ start: day?.format("YYYY-MM-DD") })} />
    <DatePicker label="End date" onChange={(day) => set({ end: day?.format("YYYY-MM-DD") })} />
    <FormControlLabel label="Alerts" control={<Switch onChange={(_, alerts) => set({ alerts })} />} />
    <Slider aria-label="Volume" onChange={(_, volume) => set({ volume })} />
  </LocalizationProvider>,
);
