// Shows a kind's properties and rules, and the namespace's indexes and stored queries.
import { describe, list } from "./catalog.js";
import { formatBytes, formatCount, toText } from "./values.js";
import { box, dropDown, element, heading, table } from "./widgets.js";

/** @param {string} title @param {string[]} columns @param {import("./widgets.js").Child[][]} rows @param {string} advice */
function section(title, columns, rows, advice) {
  const content = rows.length ? table(columns, rows, "wraps") : box("card quiet", advice);
  return box("stack", element("h2", {}, title), content);
}

/** @param {string} text */
const code = (text) => element("code", {}, text);
/** @param {import("./values.js").Value} bytes */
const memory = (bytes) => formatBytes(Number(toText(bytes)));

/** @param {import("./app.js").Place} place */
export async function schemaView({ namespace, kind, kinds, go }) {
  const [{ properties, rules }, indexes, queries] = await Promise.all([
    kind ? describe(namespace, kind) : { properties: [], rules: [] },
    list(namespace, "SHOW INDEXES"),
    list(namespace, "SHOW QUERIES"),
  ]);
  const picker = dropDown("Kind", kinds, kind);
  picker.onchange = () => go({ kind: picker.value });
  const propertyRows = properties.map((each) => [
    each.property,
    Object.entries(each.types)
      .map(([type, n]) => `${type} (${formatCount(n)})`)
      .join(", "),
    formatCount(each.entities),
    each.indexed ? memory(each.bytes) : "Not indexed",
  ]);
  const indexRows = indexes.map((each) => [
    code(each.statement),
    each.state,
    formatCount(each.rows),
    memory(each.bytes),
  ]);
  const of = kind ? ` of ${kind}` : "";
  return [
    heading("Schema", kinds.length > 0 && picker),
    section(
      `Properties${of}`,
      ["Property", "Types", "Entities", "Index"],
      propertyRows,
      "None yet. They appear as entities are stored.",
    ),
    section(
      `Rules${of}`,
      ["Rule"],
      rules.map((rule) => [code(rule)]),
      "None. ALTER KIND adds them.",
    ),
    section(
      "Composite and unique indexes",
      ["Index", "State", "Rows", "Memory"],
      indexRows,
      "None. Each property has an index of its own already.",
    ),
    section(
      "Stored queries",
      ["Name", "Query"],
      queries.map((each) => [each.name, code(each.statement)]),
      "None. CREATE QUERY adds them.",
    ),
  ];
}
