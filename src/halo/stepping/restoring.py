"""Puts whole inputs on a block, and moves a block's part of a state to another storage."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ..data.folding import crosses_fold, sign_across_fold
from ..data.matching import Matched
from ..grid.fold import fold_axes, originals
from ..grid.grid import location_of
from ..parallel.blocks import Blocks
from ..parallel.repadding import repadded, whole
from ..program.program import Program
from .state import State


def input_on_block(blocks: Blocks, matched: Matched, values: Array) -> Array:
    """A block's part of an input. `values` has (time, point, *axes), as `Matched.read` gives."""
    storage, place = blocks.storage, matched.dimensions.place
    if not (fold := fold_axes(storage.grid)) or not crosses_fold(storage.grid, matched):
        return blocks.share_of(values, place)
    tables = [storage.nearest_indices(axis, on_faces) for axis, on_faces in enumerate(place)]
    tables[fold.y] = storage.global_indices(fold.y)
    stored = [blocks.profile(axis, table.astype(np.int32)) for axis, table in enumerate(tables)]
    indices, is_copy = originals(storage.grid, location_of(place), stored, jnp)
    lengths = values.shape[-len(place) :]
    part = values[(..., *(jnp.clip(i, 0, n - 1) for i, n in zip(indices, lengths, strict=True)))]
    return jnp.where(is_copy, part * sign_across_fold(storage.grid, matched), part)


def restored(program: Program, state: State, old: Blocks, new: Blocks) -> State:
    """A block's part of a state in another storage, without metrics. Only inputs get ghosts."""
    if new.storage == old.storage:
        return state
    arrays: dict[str, Any] = {
        key: {
            name: repadded(array, program.arrays[name].axes, old.storage, new.storage)
            for name, array in getattr(state, key).items()
        }
        for key in ("fields", "history", "masks")
    }
    inputs = {
        name: input_on_block(new, matched, _whole_input(old, matched, state.inputs[name]))
        for name, matched in program.inputs.items()
        if name in state.inputs
    }
    return replace(state, **arrays, inputs=inputs)


def _whole_input(blocks: Blocks, matched: Matched, part: Array) -> Array:
    place = matched.dimensions.place
    if not matched.dimensions.axes:
        return part
    leading, block = part.shape[: -len(place)], part.shape[-len(place) :]
    layers = part.reshape(-1, *block)
    for axis, on_faces in enumerate(place):
        # On a fold, an input along x is stored along y too.
        if on_faces is None and block[axis] > 1:
            layers = jax.lax.index_in_dim(layers, blocks.storage.start[axis], axis + 1)
    wholes = jax.vmap(lambda layer: whole(blocks, layer, place))(layers)
    lacking = [axis + len(leading) for axis, on_faces in enumerate(place) if on_faces is None]
    return jnp.expand_dims(wholes.reshape(*leading, *wholes.shape[1:]), lacking)
