"""What the examples share: a stock pymemcache client, and kindling's special keys."""

import json
import os
from typing import Any
from urllib.parse import quote_plus

from pymemcache import Client

PORT = int(os.environ.get("KINDLING_PORT", "11211"))

# By default pymemcache stores with noreply, which hides whether a write was accepted.
client = Client(("127.0.0.1", PORT), default_noreply=False)


def execute(namespace: str, statement: str) -> None:
    """Runs a statement that changes something."""
    client.set(f"@@{namespace}/?", statement.encode())


def query(namespace: str, statement: str, **bindings: object) -> Any:
    """Runs a statement that reads. Bound values are never read as GQL."""
    using = json.dumps(bindings, separators=(",", ":"))
    result = json.loads(client.get(f"@@{namespace}/?" + quote_plus(f"{statement} USING {using}")))
    if "error" in result:
        raise RuntimeError("{code}: {message}".format_map(result["error"]))
    return result


def commit(namespace: str, **batch: object) -> bool:
    """Applies a batch whole, or returns False because an expectation failed."""
    return bool(client.set(f"@@{namespace}/!", json.dumps(batch)))
