// CSV of rows that are all in the page, byte for byte as spreadsheets.py streams a longer result.

const NUMBER = /^-?[0-9]+(\.[0-9]+)?(e[+-]?[0-9]+)?$/;
const FORMULA = /^([\t\r\n]|[\t\r\n\p{Z}]*[=+\-@＝＋－＠])/u;

function field(value) {
  if (value === null || NUMBER.test(value)) return value ?? "";
  return `"${FORMULA.test(value) ? "'" : ""}${value.replaceAll('"', '""')}"`;
}

export function csvBlob({ columns, rows }) {
  const lines = [columns.map((column) => column.name), ...rows].map((row) => `${row.map(field).join(",")}\r\n`);
  return new Blob(["\ufeff", lines.join("")], { type: "text/csv" });
}
