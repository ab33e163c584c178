"""Drops from a sweep the axes that its arrays lack, or puts its axes in another order."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

from .graph import Node, Quantity, Read, Shift, in_order, read, shift
from .sweep import AtPoints, Kernel, Pass, Sweep

T = TypeVar("T")


def kept_axes(axes: frozenset[int]) -> tuple[int, ...]:
    """The axes of the squeezed sweep. One for single numbers keeps an axis, of length 1."""
    return tuple(sorted(axes)) or (0,)


@functools.lru_cache(maxsize=256)
def on_axes(sweep: Sweep, kept: tuple[int, ...]) -> Sweep:
    """The same sweep on a grid of just these axes, in this order. What it writes has them all.

    The indices of a gather or a scatter must be in the new order already.
    """

    def picked(along_each: Sequence[T]) -> tuple[T, ...]:
        return tuple(along_each[axis] for axis in kept)

    def renumbered(own: frozenset[int]) -> frozenset[int]:
        return frozenset(kept.index(axis) for axis in own if axis in kept)

    new: dict[Node, Node] = {}
    for node in in_order(root for each in sweep.passes for root in each.roots):
        if isinstance(node, Read):
            old = node.quantity
            own = frozenset(kept) if old.name in sweep.written else old.axes
            assert own.issubset(kept)
            new[node] = read(
                Quantity(old.name, renumbered(own), 0, old.may_be_missing, old.typical)
            )
        elif isinstance(node, Shift):
            new[node] = shift(new[node.operands[0]], picked(node.offset))
        else:
            new[node] = node.with_operands([new[operand] for operand in node.operands])

    def of_pass(one: Pass) -> Pass:
        one = replace(one, shape=picked(one.shape), start=picked(one.start), size=picked(one.size))
        if isinstance(one, AtPoints):
            return replace(one, array=Quantity(one.array.name, renumbered(one.array.axes)))
        if isinstance(one, Kernel):
            return replace(one, outputs=tuple((name, new[root]) for name, root in one.outputs))
        return replace(
            one, axis=kept.index(one.axis), layers=tuple(map(new.__getitem__, one.layers))
        )

    passes, clipped = map(of_pass, sweep.passes), map(renumbered, sweep.clipped)
    return replace(sweep, passes=tuple(passes), clipped=tuple(clipped))
