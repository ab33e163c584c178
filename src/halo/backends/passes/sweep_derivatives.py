"""Makes a back end's sweeps differentiable as a whole, with all their repeats in one call."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.custom_derivatives import SymbolicZero
from jax.typing import ArrayLike, DTypeLike

from ...jax_support.linear import Map, linear_map
from ...kernel.adjoint_passes import zeros_for
from ...kernel.adjoint_sweeps import AdjointSweeps, adjoint_sweeps
from ...kernel.derived_sweeps import DerivedSweep, slopes_of
from ...kernel.sweep import Scatter, Sweep, sweep_of
from ...kernel.tangent_sweeps import tangent_sweep
from .boxes import Box
from .derivatives import Arrays, summed_to
from .room import with_room

SweepRunner = Callable[[Sweep, Mapping[str, Array], Array, ArrayLike], Arrays]
"""As `Backend.run_sweep`. It must take a single zero for a new array."""


def has_sweep_derivatives(sweep: Sweep) -> bool:
    """False for the sweeps that make up an adjoint, which are differentiated pass by pass."""
    return not sweep.backwards and sweep.stacked.intersection(sweep.written) <= sweep.lists.keys()


def run_differentiably(
    run: SweepRunner, sweep: Sweep, values: Mapping[str, Array], boxes: Array, repeats: Array
) -> Arrays:
    """As `run`, with a tangent and an adjoint that are sweeps too."""

    @jax.custom_jvp
    def call(values: Arrays, boxes: Array, repeats: Array) -> Arrays:
        return run(sweep, values, boxes, repeats)

    def rule(primals: Any, directions: Any) -> tuple[Arrays, dict[str, Any]]:
        changes = {
            name: change
            for name, change in directions[0].items()
            if isinstance(change, Array) and change.shape == sweep.shape_of(name)
            if change.dtype != jax.dtypes.float0
        }
        results = call(*primals)
        slopes = _derivatives(sweep, tuple(changes)).tangents(run, changes, *primals)
        return results, {
            name: slopes[name] if name in slopes else SymbolicZero(jax.typeof(each))
            for name, each in results.items()
        }

    call.defjvp(rule, symbolic_zeros=True)
    return call(dict(values), boxes, repeats)


class _Derivatives:
    """Those of one sweep, by the arguments that are `moving`."""

    def __init__(self, sweep: Sweep, moving: tuple[str, ...]) -> None:
        self._sweep, self._moving = sweep, moving
        self._slopes = slopes_of(sweep, moving)
        self._results = [name for name in sweep.written if name in self._slopes]

    @functools.cached_property
    def _tangent(self) -> DerivedSweep:
        return tangent_sweep(self._sweep, self._slopes)

    @functools.cached_property
    def _adjoint(self) -> AdjointSweeps:
        return adjoint_sweeps(self._sweep, self._slopes)

    def tangents(
        self, run: SweepRunner, changes: Arrays, values: Arrays, boxes: Array, repeats: Array
    ) -> Arrays:
        """Those of the results, as a linear map of `changes` whose transpose is the adjoint."""
        if not self._results:
            return {}
        dtype = values[self._results[0]].dtype
        # Reverse mode keeps all that the map is given.
        names = [n for n in values if self._adjoint.reads_state or n not in self._sweep.written]

        def bound(function: Callable[..., list[Array]]) -> Map:
            return lambda fixed, linear: function(
                run, dict(zip(names, fixed[2:], strict=True)), linear, *fixed[:2]
            )

        fixed = [boxes, repeats, *(values[name] for name in names)]
        like = [jax.ShapeDtypeStruct(self._sweep.shape_of(name), dtype) for name in self._results]
        maps = bound(self._forward), bound(self._backward)
        slopes = linear_map(*maps, fixed, list(changes.values()), like)
        return dict(zip(self._results, slopes, strict=True))

    def _labelled(self, names: Sequence[str], arrays: Sequence[Array]) -> Arrays:
        return {self._slopes[name].name: each for name, each in zip(names, arrays, strict=True)}

    def _forward(
        self,
        run: SweepRunner,
        values: Arrays,
        changes: Sequence[Array],
        boxes: Array,
        repeats: Array,
    ) -> list[Array]:
        values = values | self._labelled(self._moving, changes)
        results = _run_derived(run, self._tangent, values, boxes, repeats, changes[0].dtype)
        return [results[self._slopes[name].name] for name in self._results]

    def _backward(
        self, run: SweepRunner, values: Arrays, seeds: Sequence[Array], boxes: Array, repeats: Array
    ) -> list[Array]:
        sweep, adjoint, dtype = self._sweep, self._adjoint, seeds[0].dtype
        if adjoint.replay:
            values = values | _run_derived(run, adjoint.replay, values, boxes, repeats, dtype)
        if adjoint.invariants:
            once = sweep_of(adjoint.invariants)
            values = values | _run(run, once, values, jnp.asarray(once.whole_boxes), 1, dtype)
        values = values | self._labelled(self._results, seeds)
        for name, (number, axis) in adjoint.masks.items():
            values[name] = _masks(boxes[:, number], axis, sweep.shape[axis]).astype(dtype)
        for each in sweep.passes:
            if isinstance(each, Scatter):
                values[zeros_for(each)] = jnp.zeros(each.count, dtype)
        backward = adjoint.backward.sweep
        for name in backward.stacked.intersection(backward.written) - backward.lists.keys():
            values[name] = jnp.zeros(backward.shape_of(name), dtype)  # it is added to
        values |= _run_derived(run, adjoint.backward, values, boxes, repeats, dtype)
        return [self._cotangent(name, values, dtype) for name in self._moving]

    def _cotangent(self, name: str, values: Arrays, dtype: DTypeLike) -> Array:
        sweep, label = self._sweep, self._slopes[name].name
        if label not in values or (name in sweep.lists and name in sweep.written):
            return jnp.zeros(sweep.shape_of(name), dtype)
        if name in sweep.lists:
            return values[label]
        summed = functools.partial(summed_to, shape=sweep.shape_in_repeat(name))
        return (jax.vmap(summed) if name in sweep.stacked else summed)(values[label])


_derivatives = functools.lru_cache(maxsize=256)(_Derivatives)


def _masks(ranges: Array, axis: int, length: int) -> Array:
    """For each repeat, which indices along an axis lie within its ranges."""
    return jax.vmap(lambda own: Box(own, frozenset()).mask(axis, 0, length))(ranges)


def _run_derived(
    run: SweepRunner,
    derived: DerivedSweep,
    values: Arrays,
    boxes: Array,
    repeats: Array,
    dtype: DTypeLike,
) -> Arrays:
    own_boxes = boxes[:, derived.origins] + derived.moves
    return _run(run, derived.sweep, values, own_boxes, repeats, dtype)


def _run(
    run: SweepRunner,
    sweep: Sweep,
    values: Arrays,
    boxes: Array,
    repeats: ArrayLike,
    dtype: DTypeLike,
) -> Arrays:
    """What it writes. Where `values` lacks an argument, that starts as zeros."""
    given = {}
    for name in sweep.arguments:
        given[name] = values.get(name, jnp.zeros((), dtype))
        if name not in sweep.written:
            given[name] = jnp.broadcast_to(given[name], sweep.shape_of(name))
    return with_room(lambda s, values, boxes: run(s, values, boxes, repeats), sweep, given, boxes)
