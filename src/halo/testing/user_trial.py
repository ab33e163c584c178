"""A user's function of one block, compiled for a case."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.ad_checkpoint import checkpoint_name
from numpy.typing import DTypeLike, NDArray

from ..domain.domain import Domain
from ..domain.layout import Layout
from ..errors import InputError, suggest
from ..parallel.transport import Reduction
from .case import Case
from .reference import point_count
from .trial import Stack, Trial, quick_jit

UserFunction = Callable[[Domain, dict[str, Array]], Mapping[str, Array]]
Stacks = dict[str, Stack]

EXCHANGED = "halo_exchanged"
"""The name by which a `SilentDomain` marks its exchanges in a trace."""


class Fault(NamedTuple):
    """A mistake in the user's code."""

    name: str
    evidence: str
    remedy: str = ""


class TracingError(Exception):
    """The user's function raised an exception, on some process."""


class PoisoningDomain(Domain):
    """A domain whose exchange leaves `poison` wherever that is not NaN."""

    def __init__(self, domain: Domain, poison: Mapping[str, Array] | None = None) -> None:
        vars(self).update(vars(domain))
        self._poison = poison or {}

    def exchange(self, state: Mapping[str, Array], *given: Any, **named: Any) -> dict[str, Array]:
        filled = super().exchange(state, *given, **named)
        for name, array in filled.items():
            if (poison := self._poison.get(name)) is not None:
                filled[name] = jnp.where(jnp.isnan(poison), array, poison.astype(array.dtype))
        return filled

    # On one block, these are constants. XLA would round what is computed from them in another way.

    def coordinates(self, name: str, dtype: DTypeLike = float) -> dict[str, Array]:
        found = super().coordinates(name, dtype)
        return {axis: lax.optimization_barrier(values) for axis, values in found.items()}

    def layout(self, name: str) -> Layout:
        layout = super().layout(name)
        return replace(layout, offset=lax.optimization_barrier(layout.offset))


class SilentDomain(PoisoningDomain):
    """A domain that sends nothing, so that a result shows only what the user's own code reads."""

    def _exchange(self, state: dict[str, Array], *_: Any) -> dict[str, Array]:
        return {name: checkpoint_name(array, EXCHANGED) for name, array in state.items()}

    def _reduce(self, array: Array, name: str, reduction: Reduction) -> Array:
        like = jax.eval_shape(functools.partial(jnp.sum, axis=range(-len(self.grid), 0)), array)
        return jnp.ones(like.shape, like.dtype if reduction == "sum" else array.dtype)


def called(function: UserFunction, domain: Domain, state: dict[str, Array]) -> dict[str, Array]:
    """The state after the function. A field that it does not return stays as it was."""
    result = function(domain, dict(state))
    if not isinstance(result, Mapping) or not result.keys() & state.keys():
        what = "an array" if isinstance(result, Array) else f"a {type(result).__name__}"
        raise InputError(
            f"the function returns {what}, and no array by a field's name",
            f"Return the state, as in {{'{next(iter(state))}': array}}.",
        )
    if unknown := [name for name in result if name not in state]:
        raise InputError(
            f"the function returns '{unknown[0]}', which is no field, and so could not be checked",
            f"{suggest(str(unknown[0]), state)} To have it checked, make it a field of the domain.",
        )
    for name, array in state.items():
        if name in result and jnp.shape(result[name]) != array.shape:
            raise InputError(
                f"the function returns {name} with shape {jnp.shape(result[name])}, "
                f"and a block has {array.shape}",
                "Return whole blocks, ghosts included.",
            )
    return {name: jnp.asarray(result.get(name, array)) for name, array in state.items()}


def traced(function: UserFunction, domain: Domain, case: Case) -> Any:
    """The function's jaxpr on one block of a domain, with the case's dtypes. Nothing runs."""
    shape, found = (*case.leading, *domain._mapper.outer_shape), []

    def on_block(state: dict[str, Array]) -> None:
        found.append(jax.make_jaxpr(functools.partial(called, function, domain))(state))

    dtypes = {name: case.dtypes.get(name, "float32") for name in case.fields}
    state = {name: jax.ShapeDtypeStruct(shape, dtype) for name, dtype in dtypes.items()}
    jax.eval_shape(domain._mapper.spmd(on_block), state)
    return found[0]


class UserTrial(Trial):
    """A case, and the user's function on a domain of the class `kind`."""

    def __init__(
        self,
        case: Case,
        function: UserFunction,
        kind: type[PoisoningDomain] = PoisoningDomain,
    ) -> None:
        super().__init__(case)
        self.positions = list(itertools.product(*(range(len(line.parts)) for line in self.lines)))
        self.block_shape = tuple(line.stored for line in self.lines)
        self.no_poison = {
            name: np.full((len(self.positions), *self.block_shape), np.nan, np.float32)
            for name in case.fields
        }

        def on_block(arrays: tuple[dict[str, Array], dict[str, Array]]) -> dict[str, Array]:
            state, poison = arrays
            return called(function, kind(self.domain, poison), state)

        self._function = quick_jit(self.domain._mapper.spmd(on_block))
        self._trace()

    def _trace(self) -> None:
        """Fail on all processes together, before any waits for a message."""
        blank = {name: np.zeros(self.stack_shape, dtype) for name, dtype in self.dtypes.items()}
        complaint = None
        try:
            self._function.trace((self.place(blank), self.place(self.no_poison)))
        except Exception as error:
            complaint = f"{type(error).__name__}: {error}"
        if complaints := list(filter(None, self.transport.allgather(complaint))):
            raise TracingError(complaints[0])

    def run(self, stacks: Stacks, poison: Stacks | None = None) -> Stacks:
        arrays = (self.place(stacks), self.place(poison or self.no_poison))
        return self.fetch(self._function(arrays))

    def layers(self, name: str) -> NDArray[Any]:
        """For each axis, by how many layers each stored point lies outside its block's own.

        They are negative on the low side. The shape is (axes, blocks, *block_shape).
        """
        found = np.zeros((len(self.lines), len(self.positions), *self.block_shape), int)
        for rank, position in enumerate(self.positions):
            along = []
            for line, block in zip(self.lines, position, strict=True):
                part, index = line.parts[block], line.index(block)
                points = point_count(self.case.grid, self.case.fields[name], line.axis)
                last = points - 1 if block == len(line.parts) - 1 else part[-1]
                along.append(index - index.clip(part[0], last))
            found[:, rank] = np.broadcast_arrays(*np.ix_(*along))
        return found

    def beyond_ends(self, name: str) -> NDArray[Any]:
        """As `layers`, but only whether a point lies beyond an end of the whole axis."""
        found = self.layers(name)
        for rank, position in enumerate(self.positions):
            for axis, (line, block) in enumerate(zip(self.lines, position, strict=True)):
                layers = found[axis, rank]
                is_first, is_last = block == 0, block == len(line.parts) - 1
                found[axis, rank] = np.where(layers < 0, is_first, (layers > 0) & is_last)
        return found > 0

    def anywhere_leading(self, mask: Stack) -> Stack:
        """A mask without the case's leading dimensions: the reverse of `spread`."""
        return np.asarray(mask.any(axis=tuple(range(1, 1 + len(self.case.leading)))))

    def global_index(self, point: tuple[int, ...]) -> list[int]:
        """Where a point of a stack lies in the whole array."""
        along = zip(self.lines, self.positions[point[0]], point[-len(self.lines) :], strict=True)
        return [*point[1 : -len(self.lines)], *(int(line.index(n)[i]) for line, n, i in along)]


def first_point(mask: NDArray[Any]) -> tuple[int, ...]:
    return tuple(np.argwhere(mask)[0].tolist())
