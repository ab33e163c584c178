"""A case set up to run: its arrays as every block holds them, and its compiled exchange."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from ..boundary.condition import Keep
from ..boundary.dirichlet import Dirichlet
from ..errors import InputError
from . import reference
from .case import Case
from .reference_grid import across_fold, folds, walled_sides

Stack = NDArray[Any]
"""One array for each block, in order of rank."""

# These programs run a few times on tiny arrays, so compiling is all their cost.
_QUICKLY: dict[str, Any] = {
    "xla_backend_optimization_level": 0,
    "xla_llvm_disable_expensive_passes": True,
    "xla_cpu_use_fusion_emitters": False,
    "xla_cpu_parallel_codegen_split_count": 1,
}


@functools.cache
def quick_options() -> dict[str, Any]:
    """The options for compiling quickly that this version of XLA knows."""

    def is_known(name: str) -> bool:
        try:
            jax.jit(lambda x: x).lower(0).compile({name: _QUICKLY[name]})
        except (RuntimeError, ValueError):
            return False
        return True

    return {name: value for name, value in _QUICKLY.items() if is_known(name)}


def quick_jit(function: Callable[..., Any]) -> Any:
    return jax.jit(function, compiler_options=quick_options())


def fetch_all(transport: Any, array: jax.Array) -> Stack:
    shares = transport.allgather(transport.fetch(array))
    blocks = sorted((pair for share in shares for pair in share.items()), key=lambda pair: pair[0])
    assert [rank for rank, _ in blocks] == list(range(len(blocks))), "fetch: each rank once"
    return np.stack([block for _, block in blocks])


class Line:
    """One axis of a case, worked out from the documented layout and not by asking the domain."""

    def __init__(self, case: Case, axis: str) -> None:
        self.axis, self.periodic = axis, case.grid[axis].periodic
        self.cells, self.walls = case.grid[axis].cells, walled_sides(case.grid[axis])
        self.low, self.high = reference.width_pairs(case.grid, case.width)[axis]
        can_use_ghost = self.high and 1 in self.walls
        self.room = not self.periodic and any(
            reference.on_faces(field, axis)
            and not (can_use_ghost and isinstance(reference.rule_on(field, axis, 1), Dirichlet))
            for field in case.fields.values()
        )
        self.parts = np.array_split(np.arange(self.cells), case.blocks.get(axis, 1))
        self.stored = self.low + len(self.parts[0]) + self.room + self.high
        self.padded = self.low + self.cells + self.room + self.high

    def index(self, block: int) -> NDArray[Any]:
        """The global index of each stored layer."""
        return np.arange(self.stored) - self.low + self.parts[block][0]


class Points:
    """Masks of one field's points in every block, by what an exchange owes them."""

    def __init__(self, case: Case, name: str, lines: list[Line]) -> None:
        field = case.fields[name]
        self.ghosts = {
            line.axis: (
                line.low,
                line.padded - line.low - reference.point_count(case.grid, field, line.axis),
            )
            for line in lines
        }
        blocks = itertools.product(*(range(len(line.parts)) for line in lines))
        counts = np.stack([self._counts(case, name, lines, block) for block in blocks], axis=1)
        ghost, slack, beyond, kept, pinned, folded = counts
        self.owned, self.kept = ghost == 0, kept > 0
        self.pinned, self.derived = self.owned & (pinned + folded > 0), beyond + pinned > 0
        self.specified = (slack == 0) & (case.corners | (ghost <= 1))
        self.slack = slack > 0

    @staticmethod
    def _counts(case: Case, name: str, lines: list[Line], block: tuple[int, ...]) -> NDArray[Any]:
        field, counts = case.fields[name], np.zeros((6, *(line.stored for line in lines)), int)
        for number, (line, n) in enumerate(zip(lines, block, strict=True)):
            index, part, last = line.index(n), line.parts[n], n == len(line.parts) - 1
            points = reference.point_count(case.grid, field, line.axis)
            ghost = (index < part[0]) | (index >= (points if last else part[-1] + 1))
            slack = index > part[-1] + line.high + (line.room if last else 0)
            beyond, kept, pinned = np.zeros((3, line.stored), bool)
            for side in line.walls:
                rule = reference.rule_on(field, line.axis, side)
                outside = index >= points if side else index < 0
                beyond |= outside
                kept |= outside & isinstance(rule, Keep)
                slack |= outside & (rule is None)
                if isinstance(rule, Dirichlet) and reference.on_faces(field, line.axis):
                    pinned |= index == side * (points - 1)
                    if case.grid[line.axis].fold:  # its image beyond the fold
                        pinned |= index == 2 * line.cells
            along = np.stack([ghost, slack, beyond, kept, pinned])
            counts[:5] += np.expand_dims(along, [1 + k for k in range(len(lines)) if k != number])
        if folds(case.grid):
            indices = dict(zip(case.grid, np.ix_(*map(Line.index, lines, block)), strict=True))
            faces = reference.face_axes(case.grid, field)
            counts[5] = across_fold(case.grid, faces, indices["x"], indices["y"])[0]
        return counts


class Trial:
    """A case's domain with random arrays, and its blocks before and after one exchange."""

    def __init__(self, case: Case) -> None:
        self.case, self.domain = case, case.domain()
        self.transport = self.domain._blocks.transport
        self.lines = [Line(case, axis) for axis in case.grid]
        self.points = {name: Points(case, name, self.lines) for name in case.fields}
        self.dtypes = {name: jnp.dtype(case.dtypes.get(name, "float32")) for name in case.fields}
        for dtype in self.dtypes.values():
            if jax.dtypes.canonicalize_dtype(dtype) != dtype:
                remedy = 'Call jax.config.update("jax_enable_x64", True) first.'
                raise InputError(f"JAX would silently narrow {dtype}", remedy)
        self._exchange = quick_jit(lambda state: self.domain.exchange(state, case.t))
        self.wholes = self.random((*case.leading, *(line.padded for line in self.lines)), 0)

    @property
    def stack_shape(self) -> tuple[int, ...]:
        blocks = math.prod(len(line.parts) for line in self.lines)
        return (blocks, *self.case.leading, *(line.stored for line in self.lines))

    def random(self, shape: tuple[int, ...], draw: int) -> dict[str, NDArray[Any]]:
        generator, arrays = np.random.default_rng([self.case.seed, draw]), {}
        for name, dtype in self.dtypes.items():
            values, imaginary = generator.uniform(-1, 1, (2, *shape))
            if dtype.kind in "biu":
                values = values > 0 if dtype.kind == "b" else (100 * values).astype(int)
            arrays[name] = (values + 1j * imaginary if dtype.kind == "c" else values).astype(dtype)
        return arrays

    def windows(self, padded: NDArray[Any]) -> Stack:
        """Each block's part of a whole array with ghosts."""
        rows = [
            [np.minimum(line.index(n) + line.low, line.padded - 1) for n in range(len(line.parts))]
            for line in self.lines
        ]
        return np.stack([padded[(..., *np.ix_(*block))] for block in itertools.product(*rows)])

    def spread(self, mask: NDArray[Any]) -> NDArray[Any]:
        """Repeat a mask of `Points` along the case's leading dimensions."""
        mask = np.expand_dims(mask, tuple(range(1, 1 + len(self.case.leading))))
        return np.broadcast_to(mask, self.stack_shape)

    def given(self, wholes: dict[str, NDArray[Any]], junk: int = 1) -> dict[str, Stack]:
        """Blocks with junk wherever an exchange must not read.

        `junk` seeds its values. With 1, the junk in floating-point arrays is NaN.
        """
        stacks = self.random(self.stack_shape, junk)
        for name, stack in stacks.items():
            if junk == 1 and jnp.issubdtype(stack.dtype, jnp.inexact):
                stack[...] = np.nan
            points = self.points[name]
            read = self.spread(points.owned & ~points.pinned | points.kept)
            stack[read] = self.windows(wholes[name])[read]
        return stacks

    def place(self, stacks: dict[str, Stack]) -> dict[str, jax.Array]:
        return {name: self.transport.place(stack.__getitem__) for name, stack in stacks.items()}

    def fetch(self, state: dict[str, jax.Array]) -> dict[str, Stack]:
        return {name: fetch_all(self.transport, state[name]) for name in sorted(state)}

    def exchange(self, stacks: dict[str, Stack]) -> dict[str, Stack]:
        return self.fetch(self._exchange(self.place(stacks)))

    @functools.cached_property
    def before(self) -> dict[str, Stack]:
        return self.given(self.wholes)

    @functools.cached_property
    def after(self) -> dict[str, Stack]:
        return self.exchange(self.before)

    def each_field(self) -> Iterator[tuple[str, Points]]:
        return iter(self.points.items())

    def compare(
        self, name: str, actual: Stack, expected: Stack, where: Any, rounded: Any = False
    ) -> None:
        """Assert that two stacks are equal at `where`, allowing round-off at `rounded`."""
        assert (actual.shape, actual.dtype) == (self.stack_shape, self.dtypes[name]), (
            f"the blocks of {name} are {actual.dtype}{list(actual.shape[1:])}, "
            f"and should be {self.dtypes[name]}{list(self.stack_shape[1:])}"
        )
        where, tolerance = self.spread(where), np.zeros(actual.shape)
        got, wanted = actual.astype(complex), expected.astype(complex)
        if rounded is not False and jnp.issubdtype(actual.dtype, jnp.inexact):
            scale = np.abs(wanted[where & np.isfinite(wanted)]).max(initial=1)
            tolerance = self.spread(rounded) * scale * round_off(actual.dtype)
        with np.errstate(invalid="ignore"):
            wrong = where & ~((got == wanted) | (np.abs(got - wanted) <= tolerance))
        if wrong.any():
            first = tuple(np.argwhere(wrong)[0].tolist())
            raise AssertionError(
                f"{name}{list(first[1:])} of block {first[0]} is {actual[first]}, and should be "
                f"{expected[first]}. {wrong.sum()} of {where.sum()} points are wrong."
            )


def round_off(dtype: Any) -> float:
    """The error allowed, relative to the largest value. 16-bit walls are computed in float32."""
    limits = jnp.finfo(dtype)
    return float(limits.eps) * (8 if limits.bits < 32 else 256)


def first_difference(
    actual: NDArray[Any], wanted: NDArray[Any], least_scale: float = 0, least_share: float = 0
) -> tuple[int, ...] | None:
    """The first index at which two arrays differ by more than round-off, if there is one.

    A difference within `least_share` of the largest value never counts.
    """
    scale = np.abs(wanted[np.isfinite(wanted)]).max(initial=least_scale)
    tolerance = max(round_off(wanted.dtype), least_share) * scale
    wrong = np.argwhere(~np.isclose(actual, wanted, rtol=0, atol=tolerance, equal_nan=True))
    return tuple(wrong[0].tolist()) if len(wrong) else None
