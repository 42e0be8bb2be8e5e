// Tenants in namespaces: the same keys and queries, with nothing in common.
import { client, execute, put, query } from "./store.js";

/**
 * @param {string} tenant
 * @param {string} owner
 */
async function signUp(tenant, owner) {
  // A namespace's name cannot be bound, so check it before it goes into a key or statement.
  if (!/^[A-Za-z0-9._-]{1,100}$/.test(tenant)) throw new RangeError("not a name for a tenant");
  await execute(tenant, `CREATE NAMESPACE IF NOT EXISTS \`${tenant}\``);
  const id = await client.incr(`@@${tenant}/User`, 1);
  await put(`@@${tenant}/User:${id}`, { name: owner });
}

await signUp("acme", "Zoë O'Neil");
await signUp("globex-eu", "Bob");

for (const tenant of ["acme", "globex-eu"]) {
  const found = await query(tenant, "SELECT __key__ FROM User WHERE name = @name", { name: "Zoë O'Neil" });
  console.log(`${tenant}:`, found.rows.map((row) => row.key).join(", ") || "nobody");
}

await execute("acme", "DROP NAMESPACE acme");
await query("acme", "SELECT * FROM User").catch((error) => console.log(error.message));
client.shutdown();
