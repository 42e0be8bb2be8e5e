// The page is an ordinary client: it posts a request of the text protocol and reads the reply.
import { parseJson } from "./values.js";

/**
 * @typedef {import("./values.js").Value} Value
 * @typedef {{key?: string, value?: Value}} Row
 * @typedef {{rows: Row[], more: boolean, cursor: string, warnings: string[]}} Page
 * @typedef {{value: Value, version: string, flags: string, ttl: number}} Entity A ttl of 0 is for ever.
 */

const RELATIVE_TTL_MAX = 30 * 24 * 3600;

export class Refusal extends Error {
  /** @param {string} line */
  constructor(line) {
    const [, code, message] = /^(?:\w+_ERROR )?(?:([a-z_]+): )?(.*)$/s.exec(line) ?? [];
    super(message);
    this.code = code;
  }
}

/** @param {string} request @returns {Promise<{line: string, rest: string}>} */
async function call(request) {
  const response = await fetch("api", { method: "POST", body: `${request}\r\n` }).catch(() => {
    throw new Error("The server does not answer.");
  });
  const reply = await response.text();
  if (!response.ok || !reply) throw new Error(reply || "The server closed the connection.");
  const line = reply.slice(0, reply.indexOf("\r\n"));
  if (/^(CLIENT_|SERVER_)?ERROR/.test(line)) throw new Refusal(line);
  return { line, rest: reply.slice(line.length + 2) };
}

/** @param {string} namespace @param {string} statement @param {Value} [using] @returns {Promise<Page>} */
export async function gql(namespace, statement, using) {
  const text = using ? `${statement} USING ${JSON.stringify(using)}` : statement;
  return parseJson((await call(`gql ${namespace}/ ${text.replace(/[\r\n]/g, " ")}`)).rest);
}

/**
 * The statement for the page after `cursor`, or with none for the first.
 * @param {string | undefined} cursor @param {string} statement
 */
export function after(cursor, statement) {
  return cursor ? `CONTINUE AFTER '${cursor}' ${statement}` : statement;
}

/** A kind or property as GQL writes it. @param {string} name */
export function quoteName(name) {
  const escaped = name.replace(/[\\`]/g, "\\$&").replaceAll("\n", "\\n").replaceAll("\r", "\\r");
  return `\`${escaped.replaceAll("\0", "\\0")}\``;
}

/** A kind or name as a key writes it. @param {string} text */
export function escapeKeyPart(text) {
  const hex = (/** @type {string} */ c) => c.charCodeAt(0).toString(16).toUpperCase();
  return text.replace(/[^!-~\u0080-\uffff]|[/:%']/g, (c) => `%${hex(c).padStart(2, "0")}`);
}

/** @param {string} namespace @param {string} path */
function wireKey(namespace, path) {
  if (!/^\/[!-~\u0080-\uffff]+$/.test(path))
    throw new Error(`“${path}” is not a key. A key looks like /Person:13 and has no spaces.`);
  return `@@${namespace}${path}`;
}

/** @param {string} namespace @param {string} path @returns {Promise<Entity>} */
export async function readEntity(namespace, path) {
  const { line, rest } = await call(`mg ${wireKey(namespace, path)} v c f t`);
  if (line === "EN") throw new Error(`${path} no longer exists.`);
  const [version, flags, ttl] = line
    .split(" ")
    .slice(2)
    .map((word) => word.slice(1));
  return { value: parseJson(rest), version, flags, ttl: ttl === "-1" ? 0 : Math.max(Number(ttl), 1) };
}

/** @param {string} line @param {string} path */
function expectDone(line, path) {
  if (line === "NS") throw new Error(`${path} exists already.`);
  if (line === "NF") throw new Error(`Someone else has deleted ${path}.`);
  if (line !== "HD")
    throw new Error(`Someone else has changed ${path}. Open it again to see their version.`);
}

/**
 * Overwrites only the version `read`; without one, only creates.
 * @param {string} namespace @param {string} path @param {Value} value @param {number} ttl
 * @param {Entity} [read]
 */
export async function writeEntity(namespace, path, value, ttl, read) {
  const json = JSON.stringify(value);
  const size = new TextEncoder().encode(json).length;
  const expiry = ttl > RELATIVE_TTL_MAX ? Math.round(Date.now() / 1000) + ttl : ttl;
  const guard = read ? `C${read.version} F${read.flags}` : "ME";
  const reply = await call(`ms ${wireKey(namespace, path)} ${size} T${expiry} ${guard}\r\n${json}`);
  expectDone(reply.line, path);
}

/** @param {string} namespace @param {string} path @param {Entity} read */
export async function deleteEntity(namespace, path, read) {
  expectDone((await call(`md ${wireKey(namespace, path)} C${read.version}`)).line, path);
}

/** @param {string} namespace @param {string} path Ends in a kind. */
export async function reserveId(namespace, path) {
  return (await call(`incr ${wireKey(namespace, path)} 1`)).line;
}

/** @returns {Promise<Record<string, number>>} */
export async function readStats() {
  const { line, rest } = await call("stats");
  const stats = [...`${line}\n${rest}`.matchAll(/^STAT (\S+) (\S+)/gm)];
  return Object.fromEntries(stats.map(([, name, value]) => [name, Number(value)]));
}
