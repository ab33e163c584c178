"""Fields on a split grid: their ghosts, their coordinates and their sums."""

from __future__ import annotations

import functools
import logging
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from difflib import get_close_matches
from types import MappingProxyType
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.sharding import Mesh
from numpy.typing import ArrayLike, DTypeLike, NDArray

from ..backends.backend import Backend
from ..backends.choice import choose_backend
from ..boundary.neumann import MIRROR
from ..boundary.placement import Placement, has_derived_points
from ..declare.field import Field, place
from ..driver.preflight import require_same_messages
from ..errors import InputError, suggest, under
from ..exchange.executor import ReadLayers, execute
from ..exchange.plan import Halo, Plan, plan_exchange, plan_wall_faces
from ..exchange.transfers import WallFill
from ..grid.grid import Grid
from ..grid.topology import SIDE_NAMES, SIDES, is_wall
from ..jax_support.tracing import is_traced
from ..language.quantities import TIME
from ..parallel.blocks import Blocks
from ..parallel.decomposition import BlockRequest
from ..parallel.transport import Reduction, Transport
from ..validation import Name, validate
from .boundary_values import BoundaryValues
from .connect import connect, connect_to_mesh
from .geometry import block_coordinates, require_measurable
from .layout import Layout, layout_of
from .spmd import Mapper, MarkingTransport, enclosing_split
from .walls import wall_strip
from .whole_arrays import require_faithful
from .widths import WidthRequest, parse_widths, storage_for

NamedValues = Mapping[str, Any]


@functools.cache
def _warn_once(message: str) -> None:
    logging.getLogger("halo").warning("halo: %s", message)


class Domain:
    """Fields on a grid that is split into blocks, each with `width` layers of ghosts.

    `width` is a number, or for each axis a number or (low, high). With `corners=False`, ghosts that
    lie diagonally from a block are left unspecified. `parameters` are defaults for the names that
    boundary values read. A `mesh` replaces `transport` and `blocks`: each axis of the grid is split
    over the mesh axis of its name, or over the one that `mesh_axes` gives it.

    Inside `spmd` or your own shard_map, the methods act on one block. Outside, they act on all.
    """

    def __init__(
        self,
        grid: Grid,
        fields: Mapping[str, Field],
        width: WidthRequest = 1,
        *,
        transport: str | type[Transport] = "auto",
        blocks: BlockRequest | None = None,
        corners: bool = True,
        parameters: NamedValues | None = None,
        mesh: Mesh | None = None,
        mesh_axes: Mapping[str, str] | None = None,
    ) -> None:
        with under("grid"):
            self.grid: Grid = grid if isinstance(grid, Grid) else validate(Grid, grid)
            require_measurable(self.grid)
        with under("fields"):
            self.fields = MappingProxyType[str, Field](validate(dict[Name, Field], fields))
            if not self.fields:
                raise InputError("the domain has no fields", "Declare at least one.")
        self._placements: dict[str, Placement] = {}
        for name, field in self.fields.items():
            with under("fields", name):
                if field.coast:
                    raise InputError(
                        "a domain has no masks, so it cannot give a field a coast",
                        "Remove it and treat land in your step, or use the field in a halo.Model.",
                        path=("coast",),
                    )
                self._placements[name] = place(self.grid, field)
                if self._placements[name].absent:
                    raise InputError(
                        "in a domain, every field has all the grid's axes",
                        "Remove `axes`, or use the field in a halo.Model.",
                        path=("axes",),
                    )
        with under("width"):
            widths = parse_widths(self.grid, width)
        self.width = dict(zip(self.grid, widths, strict=True))
        self.corners, self.parameters = bool(corners), dict(parameters or {})
        self._values = BoundaryValues(self.grid, self._placements)

        self._on_mesh, narrowest = mesh is not None, [max(sides) for sides in widths]
        if mesh is None and mesh_axes is not None:
            raise InputError("mesh_axes needs a mesh", "Pass mesh= too.")
        if mesh is None:
            connection = connect(self.grid, narrowest, transport, blocks)
        elif blocks not in (None, "auto") or transport not in ("auto", "shard_map"):
            raise InputError("a mesh settles the transport and the blocks", "Leave those out.")
        else:
            connection = connect_to_mesh(self.grid, narrowest, mesh, mesh_axes)
        self.transport, self._mesh_axes = connection.name, connection.mesh_axes
        self._kind = self.transport if isinstance(transport, str) else transport
        self.blocks = connection.decomposition.blocks
        storage = storage_for(connection.decomposition, widths, self._placements.values())
        marking: Any = MarkingTransport(connection.transport)
        self._blocks = Blocks(storage, marking)
        cuts = ",".join(f"{axis}={count}" for axis, count in self.blocks.items() if count > 1)
        split = f"{self.transport} with blocks {cuts or 1}"
        self._mapper = Mapper(connection.transport, storage.shape, split)
        self._mapped = functools.cache(self._mapper.spmd)
        self._plan(self._placements)  # refuses blocks that are too narrow for their walls
        locations = {name: each.location for name, each in self._placements.items()}
        choices = {"the grid": repr(self.grid), "the fields": str(locations)}
        require_same_messages(self._blocks, choices | {"corners": str(self.corners)})

    def __repr__(self) -> str:
        return (
            f"Domain(fields={list(self.fields)}, width={self.width}, transport={self.transport!r}, "
            f"blocks={self.blocks}, block_shape={self._blocks.storage.shape})"
        )

    @property
    def process(self) -> int:
        """This process's number: 0 on the one that should print and write."""
        return self._blocks.transport.process

    def spmd(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """`function`, compiled and run on every block.

        The arrays of its first argument are per block, and everything else is shared. A result is
        per block if its shape ends in a block's, and must otherwise be the same on all blocks.
        """
        mapped = self._mapper.spmd(function)
        if caveat := getattr(self._blocks.transport, "caveat", None):
            _warn_once(caveat)

        @functools.wraps(function)
        def anywhere(*arguments: Any, **keywords: Any) -> Any:
            return (function if self._inside() else mapped)(*arguments, **keywords)

        return anywhere

    def scatter(self, arrays: Mapping[str, ArrayLike]) -> dict[str, Array]:
        """Whole arrays, which every process holds, as blocks. Their ghosts await an exchange."""
        self._require_outside("scatter")
        for name in self._names_in(arrays):
            require_faithful(name, arrays[name], self.grid)
        return {
            name: self._blocks.scatter(name, arrays[name], self._placement(name).location)
            for name in arrays
        }

    def gather(
        self,
        state: Mapping[str, Array],
        t: ArrayLike | None = None,
        parameters: NamedValues | None = None,
        *,
        raw: bool = False,
    ) -> dict[str, NDArray[Any]]:
        """Whole NumPy arrays, on every process.

        A Dirichlet wall face gets its value, unless that needs a `t` or a parameter that is not
        given, and the eastern half of a fold copies the western. With `raw`, as for a gradient,
        both are returned as they are stored.
        """
        self._require_outside("gather")
        state = self._checked(state)
        if is_traced(state):
            raise InputError(
                "gather returns NumPy arrays, so it cannot run under jit, grad or vmap",
                "Gather the result outside, or reduce with domain.sum.",
            )
        if not raw:
            derived = (n for n in state if has_derived_points(self.grid, self._placements[n]))
            pinned = {name: state[name] for name in derived}
            if pinned:
                state |= self._run(self._settle, pinned, *self._given(t, parameters))
        return {n: self._blocks.gather(a, self._placements[n].location) for n, a in state.items()}

    def exchange(
        self, state: Mapping[str, Array], t: ArrayLike = 0, parameters: NamedValues | None = None
    ) -> dict[str, Array]:
        """Any of the fields, with every ghost filled and Dirichlet wall faces at their values."""
        state = self._checked(state)
        for name in state:
            self._require_conditions(name)
        filled = self._run(self._exchange, state, *self._given(t, parameters))
        return {name: filled[name] for name in state}

    def coordinates(self, name: str, dtype: DTypeLike = float) -> dict[str, Array]:
        """For each axis, the global coordinate of every point of a block, ghosts included."""
        self._placement(name)
        found = self._run(self._coordinates, None, name, jax.dtypes.canonicalize_dtype(dtype))
        return {axis: found[axis] for axis in self.grid}

    def owned(self, name: str) -> Array:
        """A mask of a block's points that count. Each point of the field is in one block's."""
        self._placement(name)
        return self._run(self._owned, None, name)

    def sum(self, name: str, array: Array) -> Array:
        """The sum over the whole grid of an array that sits where the field `name` does.

        On a CPU with a C compiler, it has the same bits on any split.
        """
        return self._reduced(name, array, "sum")

    def min(self, name: str, array: Array) -> Array:
        """As `sum`, for the least value."""
        return self._reduced(name, array, "min")

    def max(self, name: str, array: Array) -> Array:
        """As `sum`, for the greatest value."""
        return self._reduced(name, array, "max")

    def layout(self, name: str) -> Layout:
        """A field's full shape, its block shape, how it is split, and this block's offset."""
        location = self._placement(name).location
        return layout_of(name, location, self._blocks, self._mesh_axes, self._inside())

    # On one block.

    def _exchange(self, state: dict[str, Array], *given: Any) -> dict[str, Array]:
        return self._execute(self._plan(state), state, *given)

    def _settle(self, state: dict[str, Array], t: Any, parameters: NamedValues) -> dict[str, Array]:
        known = {*parameters} if t is None else {*parameters, TIME.name}

        def can_be_set(fill: Any) -> bool:
            return not isinstance(fill, WallFill) or self._values.needs(fill) <= known

        plan = plan_wall_faces(self._blocks.storage, {n: self._placements[n] for n in state})
        plan = Plan(tuple(tuple(filter(can_be_set, phase)) for phase in plan.phases))
        return self._execute(plan, state, t, parameters)

    def _execute(self, plan: Plan, state: dict[str, Array], *given: Any) -> dict[str, Array]:
        def fill_wall(fill: WallFill, read_layers: ReadLayers) -> Array:
            values = self._values.on_wall(self._blocks, fill, state[fill.strip.array], *given)
            return wall_strip(self._blocks, fill, values, read_layers)

        return execute(plan, self._blocks, state, fill_wall)

    def _coordinates(self, _: None, name: str, dtype: DTypeLike) -> dict[str, Array]:
        along = block_coordinates(self._blocks, self._placements[name].location, dtype)
        return dict(zip(self.grid, jnp.broadcast_arrays(*along), strict=True))

    def _owned(self, _: None, name: str) -> Array:
        return self._blocks.owned(self._placements[name].location)

    def _reduce(self, array: Array, name: str, reduction: Reduction) -> Array:
        location = self._placements[name].location
        return self._blocks.reduce(array, location, reduction, self._backend)

    @functools.cached_property
    def _backend(self) -> Backend:
        return choose_backend("auto", quiet=True)

    # Wherever the caller is.

    def _inside(self) -> bool:
        around, manual = enclosing_split(), jax.sharding.get_abstract_mesh().manual_axes
        # One serial block talks to no other, so each block may hold a whole domain of that kind.
        stands_alone = self.transport == "serial" and max(self.blocks.values()) == 1
        if around and around != self._mapper.split and not stands_alone:
            raise InputError(
                f"this domain is on {self._mapper.split}, and the spmd around it on {around}",
                "Give both domains the same transport and blocks.",
            )
        if self._on_mesh and manual:
            if missing := [axis for axis in self._mesh_axes if axis and axis not in manual]:
                raise InputError(
                    f"this shard_map does not map the domain's mesh axis '{missing[0]}'",
                    "Use the mesh that the domain was given, with all of its axes.",
                )
            return True
        if manual and not around and self.transport == "shard_map":
            raise InputError(
                "this is inside your own shard_map, and the domain does not know its mesh",
                "Make the domain with mesh=, in place of transport and blocks.",
            )
        return bool(around)

    def _run(self, on_block: Callable[..., Any], *arguments: Any) -> Any:
        return (on_block if self._inside() else self._mapped(on_block))(*arguments)

    def _reduced(self, name: str, array: Array, reduction: Reduction) -> Array:
        return self._run(self._reduce, self._checked({name: array})[name], name, reduction)

    def _plan(self, fields: Iterable[str]) -> Plan:
        storage, halos = self._blocks.storage, {}
        for name in fields:
            placement = self._placements[name]
            # A side with no ghosts needs no rule, but the room for a wall face must be harmless.
            walls = tuple((low, high or MIRROR) for low, high in placement.rules)
            halos[name] = Halo(replace(placement, rules=walls), storage.padding, self.corners)
        return plan_exchange(storage, halos)

    def _given(self, t: Any, parameters: NamedValues | None) -> tuple[Any, dict[str, Any]]:
        if isinstance(t, Mapping) or not isinstance(parameters, Mapping | None):
            raise InputError("t is a number and parameters a mapping", "Pass them by name.")
        known = {*self.parameters, *self._values.parameters}
        for name in set(parameters or ()) - known:
            # A misspelling would silently leave the default in force.
            if meant := get_close_matches(
                name, set(self.parameters) - set(parameters or ()), 1, 0.8
            ):
                raise InputError(f"there is no parameter '{name}'", f"Did you mean '{meant[0]}'?")
        # An integer would be fixed at compile time, and each new one would compile again.
        return float(t) if isinstance(t, int) else t, self.parameters | dict(parameters or {})

    def _placement(self, name: str) -> Placement:
        if not isinstance(name, str):
            raise InputError("the first argument is a field's name", suggest("", self.fields))
        if name not in self._placements:
            raise InputError(f"the domain has no field '{name}'", suggest(name, self.fields))
        return self._placements[name]

    def _names_in(self, state: Any) -> list[str]:
        if not isinstance(state, Mapping):
            raise InputError(
                f"expected arrays by field name, not {type(state).__name__}",
                f"Write {{'{next(iter(self.fields))}': array}}.",
            )
        return [name for name in state if self._placement(name)]

    def _checked(self, state: Mapping[str, Any]) -> dict[str, Array]:
        arrays = {name: jnp.asarray(state[name]) for name in self._names_in(state)}
        block, inside = self._blocks.storage.shape, self._inside()
        for name, array in arrays.items():
            if not inside:
                self._mapper.require_scattered(f"the array for {name}", array)
            elif array.shape[-len(block) :] != block:
                raise InputError(
                    f"the array for {name} has shape {array.shape}, and a block has {block}",
                    "Pass the whole block, ghosts included.",
                )
        return arrays

    def _require_outside(self, verb: str) -> None:
        if self._inside():
            raise InputError(f"{verb} acts on all blocks at once", "Call it outside spmd.")

    def _require_conditions(self, name: str) -> None:
        for (axis, line), rules in zip(
            self.grid.items(), self._placements[name].rules, strict=True
        ):
            for side in SIDES:
                if is_wall(line, side) and self.width[axis][side] and rules[side] is None:
                    raise InputError(
                        f"{name} has ghosts on the {SIDE_NAMES[side]} side of {axis}, "
                        "and no condition to fill them",
                        "Add one, such as halo.Neumann(0), or halo.Keep() to fill them yourself.",
                        path=("fields", name, "boundary"),
                    )
