"""Injects at a set of points, with the same bits on any split: into an array, or as a list."""

from __future__ import annotations

import itertools
import math
from typing import Any

import jax.numpy as jnp
from jax import Array

from ..jax_support.identity import rounded
from ..language.points import Deltas
from ..parallel.blocks import Blocks
from ..program.operations import Inject
from ..schedule.sources import ListDeltas, Source
from . import movable
from .graphs import Graphs, Values


def inject(source: Source, graphs: Graphs, values: Values) -> Array:
    """The deltas times their amplitudes, over the block's whole storage."""
    places, terms = _on_block(source, graphs, values, graphs.tabulate(source.operand, values))
    zeros = jnp.zeros(graphs.blocks.storage.shape_along(source.result.axes), terms.dtype)
    return zeros.at[tuple(places)].add(terms, mode="drop")


def locate_deltas(source: Source, graphs: Graphs, values: Values) -> list[Array]:
    """Their indices in the block, sorted as a round meets them, and the order that sorts them."""
    places, _ = _on_block(source, graphs, values, jnp.ones((), graphs.dtype))
    indices = jnp.stack(graphs.blocks.storage.in_round_order(places), axis=1).astype(jnp.int32)
    order = jnp.argsort(indices[:, 0], stable=True).astype(jnp.int32)
    return [indices[order], order]


def list_deltas(operation: ListDeltas, graphs: Graphs, values: Values) -> Array:
    source, (_, order) = operation.located.source, operation.located.writes
    _, terms = _on_block(source, graphs, values, graphs.tabulate(source.operand, values))
    return terms[values[order.name]]


def _on_block(
    source: Source, graphs: Graphs, values: Values, amplitude: Array
) -> tuple[list[Array], Array]:
    """Where the block stores each corner of each delta, and what is to be added there."""
    if isinstance(source, Inject):
        indices, terms = _fixed_deltas(source.deltas, amplitude)
    else:
        indices, terms = movable.deltas(source, values, amplitude)
    places = _stored_at(graphs.blocks, indices, source.result.axes)
    return places, jnp.tile(terms, len(places[0]) // len(terms))


def _fixed_deltas(deltas: Deltas, amplitude: Array) -> tuple[Any, Array]:
    """The global indices of the corners, by axis, and the densities times the amplitudes."""
    indices, weights, _ = deltas
    # A density can be beyond float32's range, so the amplitude takes half of its exponent.
    scale = 2.0 ** (math.frexp(weights.max())[1] // 2)
    terms = rounded(rounded(amplitude * scale) * (weights / scale).astype(amplitude.dtype))
    return indices.reshape(len(indices), -1), terms.ravel()


def _stored_at(blocks: Blocks, indices: Any, axes: frozenset[int]) -> list[Array]:
    """Some global indices in an array along these axes: all of them, for each lap in turn.

    Those that the block lacks lie beyond the array's end.
    """
    storage, copies = blocks.storage, []
    for axis, line in enumerate(storage.grid.axes):
        if axis not in axes:
            copies.append([indices[axis]])
            continue
        at = indices[axis] - blocks.first_index(axis)
        if line.periodic:
            copies.append([at % line.cells + n * line.cells for n in range(storage.laps(axis))])
        else:
            copies.append([jnp.where(at < 0, storage.shape[axis], at)])
    return [jnp.concatenate(along) for along in zip(*itertools.product(*copies), strict=True)]
