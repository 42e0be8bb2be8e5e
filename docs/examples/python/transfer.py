"""A money transfer: both accounts change, or neither does."""

import json

from store import client, commit, execute, query


def transfer(payer: str, payee: str, amount: int) -> bool:
    if amount <= 0 or payer == payee:
        raise ValueError("a transfer takes a positive amount and two accounts")
    while True:
        expect, write = {}, []
        for key, change in [(payer, -amount), (payee, amount)]:
            text, version = client.gets(f"@@bank{key}")
            if text is None:
                raise LookupError(f"no account {key}")
            account = json.loads(text)
            account["balance"] += change
            if account["balance"] < 0:
                return False
            expect[key] = int(version)
            write.append({"set": key, "value": account})
        if commit("bank", expect=expect, write=write):
            return True
        # Someone changed an account after it was read, so read both again.


execute("bank", "CREATE NAMESPACE IF NOT EXISTS bank")
client.set("@@bank/Account:ada", json.dumps({"balance": 100}))
client.set("@@bank/Account:bob", json.dumps({"balance": 0}))

for _ in range(2):
    print("paid" if transfer("/Account:ada", "/Account:bob", 70) else "not enough money")
for row in query("bank", "SELECT * FROM Account")["rows"]:
    print(row["key"], row["value"]["balance"])
