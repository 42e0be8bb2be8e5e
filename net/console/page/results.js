// Shows a statement's rows a page at a time, and offers the way out of a missing index.
import { Refusal, gql } from "./protocol.js";
import { toText, typeOf } from "./values.js";
import { box, button, element, errorNotice, table, toast } from "./widgets.js";

/**
 * @typedef {import("./protocol.js").Page} Page
 * @typedef {import("./protocol.js").Row} Row
 * @typedef {{namespace: string, fetch: (cursor?: string) => Promise<Page>, empty: Node,
 *            open?: (key: string) => void, scan?: () => void}} Source
 */

const COLUMNS_MAX = 40;
const CELL_LENGTH_MAX = 300;
const ROWS_SHOWN_MAX = 1000;

/** @param {import("./values.js").Value} value */
function cell(value) {
  const text = toText(value);
  const title = text.length > CELL_LENGTH_MAX ? `${text.slice(0, CELL_LENGTH_MAX)}…` : text;
  return element("span", { className: `type-${typeOf(value)}`, title }, title);
}

/** @param {Row[]} rows @param {(key: string) => void} [open] */
export function rowTable(rows, open) {
  const names = [...new Set(rows.flatMap((row) => Object.keys(row.value ?? {})))];
  names.splice(COLUMNS_MAX);
  const keyed = rows.some((row) => row.key);
  const cells = rows.map(({ key = "", value = {} }) => [
    ...(keyed ? [open && key[1] !== "#" ? button(key, () => open(key), "link") : key] : []),
    ...names.map((name) => Object.hasOwn(value, name) && cell(value[name])),
  ]);
  return table(keyed ? ["Key", ...names] : names, cells, keyed ? "" : "wraps");
}

/** @param {Source} source @param {unknown} error @param {() => void} retry */
function failure(source, error, retry) {
  if (!(error instanceof Refusal && error.code === "needs_index")) return errorNotice(error);
  const statement = /(?:CREATE INDEX|ALTER KIND) .*/s.exec(error.message)?.[0];
  if (!statement) return errorNotice(error);
  const create = button(
    "Create index",
    async () => {
      create.disabled = true;
      create.textContent = "Building…";
      await gql(source.namespace, statement).then(
        () => (toast("The index is ready."), retry()),
        (refusal) => create.replaceWith(errorNotice(refusal)),
      );
    },
    "primary",
  );
  const actions = box("row", create, source.scan && button("Scan without it", source.scan));
  return errorNotice("This query needs an index.", element("code", {}, statement), actions);
}

/** @param {Source} source */
export function results(source) {
  const place = box("stack results", box("quiet", "Loading…"));

  /** @param {string[]} cursors Those that led to this page. */
  async function show(cursors) {
    const started = performance.now();
    try {
      const page = await source.fetch(cursors.at(-1));
      const shown = page.rows.slice(0, ROWS_SHOWN_MAX);
      const previous = button("Previous", () => show(cursors.slice(0, -1)));
      const next = button("Next", () => show([...cursors, page.cursor]));
      previous.disabled = !cursors.length;
      next.disabled = !page.more || shown.length < page.rows.length;
      const count =
        shown.length < page.rows.length
          ? `The first ${shown.length} rows; add a LIMIT to page through the rest`
          : `${shown.length} ${shown.length === 1 ? "row" : "rows"}`;
      const summary = `Page ${cursors.length + 1} · ${count} · ${Math.ceil(performance.now() - started)} ms`;
      place.replaceChildren(
        ...page.warnings.map((warning) => box("notice", warning)),
        shown.length ? rowTable(shown, source.open) : source.empty,
      );
      if (shown.length || cursors.length)
        place.append(box("row apart", box("quiet", summary), box("row", previous, next)));
    } catch (error) {
      place.replaceChildren(failure(source, error, () => show(cursors)));
    }
  }

  show([]);
  return place;
}
