"""The tangent of a sweep."""

from __future__ import annotations

from dataclasses import replace

from .derivatives import tangent_kernel, tangents
from .derived_sweeps import (
    DerivedPass,
    DerivedSweep,
    Slopes,
    derived_sweep,
    moving_part,
    stacked_slopes,
)
from .graph import read
from .sweep import Fill, Kernel, Pass, Sweep


def tangent_sweep(sweep: Sweep, slopes: Slopes) -> DerivedSweep:
    """The sweep that updates the `slopes`. The tangent of each pass goes just before that pass."""
    passes = []
    for number, one in enumerate(sweep.passes):
        if slopes.keys() & one.written:
            passes.append(DerivedPass(_tangent(one, slopes), number))
        passes.append(DerivedPass(one, number))
    return derived_sweep(sweep, passes, stacked_slopes(sweep, slopes))


def _tangent(one: Pass, slopes: Slopes) -> Pass:
    if isinstance(one, Kernel):
        return tangent_kernel(moving_part(one, slopes), slopes)
    if isinstance(one, Fill):
        layers = tangents(one.roots, {name: read(slope) for name, slope in slopes.items()})
        return replace(one, array=slopes[one.array].name, layers=tuple(layers))
    return replace(one, array=slopes[one.array.name], values=slopes[one.values].name)
