"""Evaluates a graph in float64, from the exact coordinates, clock and parameters."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..backends.functions import guarded_functions
from ..grid.axes import is_stretched, wrapped
from ..grid.profiles import Coordinate, GridProfile
from ..jax_support.double import in_double
from ..jax_support.fusion import as_operand
from ..jax_support.words import from_words
from ..kernel.evaluation import Span, evaluate
from ..kernel.graph import Apply, Constant, Node, Read, reads
from ..kernel.ties import apply_with_ties
from ..language.points import PointCoordinate
from ..language.quantities import TIME_STEP, Parameter, Precise
from ..parallel.blocks import Blocks
from ..parallel.storage import Storage


def evaluate_in_double(
    nodes: Sequence[Node],
    blocks: Blocks,
    values: Mapping[str, Any],
    finish: Callable[..., Sequence[Array]],
    has_derivative: bool = True,
) -> list[Array]:
    """What `finish` makes of the graphs' values. That must be of no wider type than JAX allows."""
    storage, traced = blocks.storage, dict[str, Array]()
    dt, function = values.get(TIME_STEP.name), guarded_functions()
    exact = {TIME_STEP.name: dt} if isinstance(dt, float) else {}
    for name, quantity in reads(nodes).items():
        if isinstance(quantity, GridProfile):
            traced[name] = blocks.first_index(quantity.axis)
        elif not isinstance(quantity, PointCoordinate) and name not in exact:
            traced[name] = values[name]
        if isinstance(quantity, Parameter) and quantity.rounding.name in values:
            traced[quantity.rounding.name] = values[quantity.rounding.name]

    def compute(*arguments: Array) -> Sequence[Array]:
        # XLA would work out constants by other routines, and so round otherwise on some splits.
        given = dict(zip(traced, lax.optimization_barrier(arguments), strict=True))

        def fetch(node: Node, span: Span) -> Array:
            if isinstance(node, Constant):
                return as_operand(node.value, jnp.float64)
            assert isinstance(node, Read)
            if isinstance(quantity := node.quantity, GridProfile):
                along = _profile(quantity, storage, given[node.name], span.offset[quantity.axis])
                others = [other for other in range(len(storage.grid)) if other != quantity.axis]
                return jnp.expand_dims(along, others)
            if isinstance(quantity, PointCoordinate):
                return jnp.asarray(quantity.values, jnp.float64)
            if node.name in exact:
                return jnp.float64(exact[node.name])
            if isinstance(quantity, Precise):
                return from_words(given[node.name])
            value = given[node.name].astype(jnp.float64)
            if isinstance(quantity, Parameter) and quantity.rounding.name in given:
                rounded_value, remainder = given[quantity.rounding.name]
                # The value may have been replaced in the state since.
                value += jnp.where(value == rounded_value, remainder, 0)
            return value

        def operate(node: Apply, operands: list[Array]) -> Array:
            result = apply_with_ties(node, function(node), operands, jnp.where, lax.stop_gradient)
            return unfused(result) if node.applies("multiply") else result.astype(jnp.float64)

        here = Span((0,) * len(storage.grid))
        return finish(*evaluate([(node, here) for node in nodes], fetch, operate))

    arguments = list(traced.values())
    traced_once = jax.jit(compute)  # or else it is for its shapes, and again to be lowered
    return in_double(traced_once, *(arguments if has_derivative else lax.stop_gradient(arguments)))


def _profile(profile: GridProfile, storage: Storage, first: Array, offset: int) -> Array:
    """A profile's values at an offset from each layer of a block that starts at index `first`."""
    length = storage.shape[profile.axis]
    if isinstance(profile, Coordinate) and not is_stretched(profile.line):
        return _coordinates(profile, first + offset + jnp.arange(length))
    stored = storage.global_indices(profile.axis)
    table = profile.values(np.arange(stored.min(), stored.max() + 1) + offset)
    return lax.dynamic_slice_in_dim(jnp.asarray(table), first - int(stored.min()), length)


@functools.partial(jax.jit, static_argnums=0)
def _coordinates(coordinate: Coordinate, indices: Array) -> Array:
    """As `coordinates_at`, to the bit. A table from the host would be held several times over."""
    line = coordinate.line
    cells = wrapped(line, indices).astype(jnp.float64) + (0.0 if coordinate.on_faces else 0.5)
    return jnp.where(
        cells == line.cells, line.extent[1], line.extent[0] + unfused(cells * line.spacing)
    )


def unfused(product: Array) -> Array:
    """Keep a product out of a fused multiply-add, which XLA uses only in some programs.

    The usual test for NaN would not do: LLVM can tell that a multiple of an index is never NaN.
    """
    return jnp.maximum(product, -1e308)
