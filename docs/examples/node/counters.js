// Page-view counters and a rate limit.
import { client, commit, execute, query } from "./store.js";

/**
 * @param {string} user
 * @param {number} perMinute
 */
async function allow(user, perMinute) {
  const counter = `/#rate:${encodeURIComponent(user)}`;
  // The time to live applies only when this creates the counter, which starts the minute.
  await commit("site", { write: [{ incr: counter, ttl: 60 }] });
  return Number((await client.get(`@@site${counter}`))?.value ?? 0) <= perMinute;
}

await execute("site", "CREATE NAMESPACE IF NOT EXISTS site");

for (const page of ["home", "about us", "home"]) {
  await client.incr(`@@site/#views:${encodeURIComponent(page)}`, 1);
}
for (const { value } of (await query("site", "SHOW COUNTERS LIKE 'views:%'")).rows) {
  console.log(`${value.name} ${value.total}`);
}

for (let i = 0; i < 3; i++) console.log((await allow("ada", 2)) ? "allowed" : "refused");
client.shutdown();
