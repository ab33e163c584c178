"""The adjoint of a sweep, as two sweeps.

The first replays the original, and saves for each repeat just what the adjoint reads of the state.
The second runs backwards, with the adjoints of the passes in the opposite order.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .adjoint_passes import adjoint_passes
from .derivatives import inside_box
from .derived_sweeps import DerivedPass, DerivedSweep, Slopes, derived_sweep, stacked_slopes
from .graph import Node, Quantity, Read, Shift, apply, in_order, read, reads
from .simplify import simplify
from .sweep import Fill, Gather, Kernel, Pass, Sweep, enclosing, regions_read


class AdjointSweeps(NamedTuple):
    replay: DerivedSweep | None
    backward: DerivedSweep
    masks: dict[str, tuple[int, int]]
    """The stacked arrays that are 1 within a box of the original, each with its pass and axis."""
    reads_state: bool
    """Whether it depends on any of the values that the original writes."""


def adjoint_sweeps(sweep: Sweep, slopes: Slopes) -> AdjointSweeps:
    """The `slopes` hold the cotangents. That of a scalar or a profile becomes a whole array."""
    axes = range(len(sweep.shape))
    slopes = {name: replace(slope, axes=frozenset(axes)) for name, slope in slopes.items()}
    replay, backward, masks = list[DerivedPass](), list[DerivedPass](), dict[str, tuple[int, int]]()
    reads_state = False
    for number, one in reversed(list(enumerate(sweep.passes))):
        own_masks = {f"inside box {number} along {axis}": (number, axis) for axis in axes}
        adjoint = adjoint_passes(one, slopes, list(own_masks))
        state = {n: each for n, each in _read_by(adjoint).items() if n in sweep.written}
        forward: list[Pass] = [] if isinstance(one, Gather) else [one]
        if sweep.repeats == 1 and not reads_state:
            forward = []  # the replay stops here, and leaves the arrays as this pass finds them
        elif state:
            saving = _Saving(number, state, slopes)
            forward, adjoint = saving.of(one, adjoint, inside_box(list(own_masks)))
        reads_state |= bool(state)
        replay[:0] = (DerivedPass(each, number) for each in forward)
        backward += (DerivedPass(each, number) for each in adjoint)
        masks |= own_masks if isinstance(one, Kernel) and adjoint else {}

    saved = {name for each in replay for name in each.work.written} - set(sweep.written)
    stacked = [*saved, *masks, *stacked_slopes(sweep, slopes)]
    return AdjointSweeps(
        derived_sweep(sweep, replay, saved) if replay and reads_state else None,
        derived_sweep(sweep, backward, stacked, backwards=True),
        masks,
        reads_state,
    )


def _read_by(passes: Sequence[Pass]) -> dict[str, Quantity]:
    return reads(root for each in passes for root in each.roots)


class _Saving(NamedTuple):
    """Saves what the adjoint of one pass needs: the `state` that it reads, or fewer arrays."""

    number: int
    state: dict[str, Quantity]
    slopes: Slopes

    def of(self, one: Pass, adjoint: list[Pass], inside: Node) -> tuple[list[Pass], list[Pass]]:
        """The passes that replay it, and its adjoint with the saved values in their places."""
        factors = self._factors(adjoint[0]) if isinstance(one, Kernel) else []
        if isinstance(one, Kernel) and 0 < len(factors) <= len(self.state):
            saved = self._arrays_for(factors)
            outputs = (*simplify(one).outputs, *((each.name, node) for node, each in saved.items()))
            within = {node: apply("where", inside, each, 0) for node, each in saved.items()}
            return [replace(one, outputs=outputs)], [_with(adjoint[0], within)]
        saved = self._arrays_for([read(each) for each in self.state.values()])
        low, end = enclosing(regions_read(adjoint, self.state))
        outputs = tuple((each.name, node) for node, each in saved.items())
        copy = Kernel(outputs, one.shape, low, tuple(np.subtract(end, low).tolist()))
        return [copy, one], [_with(each, dict(saved)) for each in adjoint]

    def _arrays_for(self, nodes: Sequence[Node]) -> dict[Node, Read]:
        names = (f"value {n} saved from pass {self.number}" for n in range(len(nodes)))
        return {n: read(Quantity(name, n.axes)) for n, name in zip(nodes, names, strict=True)}

    def _factors(self, adjoint: Pass) -> list[Node]:
        """The functions of the state by which an adjoint kernel multiplies cotangents.

        Empty if one of them is needed beyond the box, where the kernel itself cannot save it.
        """
        order = in_order(adjoint.roots)
        of_state = _depending_on(order, self.state)
        linear = _depending_on(order, {each.name for each in self.slopes.values()})
        shifted, factors = set[Node](), dict[Node, None]()
        for node in (each for each in order if each in linear):
            if isinstance(node, Shift) or shifted.intersection(node.operands):
                shifted.add(node)
            own = [each for each in node.operands if each in of_state and each not in linear]
            if own and node in shifted:
                return []
            factors |= dict.fromkeys(own)
        return list(factors)


def _depending_on(order: Sequence[Node], names: Collection[str]) -> set[Node]:
    found = set[Node]()
    for node in order:
        if found.intersection(node.operands) or (isinstance(node, Read) and node.name in names):
            found.add(node)
    return found


def _with(one: Pass, replacements: dict[Node, Node]) -> Pass:
    new = dict(replacements)
    for node in in_order(one.roots, skip=replacements):
        new[node] = node.with_operands([new[operand] for operand in node.operands])
    if isinstance(one, Kernel):
        return replace(one, outputs=tuple((name, new[root]) for name, root in one.outputs))
    assert isinstance(one, Fill)
    return replace(one, layers=tuple(new[root] for root in one.layers))
