// A table's files at a glance: whether it needs compacting, their sizes, and how their sort keys overlap.

import { h } from "../lib/dom.js";
import { bytes, count, plural } from "../lib/format.js";
import { badge, banner, card, empty } from "./widgets.js";

/** `compactButton(isFinal)` gives the button that would tidy the table, or nothing. */
export function layoutPicture(layout, compactButton) {
  if (!layout.files) return empty("table", "No files yet", h("p", null, "The first rows will make one."));
  return [verdict(layout, compactButton), h("div.pair", null, sizes(layout), overlap(layout.overlap))];
}

function verdict({ files, partitions, small_files, due_files, untidy_files, overlap }, compactButton) {
  const depth = overlap?.depth > 1 ? ` A look-up by ${overlap.column} reads up to ${overlap.depth} of them.` : "";
  const where = partitions > 1 ? `, in ${plural(partitions, "partition")}` : "";
  const small = small_files > partitions ? `, ${count(small_files)} of them small` : "";
  const facts = h("p", null, `${plural(files, "file")}${where}${small}.${depth}`);
  if (due_files) return banner("warn", "Needs compacting", facts, compactButton(false));
  if (untidy_files) return banner("", "Could be tidier, though compaction is not due", facts, compactButton(true));
  if (untidy_files === null && small_files > 2 * partitions) {
    return banner("warn", "Many small files: compact it with the engine that writes it", facts);
  }
  return banner("good", "Well laid out", facts);
}

function sizes({ sizes: bands, target_bytes: target, small_files, partitions }) {
  const hasTooMany = small_files > partitions; // each partition ends in one small file
  const counts = new Map(bands.map((band) => [band.from_bytes, band.files]));
  const most = Math.max(...counts.values());
  const last = Math.max(bands.at(-1).from_bytes, target);
  const columns = [];
  for (
    let size = Math.min(bands[0].from_bytes, 2 ** Math.floor(Math.log2(Math.max(target / 128, 1))));
    size <= last;
    size *= 2
  ) {
    const files = counts.get(size) ?? 0;
    const title = `${plural(files, "file")} of ${bytes(size)} to ${bytes(size * 2)}`;
    const bar = h(`div.bar.${hasTooMany && size * 2 <= target / 2 ? "warn" : ""}`, {
      style: { height: `${(85 * files) / most}%` },
    });
    const isTarget = size <= target && target < size * 2;
    const label = h("small", null, Math.log2(size) % 2 === 0 && bytes(size));
    columns.push(
      h(`div.${isTarget ? "target" : ""}`, { title }, files > 0 && [h("b", null, count(files)), bar], label),
    );
  }
  const legend = [hasTooMany && badge("small", "warn"), `target ${bytes(target)}`];
  return card("File sizes", legend, h("div.histogram", { role: "figure", "aria-label": "File sizes" }, columns));
}

function overlap(found) {
  if (!found) {
    const why = h("p", null, "With sort_by, filters on that column skip files, and their ranges show here.");
    return card("Sort-key overlap", null, empty("layers", "No sort key", why));
  }
  const { column, partition, ranges, files } = found;
  const strip = ({ lower, upper, start, end, bytes: size, overlaps }) => {
    const style = { "margin-left": `min(${100 * start}%, 100% - 3px)`, width: `${100 * (end - start)}%` };
    return h(`div.bar.${overlaps ? "warn" : ""}`, { title: `${lower} to ${upper}, ${bytes(size)}`, style });
  };
  const where = Object.entries(partition).map(([name, value]) => ` in ${name} = ${value ?? "NULL"}`);
  const sampled = ranges.length < files ? `${ranges.length} of ${count(files)} files` : "one line a file";
  const highest = ranges.reduce((a, b) => (b.end > a.end ? b : a));
  return card(
    "Sort-key overlap",
    [ranges.some(({ overlaps }) => overlaps) && badge("overlapping", "warn"), h("span.clip", null, sampled, where)],
    h(
      `div.ranges.${ranges.length > 40 ? "dense" : ""}`,
      { role: "figure", "aria-label": "Key ranges" },
      ranges.map(strip),
    ),
    h(
      "div.axis",
      null,
      [ranges[0].lower, h("b", null, column), highest.upper].map((end) => h("span.clip", null, end)),
    ),
  );
}
