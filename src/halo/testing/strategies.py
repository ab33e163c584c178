"""Hypothesis strategies for conditions, fields, widths, splits and whole cases.

Each shrinks towards the simplest: one axis, one field, a width of one, no slack.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
from hypothesis import assume
from hypothesis import strategies as st

from ..boundary.condition import Keep
from ..boundary.dirichlet import Dirichlet
from ..boundary.neumann import Neumann
from ..boundary.robin import Robin
from ..boundary.slip import FreeSlip, NoSlip
from ..declare.field import Field
from ..domain.domain import Domain
from ..errors import InputError
from ..grid.axes import Axis
from ..grid.grid import Grid, is_uniform_box
from ..parallel.transport import Transport, resolve_transport, transport_class
from .case import Case
from .grid_strategies import grids, redrawn, refined
from .reference import SIDES, width_pairs
from .reference_grid import folds, walled_sides

_DTYPES = ("float32", "int32", "bool", "bfloat16", "complex64", "uint8", "float16")
_WIDE_DTYPES = ("float64", "int64", "complex128")
_MOST_BLOCKS = 12
_MOST_ALONG_AN_AXIS = 4


def own_condition(wall: Any) -> Any:
    """A user's function that reads everything it is given."""
    along = sum(wall.coordinates.values()) * (1 if wall.side == "high" else -1)
    return wall.mirror / 2 - wall.inside(0) + along + wall.layer * wall.t + wall.distance


def conditions(grid: Grid, dtype: str = "float32") -> st.SearchStrategy[Any]:
    """Every condition that the dtype allows. Values read coordinates, `t` and a parameter `k`."""
    if dtype == "bool":
        return st.sampled_from([Neumann(), Dirichlet("1"), NoSlip(), FreeSlip(), Keep()])
    texts = ["0", "1", "-2.5", "k", "t", *grid, f"k * t - {' * '.join(grid)}"]
    if jnp.issubdtype(dtype, jnp.inexact):
        texts += [
            f"sin({' + '.join(grid)} - t)",
            f"where({grid.names[0]} > 1, k, d{grid.names[-1]})",
        ]
        if not is_uniform_box(grid):
            texts.append(" - ".join(f"d{axis} * {n + 1}" for n, axis in enumerate(grid)))
    values = st.sampled_from(texts)
    kinds: list[Any] = [st.builds(Neumann, values), st.builds(Dirichlet, values)]
    kinds.append(st.sampled_from([FreeSlip(), NoSlip(), Keep()]))
    if jnp.issubdtype(dtype, jnp.inexact):  # rounding a quotient to an integer is a coin toss
        a, b = (
            st.sampled_from(["1", "0", f"1 + cos({grid.names[-1]})"]),
            st.sampled_from(["2", "k"]),
        )
        kinds += [st.builds(Robin, a, b, values), st.just(own_condition)]
    return st.one_of(kinds)


@st.composite
def fields(draw: st.DrawFn, grid: Grid, dtype: str = "float32") -> Field:
    """A field at any location, with a condition on every wall."""
    at = tuple(axis for axis in grid if draw(st.booleans()))
    boundary = {
        axis: {SIDES[side]: draw(conditions(grid, dtype)) for side in walled_sides(line)}
        for axis, line in grid.items()
        if not line.periodic
    }
    scalar = folds(grid) and draw(st.sampled_from([False, False, True]))
    return Field(at=at or "h", boundary=boundary, scalar=scalar)


@st.composite
def widths(draw: st.DrawFn, grid: Grid, max_width: int = 3) -> dict[str, tuple[int, int]]:
    """A width for each side of each axis, that the grid has room for."""
    drawn = {}
    for axis, line in grid.items():
        most = max_width if line.periodic else min(max_width, line.cells - line.fold)
        sides = st.sampled_from([*range(1, most + 1), 0])
        low = draw(sides)
        drawn[axis] = (low, draw(sides) if draw(st.booleans()) else low)
        if _narrowest(line, drawn[axis]) > line.cells and not line.periodic:
            drawn[axis] = (low, low)
    return drawn


def _narrowest(line: Axis, sides: tuple[int, int]) -> int:
    """The fewest cells that a block with these halo widths can have."""
    if min(sides) == 0 and not line.periodic:
        return max(sides) + 1  # with ghosts on one side only, all that a wall mirrors is its own
    return max(1, *sides)


def fewest_cells(line: Axis, sides: tuple[int, int], blocks: int) -> int:
    """The fewest cells that an axis with this many blocks can have."""
    least = 1 if line.periodic and blocks == 1 else blocks * _narrowest(line, sides)
    if line.fold:  # the ghosts beyond it, and the room for its own row, mirror cells
        return max(least, sides[1] + 1)
    return least


def splits(
    grid: Grid, width: Any = 1, max_blocks: int = _MOST_BLOCKS
) -> st.SearchStrategy[dict[str, int]]:
    """Blocks for each axis, even or not, and none narrower than its halo."""
    pairs = width_pairs(grid, width)
    most = [max(1, line.cells // _narrowest(line, pairs[axis])) for axis, line in grid.items()]
    return _counts(grid, most, range(1, max_blocks + 1))


def _counts(grid: Grid, most: Sequence[int], totals: range) -> st.SearchStrategy[dict[str, int]]:
    every = itertools.product(*(range(1, min(n, totals[-1]) + 1) for n in most))
    fitting = sorted((counts for counts in every if math.prod(counts) in totals), key=math.prod)
    return st.sampled_from(fitting).map(lambda counts: dict(zip(grid, counts, strict=True)))


def block_totals(transport: str | type[Transport]) -> range:
    """The numbers of blocks to try on a transport."""
    if isinstance(transport, str) and resolve_transport(transport) == "serial":
        return range(1, _MOST_BLOCKS + 1)
    kind = transport_class(transport)
    offered = kind.offered_blocks()
    return range(offered[0], max(offered[0], min(offered[-1], _MOST_BLOCKS)) + 1)


def as_case(like: Domain | Case) -> Case:
    if isinstance(like, Case):
        return like
    return Case(
        like.grid,
        dict(like.fields),
        like.width,
        transport=like._kind,
        corners=like.corners,
        parameters=like.parameters,
    )


@st.composite
def cases(
    draw: st.DrawFn,
    like: Domain | Case | None = None,
    *,
    transport: str | type[Transport] | None = None,
    dtypes: Collection[str] | None = None,
    min_blocks: int = 1,
    curved: bool = False,
) -> Case:
    """Draw cases of many sizes and splits, with the fields of `like`, or else with any fields.

    Without `dtypes`, drawn fields have any type, a Case keeps its own, and a Domain has float32.
    Without `like`, `curved` is passed to `grids`.
    """
    case = draw(
        _any_fields(dtypes, curved) if like is None else _some_fields(as_case(like), dtypes)
    )
    case = replace(case, transport=transport or case.transport)
    totals = block_totals(case.transport)
    if min_blocks > totals[-1]:
        raise InputError(f"the transport offers at most {totals[-1]} blocks here", "Ask for fewer.")
    totals = range(max(min_blocks, totals[0]), totals.stop)
    # An array along a wall fits only the grid that it was made for.
    if any(jnp.ndim(jnp.asarray(value)) for value in case.parameters.values()):
        blocks = draw(splits(case.grid, case.width, totals[-1]))
        assume(math.prod(blocks.values()) in totals)
        grid = refined(case.grid, {axis: line.cells for axis, line in case.grid.items()})
    else:
        most = [max(_MOST_ALONG_AN_AXIS, totals[0])] * len(case.grid)
        blocks = draw(_counts(case.grid, most, totals))
        cells = draw(_cells(case, blocks))
        if like is None:
            # Rounding to an integer what a scale has made inexact is a coin toss.
            has_integers = any(jnp.issubdtype(each, jnp.integer) for each in case.dtypes.values())
            grid = draw(redrawn(case.grid, cells, keep_geometry=not has_integers))
        else:
            grid = refined(case.grid, cells)
    return replace(
        case,
        grid=grid,
        blocks={axis: count for axis, count in blocks.items() if count > 1},
        leading=case.leading or draw(st.sampled_from([(), (), (), (2,), (3, 1)])),
        t=case.t + draw(st.sampled_from([0.0, 0.5, 2.0])),
        seed=draw(st.integers(0, 99)),
    )


@st.composite
def _cells(draw: st.DrawFn, case: Case, blocks: Mapping[str, int]) -> dict[str, int]:
    """For each axis, enough cells for these blocks, and perhaps a few more."""
    pairs, cells = width_pairs(case.grid, case.width), {}
    for axis, line in case.grid.items():
        count = blocks[axis]
        cells[axis] = fewest_cells(line, pairs[axis], count) + draw(st.integers(0, count + 3))
    if folds(case.grid):
        cells["x"] += cells["x"] % 2
    return cells


@st.composite
def _any_fields(draw: st.DrawFn, dtypes: Collection[str] | None, curved: bool) -> Case:
    grid = draw(grids(curved=curved))
    possible = _DTYPES + _WIDE_DTYPES if jax.config.read("jax_enable_x64") else _DTYPES
    kinds = tuple(dtypes or possible)
    kind = st.just(kinds[0]) | st.sampled_from(kinds)
    of_a_kind = kind.flatmap(lambda dtype: st.tuples(st.just(dtype), fields(grid, dtype)))
    drawn = dict(zip("abc", draw(st.lists(of_a_kind, min_size=1, max_size=3)), strict=False))
    roomy = Grid(**{axis: Axis(9, line.extent, line.periodic) for axis, line in grid.items()})
    return Case(
        grid,
        {name: field for name, (_, field) in drawn.items()},
        draw(widths(roomy)),
        corners=draw(st.sampled_from([True, True, True, False])),
        dtypes={name: dtype for name, (dtype, _) in drawn.items() if dtype != "float32"},
        parameters={"k": draw(st.sampled_from([1.0, 1.5]))},
    )


@st.composite
def _some_fields(draw: st.DrawFn, like: Case, dtypes: Collection[str] | None) -> Case:
    # Leaving none out is likeliest, and yet a counterexample shrinks to one field.
    names = list(like.fields)
    alone = draw(st.sampled_from([*names, *[None] * (5 * len(names))]))
    names = names if alone is None else [alone]
    kinds = {
        n: draw(st.sampled_from(tuple(dtypes))) if dtypes else like.dtypes.get(n) for n in names
    }
    return replace(
        like,
        fields={name: like.fields[name] for name in names},
        dtypes={name: dtype for name, dtype in kinds.items() if dtype},
    )
