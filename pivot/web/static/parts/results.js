// What a run gave: its rows as a grid or a chart, its messages, or its error.

import { request, urlOf } from "../lib/api.js";
import { csvBlob } from "../lib/csv.js";
import { fill, h } from "../lib/dom.js";
import { count, duration, plural } from "../lib/format.js";
import { chart } from "./chart.js";
import { grid } from "./grid.js";
import { badge, banner, button, empty, failure, select, tabs } from "./widgets.js";

const CANCELED = "57014";
const OUTCOME_UNKNOWN = "08007";
const NOTICES_SHOWN = 20;

let lastTab = "Rows";

export function answerView({ results, notices, error, duration_ms }, script) {
  const told = notices.slice(0, NOTICES_SHOWN).map(({ severity, message, detail, hint }) =>
    banner(
      severity === "WARNING" ? "warn" : "",
      message,
      [detail, hint].map((text) => text && h("p", null, text)),
    ),
  );
  const messages = h("div.messages", null, error && errorView(error, script.sql, results), told);
  if (error) return messages;
  const tags = h(
    "div.row.wrap",
    null,
    results.map(({ tag }) => badge(tag, "good")),
  );
  const places = [...results.keys()].filter((place) => results[place].columns);
  if (!places.length) return [messages, empty("check", `Done in ${duration(duration_ms)}`, tags)];

  const frame = h("div.result");
  const show = (place) => {
    const result = results[place];
    const panels = { Rows: () => grid(result), Chart: () => chart(result) };
    const { list, panel } = tabs(panels, lastTab, (title) => (lastTab = title));
    const choices = places.map((place) => [place, `${place + 1}: ${results[place].tag}`]);
    const download = () => save(result, script).catch((error) => messages.prepend(failure(error)));
    const size = result.truncated
      ? badge(`first ${count(result.rows.length)} rows`, "warn")
      : plural(result.rows.length, "row");
    const bar = h(
      "div.row.result-bar",
      null,
      list,
      choices.length > 1 && select("Statement", choices, place, (place) => show(Number(place))),
      h("span.grow"),
      h("span.note", { role: "status" }, size, ` in ${duration(duration_ms)}`),
      button(result.truncated ? "Download all as CSV" : "Download CSV", "download", download),
    );
    fill(frame, bar, panel);
  };
  show(places.at(-1));
  return [messages, frame];
}

function errorView(error, sql, results) {
  if (error.sqlstate === CANCELED) return banner("", "Cancelled", h("p", null, error.message));
  const isUndone = results.length > 0 && error.sqlstate !== OUTCOME_UNKNOWN;
  const undone = isUndone && h("p", null, "Earlier statements are rolled back, unless a COMMIT followed them.");
  return failure(error, error.position && excerpt(sql, error.position), undone);
}

/** The line at fault, with the word at `position` marked. That counts characters from 1, not UTF-16 units. */
function excerpt(sql, position) {
  const before = [...sql].slice(0, position - 1).join("");
  const lines = before.split("\n");
  const [, word, rest] = sql.slice(before.length).match(/^([\p{L}\d_.]+|.?)(.*)/u);
  const number = h("span.note", null, `line ${lines.length}  `);
  return h("pre.code", null, number, lines.at(-1).slice(-80), h("mark", null, word || " "), rest.slice(0, 80));
}

/** A result that is all here is saved as it is. For a longer one the server runs the query again, and streams it. */
async function save(result, script) {
  const { ticket } = result.truncated ? await request("POST", "downloads/links", { body: script }) : {};
  const href = ticket ? urlOf(`downloads/links/${ticket}`) : URL.createObjectURL(csvBlob(result));
  h("a", { href, download: "result.csv" }).click();
  if (!ticket) setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
