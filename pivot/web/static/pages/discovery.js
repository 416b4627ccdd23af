// Each `sources` datastore's discovery: its progress, partial results, failures and conflicts.

import { get, request } from "../lib/api.js";
import { loadCatalog } from "../lib/catalog.js";
import { fill, h } from "../lib/dom.js";
import { count, duration, plural } from "../lib/format.js";
import * as ui from "../parts/widgets.js";

const CONFLICTS_SHOWN = 200;
const EXAMPLE = "datastores:\n  lake: {kind: sources, file: sources.yaml}";

export function discoveryPage({ account, signal }) {
  const [problem, refusal] = [h("div"), h("div")];
  const body = h("div.stack", null, ui.loading());
  const draw = ui.redrawn(body, (datastores) => (datastores.length ? datastores.map(report) : nothingToDiscover()));
  const start = async () => {
    fill(refusal, await request("POST", "discovery").then(() => null, ui.failure));
    wake();
  };
  const again = Object.assign(ui.button("Discover again", "refresh", start, "primary"), { hidden: true });
  let ends = null;

  const wake = ui.watch(
    signal,
    problem,
    () => get("discovery", null, signal),
    ({ datastores }) => {
      const newEnds = datastores.map(({ last }) => last?.finished_at).join();
      if (ends !== newEnds) loadCatalog();
      ends = newEnds;
      again.hidden = !account.can_write || !datastores.length;
      draw(datastores);
      return datastores.some(({ running }) => running) ? 300 : 3000;
    },
  );
  return h(
    "div.page",
    null,
    ui.pageHeader("Discovery", "Delta tables found under your buckets and folders.", again),
    problem,
    refusal,
    body,
  );
}

function nothingToDiscover() {
  const how = h(
    "p",
    null,
    "Add a datastore of the kind sources to the configuration, and its Delta tables appear in the explorer.",
  );
  return h("div.card", null, ui.empty("search", "Nothing to discover", how, h("pre.code", null, EXAMPLE)));
}

function report({ datastore, running, last }) {
  const run = running ?? last;
  if (!run) return ui.loading("Waiting for the first discovery…");
  const total = (key) => count(run.sources.reduce((sum, source) => sum + source[key], 0));
  const sources = {
    Source: ({ name }) => h("strong", null, name),
    Location: ({ location }) => h("code.note", null, location),
    Status: (source) => ui.status(source.status),
    "#Folders": ({ folders }) => count(folders),
    "#Tables": ({ tables }) => count(tables),
  };
  return h(
    "section.stack",
    { "aria-label": datastore },
    h("h2", null, datastore),
    running && h("div.progress", { role: "progressbar", "aria-label": "Discovering" }),
    ui.figures({
      "Tables found": total("tables"),
      "Folders searched": total("folders"),
      Conflicts: count(running ? null : run.conflicts.length),
      Took: duration(running ? null : (run.finished_at - run.started_at) * 1000),
      [running ? "Started" : "Finished"]: ui.when(run.finished_at ?? run.started_at),
    }),
    run.sources.map(trouble),
    ui.card(
      "Sources",
      running && "The list of tables changes when every source is done.",
      ui.listing(sources, run.sources),
    ),
    last?.conflicts.length > 0 && conflicts(last.conflicts),
  );
}

function trouble({ name, status, error, tables }) {
  const cure = "It ran out of folders to search. Raise folder_budget, or narrow the source with include.";
  if (status === "partial") return ui.banner("warn", `Source ${name} is partial`, h("p", null, cure));
  const kept = tables > 0 && h("p", null, `It keeps the ${plural(tables, "table")} found before.`);
  return error && ui.banner("bad", `Source ${name} failed`, h("p", null, error), kept);
}

function conflicts(all) {
  const shown = {
    Name: ({ name }) => h("code", null, name),
    "Folders that would have it": ({ locations }) =>
      locations.map((place) => h("div", null, h("code.note", null, place))),
  };
  const cut = all.length > CONFLICTS_SHOWN ? `The first ${CONFLICTS_SHOWN}. ` : "";
  const note = `${cut}None is published. Rename a folder, or set database_prefix.`;
  return ui.card("Conflicts", note, ui.listing(shown, all.slice(0, CONFLICTS_SHOWN)));
}
