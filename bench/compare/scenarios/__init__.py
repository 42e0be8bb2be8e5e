"""Every scenario, in the order of the table. Each starts its own servers and adds rows."""

from collections.abc import Callable

from ..bench import Bench
from . import entities, footprint, items, micro, tools, transfers, wide

SCENARIOS: dict[str, Callable[[Bench], None]] = {
    "items": items.throughput,
    "durable": items.durable,
    "counters": items.counters,
    "misses": items.misses,
    "entities": entities.against_tarantool,
    "transfers": transfers.transfers,
    "import": tools.imports,
    "export": tools.outputs,
    "memory": footprint.memory,
    "restart": footprint.restart,
    "snapshot": footprint.snapshot,
    "resize": footprint.resize,
    "growth": entities.growth,
    "micro": micro.micro,
    "wide-commands": wide.commands,
    "wide-network": wide.network,
    "wide-values": wide.values,
    "wide-entities": wide.entities,
    "wide-statements": wide.statements,
}
