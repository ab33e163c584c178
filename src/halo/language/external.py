"""Pointwise functions that Python supplies, such as a neural network."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..kernel.graph import Apply, Node, interned
from ..kernel.primitives import SLOW, Primitive

# What a trial of a matrix takes for its value, since only a run can call the function.
_STAND_IN = Primitive("external", cost=SLOW, is_singular=True, in_numpy=lambda *_: 1.0)


@dataclass(frozen=True, eq=False, repr=False)
class External(Apply):
    """To walls, coasts and solves it is a primitive. Lowering then makes an operation of it."""

    function: str

    def with_operands(self, operands: Sequence[Node]) -> Node:
        return interned(replace(self, operands=tuple(operands), axes=_axes_of(operands)))


def external(function: str, operands: Sequence[Node]) -> Node:
    return interned(External(tuple(operands), _axes_of(operands), _STAND_IN, function))


def _axes_of(operands: Sequence[Node]) -> frozenset[int]:
    return frozenset[int]().union(*(each.axes for each in operands))
