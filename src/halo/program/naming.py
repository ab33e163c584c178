"""Names for the values of graphs."""

from __future__ import annotations

import hashlib
from typing import Any

from ..kernel.graph import Node, in_order


def temporary_name(node: Node, *particulars: Any) -> str:
    """A name for a node's value that is the same in every process, and in every stage."""
    digests: dict[Node, str] = {}
    for each in in_order([node]):
        parts = (type(each).__name__, each.attributes, [digests[o] for o in each.operands])
        digests[each] = hashlib.sha256(repr(parts).encode()).hexdigest()[:16]
    return " ".join(["temporary", digests[node], *map(str, particulars)])
