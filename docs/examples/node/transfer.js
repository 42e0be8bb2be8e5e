// A money transfer: both accounts change, or neither does.
import { client, commit, execute, put, query } from "./store.js";

/**
 * @param {string} payer
 * @param {string} payee
 * @param {number} amount
 */
async function transfer(payer, payee, amount) {
  if (!(amount > 0) || payer === payee) {
    throw new RangeError("a transfer takes a positive amount and two accounts");
  }
  for (;;) {
    /** @type {Record<string, number>} */
    const expect = {};
    const write = [];
    for (const [key, change] of Object.entries({ [payer]: -amount, [payee]: amount })) {
      const found = await client.gets(`@@bank${key}`);
      if (!found) throw new Error(`no account ${key}`);
      const account = JSON.parse(found.value);
      account.balance += change;
      if (account.balance < 0) return false;
      expect[key] = Number(found.casUniq);
      write.push({ set: key, value: account });
    }
    if (await commit("bank", { expect, write })) return true;
    // Someone changed an account after it was read, so read both again.
  }
}

await execute("bank", "CREATE NAMESPACE IF NOT EXISTS bank");
await put("@@bank/Account:ada", { balance: 100 });
await put("@@bank/Account:bob", { balance: 0 });

for (let i = 0; i < 2; i++) {
  console.log((await transfer("/Account:ada", "/Account:bob", 70)) ? "paid" : "not enough money");
}
for (const { key, value } of (await query("bank", "SELECT * FROM Account")).rows) {
  console.log(`${key} ${value.balance}`);
}
client.shutdown();
