"""Finds what stays the same from step to step, so that a loop computes it only once."""

from __future__ import annotations

import enum
from collections.abc import Iterable, Sequence

from ..kernel.graph import Apply, Node, Read, Shift, in_order, read, reads
from ..kernel.primitives import SLOW
from ..language.opaque import replaced
from ..language.quantities import CLOCK, GridArray
from ..program.lifting import tabulation
from ..program.operations import Move, Operation, Tabulate


class Varies(enum.IntEnum):
    """What a value changes with. Each kind includes those before it."""

    NEVER = 0
    WITH_TIME = 1
    WITH_STATE = 2


class Dependence:
    """Follows a list of operations, and knows what each result so far changes with."""

    def __init__(self, changing: Iterable[str]) -> None:
        """`changing` names all but the clock that is not the same at every step."""
        self._known = dict.fromkeys((each.name for each in CLOCK), Varies.WITH_TIME)
        self._known |= dict.fromkeys(changing, Varies.WITH_STATE)

    def stop_clock(self) -> None:
        """For a loop that takes no time, as the turns of a repeat do."""
        for each in CLOCK:
            del self._known[each.name]

    def of(self, name: str) -> Varies:
        return self._known.get(name, Varies.NEVER)

    def follow(self, operation: Operation) -> Varies:
        """Note the next operation, and return what its results change with."""
        if isinstance(operation, Move) or any(
            isinstance(each, GridArray) for each in operation.writes
        ):
            return Varies.WITH_STATE
        varies = max(map(self.of, reads(operation.graphs)), default=Varies.NEVER)
        self._known |= dict.fromkeys((each.name for each in operation.writes), varies)
        return varies

    def hoist(self, roots: Sequence[Node], on_wall: bool) -> tuple[list[Node], list[Tabulate]]:
        """The roots without their costly loop-invariant parts, and the operations for those.

        A single number counts only `on_wall`, where a function of it may cost more than the rest.
        """
        invariant, costly = set[Node](), set[Node]()
        for node in in_order(roots):
            # A stencil could not be computed in the ghosts, where a later shift may need it.
            changes = isinstance(node, Read) and self.of(node.name) is not Varies.NEVER
            if changes or isinstance(node, Shift):
                continue
            if invariant.issuperset(node.operands):
                invariant.add(node)
                if (node.axes or on_wall) and (
                    _is_slow(node) or costly.intersection(node.operands)
                ):
                    costly.add(node)
        used = [*roots, *(each for node in in_order(roots, skip=costly) for each in node.operands)]
        hoisted = {node: tabulation(node) for node in used if node in costly}
        results = {node: read(operation.result) for node, operation in hoisted.items()}
        return replaced(roots, results), list(hoisted.values())


def _is_slow(node: Node) -> bool:
    """Whether a node takes longer than reading a stored array would."""
    if node.applies("divide") and not node.operands[1].axes:
        return False
    return isinstance(node, Apply) and node.primitive.cost >= SLOW
