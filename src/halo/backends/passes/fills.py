"""Runs fills, as many at once as do not read what another writes."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence

import jax.numpy as jnp
from jax import Array, lax

from ...jax_support.strips import Window, read_strips, write_strips
from ...kernel.evaluation import Span, evaluate
from ...kernel.graph import Apply, Constant, Node, Read, moved
from ...kernel.reach import read_reaches
from ...kernel.sweep import Fill
from ..functions import guarded_functions
from .boxes import Box


def run_fills(fills: Sequence[tuple[Fill, Box]], values: Mapping[str, Array]) -> dict[str, Array]:
    arrays = dict(values)
    phase: list[tuple[Fill, Box]] = []
    for fill, box in fills:
        touched = [_target(fill), *_sources(fill)]
        if any(_overlap(_target(earlier), window) for earlier, _ in phase for window in touched):
            arrays, phase = _at_once(phase, arrays), []
        phase.append((fill, box))
    return _at_once(phase, arrays) if phase else arrays


def _at_once(fills: Sequence[tuple[Fill, Box]], arrays: dict[str, Array]) -> dict[str, Array]:
    windows: list[Window] = []
    for fill, box in fills:
        windows += _sources(fill)
        if box.clipped:  # a block that skips the fill writes back what is there
            windows.append(_target(fill))
    arrays, found = read_strips(arrays, windows) if windows else (arrays, [])
    strips, unread = [], iter(found)
    for fill, box in fills:
        layers = _evaluate(fill, arrays, next(unread) if _sources(fill) else None)
        strip = jnp.concatenate([jnp.broadcast_to(each, fill.size) for each in layers], fill.axis)
        if box.clipped:
            strip = jnp.where(box.mask(fill.axis, fill.start[fill.axis], 1), strip, next(unread))
        strips.append(strip)
    return write_strips(arrays, [_target(fill) for fill, _ in fills], strips)


def _evaluate(fill: Fill, arrays: Mapping[str, Array], source: Array | None) -> list[Array]:
    """`source` is the part of the fill's own array that it reads."""
    dtype, function = arrays[fill.array].dtype, guarded_functions()

    def fetch(node: Node, span: Span) -> Array:
        if isinstance(node, Constant):
            return jnp.asarray(node.value, dtype)
        assert isinstance(node, Read)
        if node.name == fill.array:
            assert source is not None
            at = (
                fill.start[fill.axis] + span.offset[fill.axis] - _sources(fill)[0].corner[fill.axis]
            )
            return lax.slice_in_dim(source, at, at + 1, axis=fill.axis)
        value = arrays[node.name]
        for axis in sorted(node.axes):
            first, count = fill.start[axis] + span.offset[axis], fill.size[axis]
            value = lax.slice_in_dim(value, first, first + count, axis=axis)
        return value

    def operate(node: Apply, operands: list[Array]) -> Array:
        return function(node)(*operands).astype(dtype)

    here = Span((0,) * len(fill.shape))
    return evaluate([(root, here) for root in fill.roots], fetch, operate)


def _target(fill: Fill) -> Window:
    shape = tuple(len(fill.layers) if a == fill.axis else n for a, n in enumerate(fill.size))
    return Window(fill.array, fill.start, shape)


@functools.lru_cache(maxsize=1024)
def _sources(fill: Fill) -> tuple[Window, ...]:
    """What it reads of its own array: one window, or none."""
    reach = read_reaches(fill.roots, len(fill.shape)).get(fill.array)
    if reach is None:
        return ()
    shape = tuple(n + b - a for n, a, b in zip(fill.size, reach.low, reach.high, strict=True))
    return (Window(fill.array, moved(fill.start, reach.low), shape),)


def _overlap(a: Window, b: Window) -> bool:
    spans = zip(a.corner, a.shape, b.corner, b.shape, strict=True)
    return a.array == b.array and all(i < j + m and j < i + n for i, n, j, m in spans)
