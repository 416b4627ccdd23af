// What could follow the caret: tables, the columns of the statement's tables, functions and keywords.

import { catalog, columnsOf, nameOf, quoted, vocabulary } from "./catalog.js";
import { shortType } from "./format.js";
import { KEYWORDS, tokenize } from "./tokens.js";

const BEFORE_TABLE = new Set(["from", "join", "into", "update", "table", "compact", "vacuum", "truncate", "warm"]);
const MOST = 40;

const isName = (token) => ["word", "quoted"].includes(token?.kind);
const partsOf = (table) => Object.values(nameOf(table));

/** The choices, and where the text that each would replace starts. */
export async function complete(sql, caret, database) {
  const all = tokenize(sql);
  const at = all.findLast((token) => token.start < caret);
  if (!at || ["comment", "string", "number"].includes(at.kind)) return { start: caret, choices: [] };
  const start = isName(at) || at.kind === "keyword" ? at.start : caret;
  const typed = sql.slice(start, caret).replaceAll('"', "").toLowerCase();
  const tokens = statementAround(all, start);
  const before = tokens.filter((token) => token.start < start);
  const qualifier = [];
  while (before.at(-1)?.text === "." && before.length > 1) qualifier.unshift(before.splice(-2)[0].name);

  const choices = BEFORE_TABLE.has(before.at(-1)?.name)
    ? tableChoices(qualifier, database)
    : await expressionChoices(tablesIn(tokens, database), qualifier, /^[a-z]/.test(sql.slice(start, caret)));
  const rank = ({ label }) => label.toLowerCase().indexOf(typed);
  const starting = choices.filter((choice) => rank(choice) === 0);
  const containing = choices.filter((choice) => choice.isName && rank(choice) > 0);
  return { start, choices: [...starting, ...containing].slice(0, MOST) };
}

function statementAround(all, position) {
  const tokens = all.filter(({ kind }) => kind !== "space" && kind !== "comment");
  const end = tokens.findIndex((token) => token.text === ";" && token.start >= position);
  const start = tokens.findLastIndex((token) => token.text === ";" && token.start < position);
  return tokens.slice(start + 1, end < 0 ? undefined : end);
}

/** Every way to write a table's name in this database, the shortest first. */
function spellings(table, database) {
  const [datastore, schema, name] = partsOf(table);
  const isLocal = datastore === database;
  const ways = [isLocal && schema === "main" && [name], isLocal && [schema, name], partsOf(table)];
  return [...ways, schema === "main" && [datastore, name]].filter(Boolean);
}

function tableChoices(qualifier, database) {
  const continues = (parts) => parts.length > qualifier.length && qualifier.every((part, i) => part === parts[i]);
  return catalog.tables.flatMap((table) => {
    const rest = spellings(table, database).find(continues)?.slice(qualifier.length);
    return rest ? { label: rest.join("."), insert: rest.map(quoted).join("."), note: table.kind, isName: true } : [];
  });
}

function tablesIn(tokens, database) {
  const found = [];
  for (let i = 1; i < tokens.length; i++) {
    if (!BEFORE_TABLE.has(tokens[i - 1].name) && !(found.at(-1)?.end === i - 1 && tokens[i - 1].text === ",")) continue;
    const parts = [tokens[i].name];
    let end = i + 1;
    for (; tokens[end]?.text === "." && tokens[end + 1]; end += 2) parts.push(tokens[end + 1].name);
    if (tokens[end]?.name === "as") end++;
    const alias = isName(tokens[end]) ? tokens[end++].name : parts.at(-1);
    const isSpelled = (table) => spellings(table, database).some((way) => way.join("\0") === parts.join("\0"));
    const table = catalog.tables.find((table) => table.name === parts.at(-1) && isSpelled(table));
    if (table) found.push({ table, alias, end });
  }
  return found;
}

async function expressionChoices(used, qualifier, isLowerCase) {
  const tables = used.filter(({ alias }) => !qualifier.length || alias === qualifier.at(-1));
  const columns = (await Promise.all(tables.map(({ table }) => columnsOf(table)))).flat();
  const named = [...new Map(columns.map(({ name, type }) => [name, type]))].map(([name, type]) => ({
    label: name,
    insert: quoted(name),
    note: shortType(type),
    isName: true,
  }));
  if (qualifier.length) return named;
  const keywords = KEYWORDS.map((word) => (isLowerCase ? word : word.toUpperCase()));
  return [
    ...named,
    ...keywords.map((word) => ({ label: word, insert: word, note: "keyword" })),
    ...vocabulary.functions.map((name) => ({ label: name, insert: `${name}(`, note: "function" })),
  ];
}
