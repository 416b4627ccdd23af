// A textarea, transparent over a coloured copy of its text, so that undo, input methods and screen readers all work.

import { complete } from "../lib/completion.js";
import { fill, h } from "../lib/dom.js";
import { highlighted } from "../lib/tokens.js";

export function editor({ text, database, onchange }) {
  let offer = null;
  let chosen = 0;
  let turn = 0;
  let isInserting = false;

  const colours = h("pre", { "aria-hidden": "true" });
  const numbers = h("pre.line-numbers", { "aria-hidden": "true" });
  const menu = h("div.completions", { id: "completions", role: "listbox", "aria-label": "Completions", hidden: true });
  const input = h("textarea", {
    "aria-label": "SQL",
    "aria-controls": "completions",
    "aria-autocomplete": "list",
    placeholder: "SELECT …",
    spellcheck: "false",
    autocapitalize: "off",
    wrap: "off",
    oninput,
    onkeydown,
    onblur: close,
    onclick: close,
    onscroll() {
      colours.style.translate = `${-input.scrollLeft}px ${-input.scrollTop}px`;
      numbers.style.translate = `0 ${-input.scrollTop}px`;
    },
  });
  input.value = text;
  paint();

  function paint() {
    fill(colours, highlighted(input.value));
    fill(
      numbers,
      input.value
        .split("\n")
        .map((_, index) => index + 1)
        .join("\n"),
    );
  }

  function oninput(event) {
    paint();
    onchange(input.value);
    const continues = offer && event.inputType === "deleteContentBackward";
    if (!isInserting && (continues || /^[\p{L}\d_.]$/u.test(event.data ?? ""))) suggest();
    else close();
  }

  async function suggest() {
    const mine = ++turn;
    const found = await complete(input.value, input.selectionStart, database());
    if (mine !== turn) return;
    const typed = input.value.slice(found.start, input.selectionStart);
    if (!found.choices.length || found.choices.some(({ insert }) => insert === typed)) return close();
    [offer, chosen] = [found, 0];
    const lines = input.value.slice(0, found.start).split("\n");
    const { left, top } = colours.getBoundingClientRect();
    menu.style.left = `min(calc(${left}px + ${lines.at(-1).length}ch), 100vw - 440px)`;
    menu.style.top = `calc(${top + 14}px + ${lines.length} * var(--line))`;
    drawMenu();
  }

  function drawMenu() {
    const options = offer.choices.map(({ label, note }, index) => {
      const onmousedown = (event) => {
        event.preventDefault();
        accept(index);
      };
      const properties = {
        id: `choice-${index}`,
        role: "option",
        "aria-selected": String(index === chosen),
        onmousedown,
      };
      return h("div", properties, h("span.clip", null, label), h("small", null, note));
    });
    fill(menu, options).hidden = false;
    input.setAttribute("aria-activedescendant", `choice-${chosen}`);
    options[chosen].scrollIntoView({ block: "nearest" });
  }

  function close() {
    turn++;
    offer = null;
    menu.hidden = true;
    input.removeAttribute("aria-activedescendant");
  }

  function accept(index) {
    const closing = input.value[offer.start] === '"' && input.value[input.selectionStart] === '"' ? 1 : 0;
    replace(offer.start, input.selectionStart + closing, offer.choices[index].insert);
  }

  function replace(start, end, replacement) {
    input.focus();
    input.setSelectionRange(start, end);
    isInserting = true;
    document.execCommand("insertText", false, replacement); // the only edit that the browser can undo
    isInserting = false;
  }

  function step(by) {
    offer.isBrowsed = true;
    chosen = (chosen + by + offer.choices.length) % offer.choices.length;
    drawMenu();
  }

  function newLine() {
    const line = input.value.slice(0, input.selectionStart).split("\n").at(-1);
    replace(input.selectionStart, input.selectionEnd, `\n${line.match(/^[ \t]*/)[0]}`);
  }

  function actionFor({ key, ctrlKey, metaKey }) {
    if (ctrlKey && key === " ") return suggest;
    if (ctrlKey || metaKey || key === "ArrowLeft" || key === "ArrowRight") return close();
    if (!offer) return key === "Enter" ? newLine : undefined;
    const take = () => accept(chosen);
    const Enter = offer.isBrowsed ? take : newLine; // an alias at the end of a line must not turn into a keyword
    return { ArrowDown: () => step(1), ArrowUp: () => step(-1), Enter, Tab: take, Escape: close }[key];
  }

  function onkeydown(event) {
    const action = event.isComposing ? undefined : actionFor(event);
    if (!action) return;
    event.preventDefault();
    event.stopPropagation();
    action();
  }

  return {
    node: h("div.editor", null, h("div.margin", null, numbers), h("div.text", null, colours, input), menu),
    focus: () => input.focus(),
    /** The selection, or else everything. */
    chosenText() {
      const selected = input.value.slice(input.selectionStart, input.selectionEnd);
      return selected.trim() ? selected : input.value;
    },
    /** Adds a statement below what is there, and selects it, so that it alone runs next. */
    add(sql) {
      const kept = input.value.trimEnd();
      if (!kept.includes(sql)) replace(kept.length, input.value.length, kept ? `\n\n${sql}` : sql);
      const start = input.value.lastIndexOf(sql);
      input.focus();
      input.setSelectionRange(start, start + sql.length);
    },
  };
}
