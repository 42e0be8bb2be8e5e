// What the server holds, from SHOW and DESCRIBE.
import { after, gql, quoteName } from "./protocol.js";
import { toText } from "./values.js";

/** @typedef {import("./values.js").Value} Value */

/** Every page of a listing. @param {string} namespace @param {string} statement @returns {Promise<Value[]>} */
export async function list(namespace, statement) {
  let page = await gql(namespace, statement);
  let rows = page.rows;
  while (page.more) {
    page = await gql(namespace, after(page.cursor, statement));
    rows = rows.concat(page.rows);
  }
  return rows.map((row) => row.value);
}

/**
 * A kind's properties, each with the plain type that most of its values have.
 * @param {string} namespace @param {string} kind
 */
export async function describe(namespace, kind) {
  const rows = await list(namespace, `DESCRIBE ${quoteName(kind)}`);
  const properties = rows.filter((row) => "property" in row);
  for (const property of properties) {
    const counts = Object.entries(property.types).map(([type, n]) => ({
      type,
      n: Number(toText(n)),
    }));
    const [commonest] = counts
      .filter(({ type }) => !["null", "array", "object"].includes(type))
      .sort((a, b) => b.n - a.n);
    property.type = commonest?.type ?? "string";
  }
  const rules = rows.flatMap((row) => (row.rule ? [String(row.rule)] : []));
  return { properties, rules };
}
