"""Which points of a group of unknowns a matrix links, and at which it fixes their constant."""

from __future__ import annotations

import functools
import operator
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ...boundary.placement import Placement
from ...exchange.executor import execute
from ...exchange.plan import Halo, plan_exchange
from ...grid.fold import FoldAxes, fold_axes, originals
from ...kernel.graph import Offset
from ...parallel.blocks import Blocks
from ..matrix import Matrix
from ..system import Coupling

BITS = 31
"""How many steps one word of `Links.words` describes."""


@dataclass(frozen=True)
class Group:
    """Unknowns at one location that may share a constant.

    Its *nodes* are the points of a block with ghosts, stacked along a first axis for the unknowns.
    """

    matrix: Matrix
    members: tuple[int, ...]

    @functools.cached_property
    def blocks(self) -> Blocks:
        """The matrix's blocks, with room for the ghosts that it reads."""
        blocks, reach = self.matrix.blocks, self.matrix.system.reach
        padding = tuple((max(pair), max(pair)) for pair in reach.widths)
        return replace(blocks, storage=replace(blocks.storage, padding=padding))

    @property
    def location(self) -> tuple[bool, ...]:
        return self.matrix.system.unknowns[self.members[0]].location

    def stacked(self, arrays: Iterable[Array]) -> Array:
        """One array for each member, as one array of the block's capacity."""
        return jnp.stack([jnp.broadcast_to(each, self.blocks.storage.capacity) for each in arrays])

    def padded(self, array: Array) -> Array:
        padding = self.blocks.storage.padding
        return jnp.pad(array, ((0, 0),) * (array.ndim - len(padding)) + padding)

    def unpadded(self, nodes: Array) -> Array:
        storage = self.blocks.storage
        along = zip(storage.start, storage.capacity, strict=True)
        return nodes[(..., *(slice(start, start + length) for start, length in along))]

    def exchanged(self, nodes: Array) -> Array:
        """The nodes, with ghosts filled from neighbours, seams and the fold. No sign changes."""
        storage = self.blocks.storage
        placement = replace(Placement.without_conditions(self.location), fold_sign=1)
        halo = Halo(placement, storage.padding, self.matrix.system.reach.corners)
        plan = plan_exchange(storage, {"nodes": halo})
        return execute(plan, self.blocks, {"nodes": nodes})["nodes"]


class Links(NamedTuple):
    """A graph on a group's nodes.

    A link counts if both its ends are present and one is the block's own. Either end may state it.
    """

    steps: Sequence[Offset]
    """From a node to those it may be linked to. The first is zero, and each has its reverse."""
    words: Array
    """For each node, a bit for each step. That of the first says that the node is present."""
    own: Array
    """Which nodes are this block's active points. Any other that is present is a ghost."""
    anchored: Array
    """The nodes at which the constant is not free."""


def links_of(group: Group) -> Links:
    matrix, fold = group.matrix, fold_axes(group.matrix.system.grid)
    stated = [_links_from(group, member) for member in group.members]
    found = {step for each in stated for step in each}
    found |= {_turned(step, fold) for step in found if fold}
    found |= {tuple(-n for n in step) for step in found}
    steps = sorted(found, key=lambda step: (any(step), step))

    words = [_words(steps, each) for each in stated]
    packed = jnp.stack([group.stacked(each) for each in zip(*words, strict=True)])
    packed = group.exchanged(group.padded(packed))
    anchored = group.padded(_anchors(group))
    if fold:
        # Across the fold, a ghost's steps point the other way than those of its original.
        across = _is_across_fold(group)
        turned = {_turned(step, fold): bit_of(packed, n) for n, step in enumerate(steps)}
        packed = jnp.where(across, jnp.stack(_words(steps, turned)), packed)
        if any(matrix.system.unknowns[member].fold_sign < 0 for member in group.members):
            anchored |= across
    own = group.padded(group.stacked(matrix.active[member] for member in group.members))
    return Links(steps, packed, own, anchored)


def bit_of(words: Array, step: int) -> Array:
    """Which nodes state the link of the step with this number."""
    return words[step // BITS] & (1 << step % BITS) != 0


def _words(steps: Sequence[Offset], links: Mapping[Offset, Array]) -> list[Array]:
    words = [jnp.int32(0)] * -(-len(steps) // BITS)
    for n, step in enumerate(steps):
        if step in links:
            words[n // BITS] |= links[step].astype(np.int32) << n % BITS
    return words


def _links_from(group: Group, member: int) -> dict[Offset, Array]:
    """By step, where one member's points are linked."""
    matrix, members = group.matrix, group.members
    active, ndim = matrix.active[member], len(matrix.system.grid)
    links = {(0,) * (1 + ndim): active}
    for (row, column, offset), coefficient in matrix.coefficients.items():
        if row == member and column in members:
            step = (members.index(column) - members.index(row), *offset)
            links.setdefault(step, active & (coefficient != 0))
    # Another equation that reads differences along an axis, as of a pressure, links all neighbours.
    for row, column, offset in matrix.coefficients:
        if column == member and row not in members:
            for axis in np.flatnonzero(offset):
                links[(0, *(int(n == axis) for n in range(ndim)))] = active
    return links


def _anchors(group: Group) -> Array:
    """The points that are read by a row in which the group's constant does not cancel."""
    matrix, members = group.matrix, group.members
    anchors = group.stacked(_reads_constant(group, member) for member in members)
    couplings = [c for c in matrix.coefficients if c.row not in members and c.column in members]
    if not couplings:
        return anchors
    # Such a row may lie in another block than the point that it reads, so ghosts are sent home.
    storage, marks = group.blocks.storage, jnp.zeros_like(group.padded(anchors))
    for coupling in couplings:
        row, column, offset = coupling
        is_read = _reads_constant(group, row) & (matrix.coefficients[coupling] != 0)
        widths = [(w + step, w - step) for w, step in zip(storage.start, offset, strict=True)]
        shifted = jnp.pad(jnp.broadcast_to(is_read, storage.capacity), widths)
        marks = marks.at[members.index(column)].max(shifted)
    counts = marks.astype(matrix.dtype)
    (counts,) = jax.linear_transpose(group.exchanged, counts)(counts)
    return anchors | (group.unpadded(counts) > 0)


def _reads_constant(group: Group, row: int) -> Array:
    """Where the row sums by the members add up to more than their own rounding."""
    matrix = group.matrix
    zero = (0,) * len(matrix.system.grid)
    keys = (Coupling(row, column, zero) for column in group.members)
    sums = [matrix.coefficients[key] for key in keys if key in matrix.coefficients]
    if not sums:
        return jnp.zeros_like(matrix.active[row])
    total, size = (functools.reduce(operator.add, each) for each in (sums, map(jnp.abs, sums)))
    return matrix.active[row] & (jnp.abs(total) > 4 * np.finfo(matrix.dtype).eps * size)


def _turned(step: Offset, fold: FoldAxes) -> Offset:
    """A step between nodes, as seen from across the fold."""
    return tuple(-n if axis - 1 in fold else n for axis, n in enumerate(step))


def _is_across_fold(group: Group) -> Array:
    blocks, storage = group.blocks, group.blocks.storage
    tables = (storage.global_indices(axis).astype(np.int32) for axis in range(len(storage.grid)))
    indices = [blocks.profile(axis, table) for axis, table in enumerate(tables)]
    return jnp.asarray(originals(storage.grid, group.location, indices, jnp).is_copy)
