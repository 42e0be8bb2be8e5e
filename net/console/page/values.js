// Entity values. A number stays the text that it was written as, so no 64-bit integer is rounded.

/** @typedef {any} Value */

const TAGGED = ["time", "key", "bytes", "geo"];
export const TYPES = ["string", "integer", "double", "bool", "null", ...TAGGED, "array", "object"];

/** @type {Record<string, string>} */
export const EXAMPLES = {
  integer: "42",
  double: "1.5",
  bool: "true",
  time: "2026-01-02T03:04:05Z",
  key: "/Person:13",
  bytes: "aGk=",
  geo: "52.5, 13.4",
  array: '["a", "b"]',
  object: '{"city": "Berlin"}',
};

/** @param {string} text @returns {Value} */
export function parseJson(text) {
  return JSON.parse(text, (_, value, context) =>
    typeof value === "number" ? JSON.rawJSON(context.source) : value,
  );
}

/** @param {Value} value @returns {string} */
export function typeOf(value) {
  if (value === null) return "null";
  if (JSON.isRawJSON(value)) return /[.eE]/.test(value.rawJSON) ? "double" : "integer";
  if (typeof value === "string") return "string";
  if (typeof value === "boolean") return "bool";
  if (Array.isArray(value)) return "array";
  return TAGGED.find((type) => Object.keys(value).join() === `$${type}`) ?? "object";
}

/** A value as people read and type it. @param {Value} value @returns {string} */
export function toText(value) {
  const type = typeOf(value);
  if (type === "string") return value;
  if (type === "geo") return value.$geo.map(toText).join(", ");
  return TAGGED.includes(type) ? value[`$${type}`] : JSON.stringify(value);
}

/** The reverse. Throws if the text does not fit. @param {string} type @param {string} text */
export function fromText(type, text) {
  if (type === "string") return text;
  if (type === "null") return null;
  if (TAGGED.includes(type) && type !== "geo") return { [`$${type}`]: text.trim() };
  const misfit = new Error(`“${text}” is not of type ${type}. An example: ${EXAMPLES[type]}`);
  let value;
  try {
    value = parseJson(type === "geo" ? `{"$geo":[${text}]}` : text);
  } catch {
    throw misfit;
  }
  if (type === "double" && typeOf(value) === "integer") return JSON.rawJSON(`${value.rawJSON}.0`);
  if (typeOf(value) !== type) throw misfit;
  return value;
}

/** @param {Value} number @returns {string} */
export function formatCount(number) {
  return BigInt(toText(number)).toLocaleString("en");
}

/** @param {number} bytes @returns {string} */
export function formatBytes(bytes) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
  return `${(bytes / 1024 ** power).toFixed(power ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}
