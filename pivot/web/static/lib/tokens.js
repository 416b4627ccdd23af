// Just enough of SQL's syntax to colour it and to complete names.

import { h } from "./dom.js";

export const KEYWORDS = `select from where group order by having limit offset join left right full inner cross on using
  as and or not in is null like ilike between exists case when then else end distinct union intersect except all with
  recursive over partition filter asc desc nulls true false cast interval insert into values update set delete merge
  matched returning conflict create replace alter drop undrop table view schema column rename add default comment
  truncate copy explain analyze show begin commit rollback compact final vacuum refresh restore discover warm
  lateral`.split(/\s+/);

const IS_KEYWORD = new Set(KEYWORDS);
const TOKEN = new RegExp(
  [
    /(?<comment>--[^\n]*|\/\*[^]*?(?:\*\/|$))/,
    /(?<string>'[^']*'?|(?<tag>\$[A-Za-z_]*\$)[^]*?(?:\k<tag>|$))/,
    /(?<quoted>(?:"[^"]*"?)+)/,
    /(?<number>\d[\d.]*(?:e\d+)?)/,
    /(?<word>[\p{L}_][\p{L}\d_$]*)/u,
    /(?<space>\s+)/,
    /(?<symbol>[^])/,
  ]
    .map((part) => part.source)
    .join("|"),
  "gu",
);

/** Each has its kind, text and start, and the `name` that it would stand for. */
export function tokenize(sql) {
  return [...sql.matchAll(TOKEN)].map(({ 0: text, index: start, groups }) => {
    const kind = Object.keys(groups).find((key) => groups[key] !== undefined);
    const name = kind === "quoted" ? text.replace(/^"|"$/g, "").replaceAll('""', '"') : text.toLowerCase();
    return { kind: kind === "word" && IS_KEYWORD.has(name) ? "keyword" : kind, text, start, name };
  });
}

const MOST_COLOURED = 30_000; // characters; beyond this, typing would lag

export function highlighted(sql) {
  if (sql.length > MOST_COLOURED) return sql;
  return tokenize(sql).map(({ kind, text }, index, all) => {
    const shown = kind === "word" && all[index + 1]?.text === "(" ? "function" : kind;
    return ["word", "space", "symbol", "quoted"].includes(shown) ? text : h(`span.sql-${shown}`, null, text);
  });
}
