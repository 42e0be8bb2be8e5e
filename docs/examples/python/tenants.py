"""Tenants in namespaces: the same keys and queries, with nothing in common."""

import json
import re

from store import client, execute, query


def sign_up(tenant: str, owner: str) -> None:
    # A namespace's name cannot be bound, so check it before it goes into a key or statement.
    if not re.fullmatch(r"[A-Za-z0-9._-]{1,100}", tenant):
        raise ValueError("not a name for a tenant")
    execute(tenant, f"CREATE NAMESPACE IF NOT EXISTS `{tenant}`")
    user_id = client.incr(f"@@{tenant}/User", 1)
    client.add(f"@@{tenant}/User:{user_id}", json.dumps({"name": owner}))


sign_up("acme", "Zoë O'Neil")
sign_up("globex-eu", "Bob")

for tenant in ["acme", "globex-eu"]:
    found = query(tenant, "SELECT __key__ FROM User WHERE name = @name", name="Zoë O'Neil")
    print(f"{tenant}:", ", ".join(row["key"] for row in found["rows"]) or "nobody")

execute("acme", "DROP NAMESPACE acme")
try:
    query("acme", "SELECT * FROM User")
except RuntimeError as error:
    print(error)
