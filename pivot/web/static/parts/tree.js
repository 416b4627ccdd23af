// The sidebar's search box and tree of tables.

import { catalog, hierarchy, loadCatalog, tableLink } from "../lib/catalog.js";
import { fill, h, icon, virtualRows } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { iconButton } from "./widgets.js";

const ROW_HEIGHT = 28;
const OPEN_UP_TO = 30; // tables in a datastore; a larger one starts with its groups closed

export function tableTree() {
  const toggled = new Map();
  let roots = [];
  let rows = [];
  let active = 0;
  let current = null;

  const body = h("div", { role: "none" });
  const message = h("p.tree-message", { role: "status" }, "Loading…");
  const tree = h("div.tree", { role: "tree", tabindex: 0, "aria-label": "Tables", onkeydown }, body);
  const view = virtualRows(tree, body, ROW_HEIGHT);
  const search = h("input", { type: "search", placeholder: "Find a table", "aria-label": "Find a table" });

  function flatten(nodes, depth, isSmall) {
    return nodes.flatMap((node) => {
      const opens = depth ? isSmall : node.size <= OPEN_UP_TO;
      const isOpen = node.children && (toggled.get(node.key) ?? (!depth || opens || search.value.trim() !== ""));
      return [{ node, depth, isOpen }, ...(isOpen ? flatten(node.children, depth + 1, opens) : [])];
    });
  }

  function draw() {
    rows = flatten(roots, 0);
    active = Math.min(active, Math.max(rows.length - 1, 0));
    tree.setAttribute("aria-activedescendant", `tree-${active}`);
    view.show(rows.length, drawRow);
  }

  function drawRow(index) {
    const { node, depth, isOpen } = rows[index];
    const properties = {
      id: `tree-${index}`,
      role: "treeitem",
      title: node.description ?? node.title,
      "aria-level": depth + 1,
      "aria-expanded": node.children && String(isOpen),
      "aria-selected": String(node.key === current),
      style: { "--depth": depth },
      onclick: () => choose(index),
    };
    return h(
      `div.tree-row.${index === active ? "active" : ""}`,
      properties,
      node.children ? icon("chevron") : h("span.icon"),
      icon(node.datastore?.error ? "alert" : node.icon),
      h("span.clip", null, node.title),
      node.children && h("span.tree-count", null, count(node.size)),
    );
  }

  function choose(index) {
    const { node, isOpen } = rows[(active = index)];
    if (node.table) location.hash = tableLink(node.table);
    else toggled.set(node.key, !isOpen);
    draw();
  }

  function move(index) {
    active = Math.max(0, Math.min(index, rows.length - 1));
    draw();
    view.reveal(active);
  }

  function onkeydown(event) {
    if (!rows.length) return;
    const { node, depth, isOpen } = rows[active];
    const parent = () => rows.findLastIndex((row, index) => index < active && row.depth < depth);
    const action = {
      ArrowDown: () => move(active + 1),
      ArrowUp: () => (active ? move(active - 1) : search.focus()),
      ArrowRight: () => node.children && (isOpen ? move(active + 1) : choose(active)),
      ArrowLeft: () => (isOpen ? choose(active) : depth && move(parent())),
      Home: () => move(0),
      End: () => move(rows.length),
      Enter: () => choose(active),
    }[event.key];
    if (action) event.preventDefault();
    action?.();
  }

  function rebuild() {
    roots = catalog.datastores ? hierarchy(search.value) : [];
    fill(message, catalog.error?.message ?? (roots.length ? null : "No table matches."));
    draw();
  }

  const firstTable = () => rows.findIndex((row) => row.node.table);
  search.addEventListener("input", () => {
    toggled.clear();
    rebuild();
    tree.scrollTop = 0;
  });
  search.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && firstTable() >= 0) {
      choose(firstTable());
      search.blur(); // or the keys that go to a page would be typed here
    }
    if (event.key !== "ArrowDown") return;
    event.preventDefault();
    tree.focus();
    move(search.value ? firstTable() : 0);
  });
  catalog.addEventListener("change", rebuild);

  const box = h("div.search", null, icon("search"), search, h("kbd", null, "/"));
  const reload = iconButton("Reload the list of tables", "refresh", loadCatalog);
  return {
    node: h("div.browser", null, h("div.row", null, box, reload), message, tree),
    focus() {
      search.focus();
      search.select();
    },
    mark(table) {
      current = table && tableLink(table);
      draw();
    },
  };
}
