"""The adjoint of a sweep, as two sweeps.

The first replays the original, and saves for each repeat just what the adjoint reads of the state.
The second runs backwards, with the adjoints of the passes in the opposite order.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

from .adjoint_passes import adjoint_passes
from .derivatives import inside_box
from .derived_sweeps import DerivedPass, DerivedSweep, Slopes, derived_sweep, stacked_slopes
from .graph import Node, Quantity, Shift, apply, depending_on, in_order, read, reads
from .simplify import simplify
from .storing import arrays_for, costly_invariants, stored_before
from .sweep import Gather, Kernel, Pass, Scatter, Sweep, with_replaced


class AdjointSweeps(NamedTuple):
    invariants: Kernel | None
    """Computes what is the same in every repeat of the backward sweep."""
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
    scattered = [each.values for each in sweep.passes if isinstance(each, Scatter)]
    assert len(set(scattered)) == len(scattered), "the adjoint of one would undo that of another"
    masks = {
        number: [f"inside box {number} along {axis}" for axis in axes]
        for number, one in enumerate(sweep.passes)
        if isinstance(one, Kernel)
    }
    adjoints = [adjoint_passes(one, slopes, masks.get(n, [])) for n, one in enumerate(sweep.passes)]
    states = [
        {name: each for name, each in _read_by(adjoint).items() if name in sweep.written}
        for adjoint in adjoints
    ]

    replay: list[DerivedPass] = []
    for number in range(_passes_to_replay(sweep, states)):
        one = sweep.passes[number]
        forward: list[Pass] = [] if isinstance(one, Gather) else [one]
        if states[number]:
            saving = _Saving(number, states[number], slopes, masks.get(number, []))
            forward, adjoints[number] = saving.of(one, adjoints[number])
        replay += (DerivedPass(each, number) for each in forward)
    saved = {name for each in replay for name in each.work.written} - set(sweep.written)

    backward = [
        DerivedPass(each, number)
        for number, adjoint in reversed(list(enumerate(adjoints)))
        for each in adjoint
    ]
    boxes = {name: (n, axis) for n in masks if adjoints[n] for axis, name in enumerate(masks[n])}
    stacked = [*saved, *boxes, *stacked_slopes(sweep, slopes)]
    invariants, adjoint_sweep = _hoisted(derived_sweep(sweep, backward, stacked, backwards=True))
    replay_sweep = derived_sweep(sweep, replay, saved) if replay else None
    return AdjointSweeps(invariants, replay_sweep, adjoint_sweep, boxes, any(states))


def _passes_to_replay(sweep: Sweep, states: Sequence[Collection[str]]) -> int:
    """How many, from the first, given the part of the state that the adjoint of each reads."""
    readers = [number for number, state in enumerate(states) if state]
    if not readers:
        return 0
    # A single repeat can stop before the last reader, and leave the arrays as that finds them.
    return readers[-1] if sweep.repeats == 1 else len(sweep.passes)


def _hoisted(derived: DerivedSweep) -> tuple[Kernel | None, DerivedSweep]:
    sweep = derived.sweep
    if sweep.repeats == 1 or not (nodes := costly_invariants(sweep)):
        return None, derived
    kernel, passes = stored_before(sweep.passes, arrays_for(nodes, "invariant of the adjoint"))
    return kernel, derived._replace(sweep=replace(sweep, passes=tuple(passes)))


def _read_by(passes: Sequence[Pass]) -> dict[str, Quantity]:
    return reads(root for each in passes for root in each.roots)


class _Saving(NamedTuple):
    """Saves what the adjoint of one pass needs: the `state` that it reads, or fewer arrays."""

    number: int
    state: dict[str, Quantity]
    slopes: Slopes
    masks: Sequence[str]

    def of(self, one: Pass, adjoint: list[Pass]) -> tuple[list[Pass], list[Pass]]:
        """The passes that replay it, and its adjoint with the saved values in their places."""
        label = f"saved from pass {self.number}, value"
        factors = self._factors(adjoint[0]) if isinstance(one, Kernel) else []
        if isinstance(one, Kernel) and 0 < len(factors) <= len(self.state):
            saved, inside = arrays_for(factors, label), inside_box(self.masks)
            outputs = (*simplify(one).outputs, *((each.name, node) for node, each in saved.items()))
            within = {node: apply("where", inside, each, 0) for node, each in saved.items()}
            return [replace(one, outputs=outputs)], [with_replaced(adjoint[0], within)]
        copy, adjoint = stored_before(adjoint, arrays_for(map(read, self.state.values()), label))
        return [copy, one], adjoint

    def _factors(self, adjoint: Pass) -> list[Node]:
        """The functions of the state by which an adjoint kernel multiplies cotangents.

        Empty if one of them is needed beyond the box, where the kernel itself cannot save it.
        """
        order = in_order(adjoint.roots)
        of_state = depending_on(order, self.state)
        linear = depending_on(order, {each.name for each in self.slopes.values()})
        shifted, factors = set[Node](), dict[Node, None]()
        for node in (each for each in order if each in linear):
            if isinstance(node, Shift) or shifted.intersection(node.operands):
                shifted.add(node)
            own = [each for each in node.operands if each in of_state and each not in linear]
            if own and node in shifted:
                return []
            factors |= dict.fromkeys(own)
        return list(factors)
