"""Decides which values of a kernel get arrays of their own, and in what order.

XLA runs one loop for each array, and repeats in it all that has no array. Left to itself it repeats
far too much, and stops vectorising.
"""

from __future__ import annotations

import functools
from collections import Counter, defaultdict

from ...kernel.evaluation import Item, Span, span_of
from ...kernel.graph import Node, Read, Shift, in_order
from ...kernel.reach import costs
from ...kernel.sweep import Kernel

_COST_OF_AN_ARRAY = 40  # in operations on a point
_WORTH_SHARING = 12


@functools.lru_cache(maxsize=256)
def levels_of(kernel: Kernel, in_place: frozenset[str]) -> list[list[Item]]:
    """The values that get arrays, in groups that each read only the groups before them.

    What remains of the kernel after the last group has no stencil.
    """
    ndim, order, finals = len(kernel.shape), in_order(kernel.roots), _finals(kernel, in_place)
    here = Span((0,) * ndim, 0)
    users = Counter(operand for node in order for operand in node.operands)
    cost = costs(order, ndim, lambda node, cost: users[node] > 1 and cost >= _WORTH_SHARING)

    uses: dict[Node, set[Item]] = defaultdict(set)  # by which loop, and where
    for root in kernel.roots:
        uses[root].add((root, here))
    tables, kept = [], {}
    for node in reversed(order):
        spans = sorted({span for _, span in uses[node]})
        if len(node.axes) < ndim:
            tables += [(node, s) for s in spans if node.operands or any(s.offset[1:])]
            continue
        repeated = cost[node] * (len(uses[node]) - 1) >= _COST_OF_AN_ARRAY
        if node in finals or (repeated and not isinstance(node, Shift)):
            kept[node] = _holding(spans)
            uses[node] = {(node, kept[node])}
        for operand in node.operands:
            uses[operand] |= {(loop, span_of(operand, node, span)) for loop, span in uses[node]}

    level: dict[Node, int] = {}
    found: dict[int, list[Item]] = defaultdict(list, {0: tables})
    for node in order:
        level[node] = max((level[operand] for operand in node.operands), default=0) + (node in kept)
        if node in kept:
            found[level[node]].append((node, kept[node]))
    return [items for _, items in sorted(found.items()) if items] or [[]]


def _holding(spans: list[Span]) -> Span:
    """One span that holds them all, and in which each point lies in its own row."""
    if len(spans) == 1:
        return spans[0]
    aligned = (0,) * (len(spans[0].offset) - 1)
    first = min(at[0] - (at[1:] < aligned) for at, _ in spans)
    last = max(at[0] + extra + (at[1:] > aligned) for at, extra in spans)
    return Span((first, *aligned), last - first)


def _finals(kernel: Kernel, in_place: frozenset[str]) -> set[Node]:
    """The values that must have arrays before any output is updated in place.

    XLA copies an array twice if the update of one output reads another.
    """
    stencils = _stencils(kernel)
    return set(stencils) | {
        root
        for name, root in kernel.outputs
        for node in in_order([root], skip=stencils)
        if isinstance(node, Read) and node.name in in_place - {name}
    }


def _stencils(kernel: Kernel) -> list[Node]:
    """For each output that has one, the stencil that it shares with another, or else itself."""
    shifts: set[Node] = set()
    for node in in_order(kernel.roots):
        if len(node.axes) == len(kernel.shape) and (
            isinstance(node, Shift) or shifts.intersection(node.operands)
        ):
            shifts.add(node)
    chains = [[root] for root in kernel.roots if root in shifts]
    for chain in chains:
        while len(below := shifts.intersection(chain[-1].operands)) == 1:
            if isinstance(chain[-1], Shift):
                break
            chain += below
    users = Counter(node for chain in chains for node in chain)
    shared = (next((node for node in chain if users[node] > 1), chain[0]) for chain in chains)
    return list(dict.fromkeys(shared))
