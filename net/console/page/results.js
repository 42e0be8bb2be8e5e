// Shows a statement's rows a page at a time, and offers the way out of a missing index.
import { Refusal, gql } from "./protocol.js";
import { toText, typeOf } from "./values.js";
import { box, button, element, errorNotice, table, toast } from "./widgets.js";

/**
 * @typedef {import("./protocol.js").Page} Page
 * @typedef {import("./protocol.js").Row} Row
 * @typedef {{namespace: string, fetch: (cursor?: string) => Promise<Page>, empty: Node,
 *            open?: (key: string, refresh: () => void) => void, scan?: () => void}} Source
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
function rowTable(rows, open) {
  const names = [...new Set(rows.flatMap((row) => Object.keys(row.value ?? {})))];
  const hidden = names.splice(COLUMNS_MAX).length;
  const keyed = rows.some((row) => row.key);
  const cells = rows.map(({ key = "", value = {} }) => [
    ...(keyed ? [open && key[1] !== "#" ? button(key, () => open(key), "link") : key] : []),
    ...names.map((name) => Object.hasOwn(value, name) && cell(value[name])),
  ]);
  const made = table(keyed ? ["Key", ...names] : names, cells, keyed ? "" : "wraps");
  const note = `The table shows ${COLUMNS_MAX} of ${COLUMNS_MAX + hidden} properties. Open a row to see all of its own.`;
  return hidden ? [box("notice", note), made] : [made];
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

/**
 * A page of the server's may hold more rows than a table should, so it is shown in parts.
 * @typedef {{cursor?: string, skip: number}} Start
 */

/** @param {Source} source */
export function results(source) {
  const place = box("stack results", box("quiet", "Loading…"));

  /** @param {Start[]} starts Of each page up to this one. */
  async function show(starts) {
    const started = performance.now();
    const { cursor, skip } = starts[starts.length - 1];
    const refresh = () => show(starts);
    try {
      const page = await source.fetch(cursor);
      const end = skip + ROWS_SHOWN_MAX;
      const shown = page.rows.slice(skip, end);
      const following = end < page.rows.length ? { cursor, skip: end } : { cursor: page.cursor, skip: 0 };
      const previous = button("Previous", () => show(starts.slice(0, -1)));
      const next = button("Next", () => show([...starts, following]));
      previous.disabled = starts.length === 1;
      next.disabled = !page.more && !following.skip;
      const count = `${shown.length} ${shown.length === 1 ? "row" : "rows"}`;
      const summary = `Page ${starts.length} · ${count} · ${Math.ceil(performance.now() - started)} ms`;
      const { open } = source;
      place.replaceChildren(
        ...page.warnings.map((warning) => box("notice", warning)),
        ...(shown.length ? rowTable(shown, open && ((key) => open(key, refresh))) : [source.empty]),
      );
      if (shown.length || starts.length > 1)
        place.append(box("row apart", box("quiet", summary), box("row", previous, next)));
    } catch (error) {
      place.replaceChildren(failure(source, error, refresh));
    }
  }

  show([{ skip: 0 }]);
  return place;
}
