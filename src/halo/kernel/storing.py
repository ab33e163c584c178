"""Has one kernel store values that other passes then read, in place of computing them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from .derivatives import may_overflow
from .graph import Node, Quantity, Read, Shift, depending_on, in_order, read
from .reach import costs
from .sweep import Kernel, Pass, Sweep, enclosing, regions_read, with_replaced

_WORTH_STORING = 4  # operations at a point


def arrays_for(nodes: Iterable[Node], label: str) -> dict[Node, Read]:
    """A new array for each node."""
    return {
        node: read(Quantity(f"{label} {n}", node.axes, may_be_missing=may_overflow(node, {})))
        for n, node in enumerate(nodes)
    }


def stored_before(passes: Sequence[Pass], arrays: Mapping[Node, Read]) -> tuple[Kernel, list[Pass]]:
    """A kernel that stores some nodes wherever the passes need them, and the passes after it."""
    outputs = {each.name: node for node, each in arrays.items()}
    readers = [with_replaced(each, arrays) for each in passes]
    first, end = enclosing(regions_read(readers, outputs))
    size = tuple(np.subtract(end, first).tolist())
    return Kernel(tuple(outputs.items()), passes[0].shape, first, size), readers


def costly_invariants(sweep: Sweep) -> list[Node]:
    """The largest pointwise parts of its kernels that no repeat changes, if worth storing."""
    ndim = len(sweep.shape)
    order = in_order(
        root for each in sweep.passes if isinstance(each, Kernel) for root in each.roots
    )
    varying = depending_on(order, {*sweep.written, *sweep.stacked})
    for node in order:
        if isinstance(node, Shift) or varying.intersection(node.operands):
            varying.add(node)
    cost = costs(order, ndim, lambda node, cost: False)
    used = (operand for node in order if node in varying for operand in node.operands)
    return [
        node
        for node in dict.fromkeys(used)
        if node not in varying and len(node.axes) == ndim and cost[node] >= _WORTH_STORING
    ]
