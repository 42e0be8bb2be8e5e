// What the examples share: a stock memcache-client, and kindling's special keys.
import { MemcacheClient } from "memcache-client";

/** @typedef {{key: string, version: number, value: any}} Row */

export const client = new MemcacheClient({
  server: `127.0.0.1:${process.env.KINDLING_PORT ?? 11211}`,
});

/**
 * Stores a value for good. By default the client gives each one 60 seconds to live.
 * @param {string} key
 * @param {object} value
 */
export function put(key, value) {
  return client.set(key, JSON.stringify(value), { lifetime: 0 });
}

/**
 * Runs a statement that changes something.
 * @param {string} namespace
 * @param {string} statement
 */
export function execute(namespace, statement) {
  return client.set(`@@${namespace}/?`, statement);
}

/**
 * Runs a statement that reads. Bound values are never read as GQL.
 * @param {string} namespace
 * @param {string} statement
 * @param {object} bindings
 * @returns {Promise<{rows: Row[], more: boolean, cursor: string}>}
 */
export async function query(namespace, statement, bindings = {}) {
  const encoded = encodeURIComponent(`${statement} USING ${JSON.stringify(bindings)}`);
  const result = JSON.parse((await client.get(`@@${namespace}/?${encoded}`)).value);
  if (result.error) throw new Error(`${result.error.code}: ${result.error.message}`);
  return result;
}

/**
 * Applies a batch whole, or returns false because an expectation failed.
 * @param {string} namespace
 * @param {{expect?: Record<string, number | null>, write: object[]}} batch
 */
export async function commit(namespace, batch) {
  try {
    await put(`@@${namespace}/!`, batch);
    return true;
  } catch (error) {
    if (error instanceof Error && error.message === "NOT_STORED") return false;
    throw error;
  }
}
