// Browses one kind, filtered and sorted from drop-downs.
import { describe } from "./catalog.js";
import { createEntity, editEntity } from "./editor.js";
import { after, gql, quoteName } from "./protocol.js";
import { results } from "./results.js";
import { EXAMPLES, TYPES, fromText } from "./values.js";
import {
  box,
  button,
  dropDown,
  element,
  emptyState,
  errorNotice,
  form,
  heading,
  submitButton,
} from "./widgets.js";

/** @typedef {import("./values.js").Value} Value */

const PAGE_ROWS = 50;
const SUGGESTIONS_MAX = 30;
const OPERATORS = ["=", "!=", "<", "<=", ">", ">="];
const FILTER_TYPES = TYPES.filter((type) => type !== "array" && type !== "object");

/** @param {Value[]} properties @returns {import("./editor.js").Property[]} */
function suggestionsFor(properties) {
  const objects = new Set(properties.filter(({ types }) => types.object).map((each) => each.property));
  const isInner = (/** @type {string} */ name) =>
    [...name.matchAll(/\./g)].some((dot) => objects.has(name.slice(0, dot.index)));
  return properties
    .filter(({ property }) => !isInner(property))
    .slice(0, SUGGESTIONS_MAX)
    .map(({ property, type, types }) => ({
      name: property,
      type: types.array ? "array" : types.object ? "object" : type,
    }));
}

/** @param {Value[]} properties @param {Set<() => [string, Value]>} filters @param {() => void} removed */
function filterRow(properties, filters, removed) {
  const property = dropDown(
    "Filter property",
    properties.map((each) => each.property),
  );
  const operator = dropDown("Operator", OPERATORS);
  const type = dropDown("Filter type", FILTER_TYPES);
  const text = element("input", { className: "grow", ariaLabel: "Filter value" });
  const hint = () => (text.placeholder = EXAMPLES[type.value] ?? "");
  const adoptType = () => ((type.value = properties[property.selectedIndex].type), hint());
  property.onchange = adoptType;
  type.onchange = hint;
  adoptType();

  /** @returns {[string, Value]} */
  const read = () => [
    `${quoteName(property.value)} ${operator.value}`,
    fromText(type.value, text.value),
  ];
  filters.add(read);
  const remove = button("✕", () => (filters.delete(read), row.remove(), removed()));
  remove.ariaLabel = "Remove filter";
  const row = box("row", property, operator, type, text, remove);
  return row;
}

/** @param {import("./app.js").Place} place */
export async function entitiesView({ namespace, kind, go, changed }) {
  const created = (/** @type {string} */ made) => go({ kind: made });
  if (!kind) {
    const command = `kindling-cli ${namespace && `-n ${namespace} `}import people.csv --kind Person`;
    const advice = `Create one here, or load a spreadsheet: ${command}`;
    const create = button("New entity", () => createEntity(namespace, "", [], created), "primary");
    return [heading("Entities"), emptyState("This namespace has no entities yet", advice, create)];
  }

  const { properties } = await describe(namespace, kind);
  const indexed = properties.filter((property) => property.indexed);
  /** @type {Set<() => [string, Value]>} */
  const filters = new Set();
  const filterRows = element("div", { className: "stack", hidden: true });
  const sort = dropDown("Sort by", [
    ["", "Default order"],
    ...indexed.map((each) => each.property),
  ]);
  const direction = dropDown("Direction", [
    ["ASC", "Ascending"],
    ["DESC", "Descending"],
  ]);
  const output = box("");

  function show(allowScan = false) {
    filterRows.hidden = !filters.size;
    direction.disabled = !sort.value;
    try {
      const chosen = [...filters].map((read) => read());
      const where = chosen.map(([test], i) => `${i ? "AND" : "WHERE"} ${test} @v${i}`).join(" ");
      const order = sort.value ? `ORDER BY ${quoteName(sort.value)} ${direction.value}` : "";
      const scan = allowScan ? "ALLOW SCAN" : "";
      const statement = `SELECT * FROM ${quoteName(kind)} ${where} ${order} LIMIT ${PAGE_ROWS} ${scan}`;
      const using = Object.fromEntries(chosen.map(([, value], i) => [`v${i}`, value]));
      output.replaceChildren(
        results({
          namespace,
          fetch: (cursor) => gql(namespace, after(cursor, statement), using),
          empty: emptyState(
            "No entity matches",
            chosen.length ? "Loosen or remove a filter." : "This kind is empty.",
          ),
          open: (key, refresh) => editEntity(namespace, key, () => (refresh(), changed())),
          scan: () => show(true),
        }),
      );
    } catch (error) {
      output.replaceChildren(errorNotice(error));
    }
  }

  const addFilter = button("Add filter", () => {
    filterRows.hidden = false;
    filterRows
      .appendChild(filterRow(indexed, filters, () => show()))
      .querySelector("select")
      ?.focus();
  });
  addFilter.disabled = !indexed.length;
  sort.onchange = direction.onchange = () => show();
  show();
  const create = button(
    "New entity",
    () => createEntity(namespace, kind, suggestionsFor(properties), created),
    "primary",
  );
  const apply = submitButton("Apply");
  apply.className = "";
  const controls = box(
    "row",
    addFilter,
    box("grow"),
    element("span", { className: "quiet" }, "Sort"),
    sort,
    direction,
    apply,
  );
  return [heading(kind, create), form("card stack", () => show(), filterRows, controls), output];
}
