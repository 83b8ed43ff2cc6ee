import { Button, DatePicker, Dropdown, Form, Input, InputNumber, message, Popconfirm, Radio, Select, Switch, Table, Tabs } from "antd";
import { createRoot } from "react-dom/client";
import { report, root } from "./report.js";

const state = { off: [] };
report(() => state);
const set = (more) => Object.assign(state, more);
const options = (names) => names.map((value) => ({ value, label: value }));
const rows = ["Depot", "Harbour", "Market"].map((name, key) => ({ key, name, stock: 30 - key }));
const columns = [
  { title: "Name", dataIndex: "name", onCell: (row) => ({ onClick: () => set({ opened: row.name }) }) },
  { title: "Stock", dataIndex: "stock", sorter: (a, b) => a.stock - b.stock },
  { title: "Active", render: (row) => <Switch defaultChecked onChange={() => state.off.push(row.name)} /> },
  {
    title: "Remove",
    render: (row) => (
      <Popconfirm title="Sure?" onConfirm={() => set({ deleted: row.name })}>
        <Button>Delete</Button>
      </Popconfirm>
    ),
  },
];
const menu = { items: ["Export", "Archive"].map((key) => ({ key, label: key })), onClick: ({ key }) => set({ key }) };

createRoot(root).render(
  <>
    <Form onFinish={(values) => message.success("Saved") && set({ ...values, due: values.due?.format("YYYY-MM-DD") })}>
      <Form.Item label="Town" name="town"><Input /></Form.Item>
      <Form.Item label="Amount" name="amount"><InputNumber max={100} /></Form.Item>
      <Form.Item label="Floor" name="floor"><Select options={options(Array.from({ length: 60 }, (_, n) => `Floor ${n}`))} /></Form.Item>
      <Form.Item label="Extras" name="extras"><Select mode="multiple" options={options(["Egg", "Kale", "Ham"])} /></Form.Item>
      <Form.Item label="Due" name="due"><DatePicker /></Form.Item>
      <Form.Item label="Payment" name="pay"><Radio.Group options={["Card", "Cash"]} /></Form.Item>
      <Button htmlType="submit">Submit</Button>
    </Form>
    <Dropdown menu={menu} trigger={["click"]}><Button>More</Button></Dropdown>
    <Tabs items={["Open", "Closed"].map((key) => ({ key, label: key }))} onChange={(tab) => set({ tab })} />
    <Table dataSource={rows} columns={columns} rowSelection={{ onChange: (chosen) => set({ chosen }) }} onChange={(_page, _filters, { field }) => set({ sorted: field })} />
  </>,
);
