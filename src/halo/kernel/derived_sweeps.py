"""What the tangent and the adjoint of a sweep have in common. Both are sweeps too."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .derivatives import unused_names
from .graph import Quantity, reads
from .sweep import Kernel, Pass, Scatter, Sweep

Slopes = Mapping[str, Quantity]
"""For each argument of a sweep that has a derivative, the quantity that holds it."""


class DerivedPass(NamedTuple):
    work: Pass
    origin: int
    """The number of the pass that it was derived from."""


class DerivedSweep(NamedTuple):
    """Its boxes are those of the original's passes, moved as far as its regions have been."""

    sweep: Sweep
    origins: NDArray[np.int64]
    moves: NDArray[np.int32]
    """By pass, axis and end."""


def derived_sweep(
    original: Sweep,
    passes: Sequence[DerivedPass],
    stacked: Collection[str],
    backwards: bool = False,
) -> DerivedSweep:
    """`stacked` names what is stacked besides the original's own arguments."""
    work, origins = zip(*passes, strict=True)
    clipped = tuple(original.clipped[number] for number in origins)
    sweep = Sweep(work, clipped, original.repeats, backwards=backwards)
    sweep = replace(sweep, stacked=original.stacked.union(stacked).intersection(sweep.arguments))
    moves = sweep.whole_boxes[0] - original.whole_boxes[0, list(origins)]
    return DerivedSweep(sweep, np.array(origins), moves)


def slopes_of(sweep: Sweep, moving: Collection[str]) -> dict[str, Quantity]:
    """A derivative for each of the moving arguments, and for all that changes with them."""
    sources: list[tuple[str, set[str]]] = []
    for one in sweep.passes:
        if isinstance(one, Kernel):
            sources += [(name, set(reads([root]))) for name, root in one.outputs]
        else:
            read = {one.values} if isinstance(one, Scatter) else set(reads(one.roots))
            sources.append((one.written[0], read))
    active = set(moving)
    while reached := {name for name, read in sources if name not in active and read & active}:
        active |= reached
    labels = unused_names((name for name in sweep.arguments if name in active), sweep.arguments)
    return {name: Quantity(label, sweep.arguments[name]) for name, label in labels.items()}


def stacked_slopes(sweep: Sweep, slopes: Slopes) -> list[str]:
    return [slope.name for name, slope in slopes.items() if name in sweep.stacked]


def moving_part(kernel: Kernel, slopes: Slopes) -> Kernel:
    """The kernel with only those of its outputs that have derivatives."""
    return replace(kernel, outputs=tuple(each for each in kernel.outputs if each[0] in slopes))
