"""Everything about a split matrix but its values: who owns what, the plan, and the programs."""

from __future__ import annotations

import functools
import logging
import zlib
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from ..backends.backend import Backend
from ..driver.preflight import require_agreement, software
from ..errors import InputError
from ..parallel.collective import arrays_from_all_blocks, from_all_blocks
from ..parallel.transport import Transport
from . import native_product, xla_product
from .executor import execute, take
from .matrix import Entries
from .ownership import Ownership
from .plan import NOWHERE, IndexPlan, plan_indices
from .slots import Slots
from .vectors import Vectors

_LOCAL = {"native": native_product, "xla": xla_product}
Tables = dict[str, Array]


class Arrays(NamedTuple):
    """The operator's per-block arrays: its values, and the tables that index them."""

    values: Array
    tables: Tables
    origins: Tables
    """Which of the matrix's entries goes to which lane of `values`."""


class Pattern:
    def __init__(
        self,
        transport: Transport,
        backend: Backend,
        rows: Ownership,
        columns: Ownership,
        plan: IndexPlan,
        entries: int,
    ) -> None:
        self.transport, self.backend, self.plan, self.entries = transport, backend, plan, entries
        self.rows = Vectors(transport, backend, rows)
        self.columns = self.rows if columns is rows else Vectors(transport, backend, columns)
        self._caveat = getattr(transport, "caveat", None)
        self.lay_out = jax.jit(self._lay_out)
        self._compiled = jax.jit(self._multiply, static_argnums=3)

    def multiply(self, arrays: Arrays, vector: Array, transposed: bool) -> Array:
        own = {**arrays.tables, "values": arrays.values}
        stacked: dict[str, NDArray[Any]] = {}
        staged = isinstance(vector, jax.core.Tracer) and _is_staging()
        if staged and self._caveat:
            logging.getLogger("halo").warning("halo: %s", self._caveat)
            self._caveat = None
        # What a jitted function closes over becomes one constant, and each device would copy its
        # share out of that at every call. So the C product gets it whole, and finds the share.
        if staged and self.backend.name == "native":
            for names in (native_product.STACKABLE, ("values",)):
                if all(_is_on_several_local_devices(own[name]) for name in names):
                    stacked |= {name: np.asarray(own.pop(name)) for name in names}
        return self._compiled(own, stacked, vector, transposed)

    def _multiply(self, own: Tables, stacked: Tables, vector: Array, transposed: bool) -> Array:
        product = self._transposed_product if transposed else self._product
        counts = [self.rows.owned.blocks if name in stacked else 1 for name in ("slots", "values")]

        def on_block(per_block: tuple[Tables, Array], stacked: Tables) -> tuple[Array, None]:
            own, vector = per_block
            stacks = jnp.array([self.transport.rank() if stacked else 0, *counts], jnp.int32)
            tables = own | stacked | {"stacks": stacks}
            values = tables.pop("values")
            dtype = jnp.result_type(values.dtype, vector)
            return product(tables, values, vector.astype(dtype)), None

        return self.transport.map(on_block)((own, vector), stacked)[0]

    def _product(self, tables: Tables, values: Array, vector: Array) -> Array:
        buffer = execute(self.plan, self.transport, tables["picks"], vector)
        height = self.rows.owned.capacity
        return _LOCAL[self.backend.name].product(tables, values, vector, buffer, height)

    def _transposed_product(self, tables: Tables, values: Array, vector: Array) -> Array:
        like = jax.ShapeDtypeStruct((*vector.shape[:-1], self.columns.owned.capacity), vector.dtype)
        product = functools.partial(self._product, tables, values)
        return jax.linear_transpose(product, like)(vector)[0]

    def _lay_out(self, like: Array, origins: Tables, entries: Array) -> Array:
        def on_block(arrays: tuple[Array, Tables], entries: Array) -> tuple[Array, None]:
            like, origins = arrays
            values = jnp.zeros(like.shape, entries.dtype)
            if self.entries:
                values = values.at[origins["lane"]].add(
                    take(entries, origins["entry"]), mode="drop"
                )
            return values, None

        return self.transport.map(on_block)((like, origins), entries)[0]


def _is_staging() -> bool:
    """Whether operations are being recorded to be compiled, as under jit or scan."""
    return isinstance(jax.lax.iota(np.int32, 1), jax.core.Tracer)


def _is_on_several_local_devices(array: Any) -> bool:
    concrete = isinstance(array, Array) and not isinstance(array, jax.core.Tracer)
    return concrete and array.is_fully_addressable and len(array.devices()) > 1


def distribute(
    matrix: Entries, transport: Transport, backend: Backend, rows: Ownership, columns: Ownership
) -> tuple[Pattern, Arrays]:
    """Each process lays out its own blocks, and learns from the others only what they read."""
    _require_one_matrix(matrix, transport, backend, rows, columns)
    ranks = transport.fetch(transport.place(lambda _: np.zeros(1, np.int32)))
    owners, local_rows = np.divmod(rows.places[matrix.rows], rows.capacity)
    entries = {rank: np.flatnonzero(owners == rank) for rank in ranks}
    slots = {
        rank: Slots(rank, rows.capacity, local_rows[chosen], matrix.columns[chosen], columns)
        for rank, chosen in entries.items()
    }
    reads = arrays_from_all_blocks(transport, {rank: each.reads for rank, each in slots.items()})
    plan = plan_indices(columns, reads)

    tables, origins, values = {}, {}, {}
    for rank, each in slots.items():
        indices = each.columns(plan.arrivals[rank])
        tables[rank] = _LOCAL[backend.name].tables(each, indices, columns.capacity)
        tables[rank]["picks"] = plan.picks[rank]
        origins[rank] = {"entry": entries[rank], "lane": each.lane_of_entry}
        values[rank] = {"values": np.zeros(indices.size, matrix.values.dtype)}
        np.add.at(values[rank]["values"], each.lane_of_entry, matrix.values[entries[rank]])
    arrays = Arrays(
        _place(transport, values)["values"], _place(transport, tables), _place(transport, origins)
    )
    return Pattern(transport, backend, rows, columns, plan, len(matrix.values)), arrays


def _require_one_matrix(
    matrix: Entries, transport: Transport, backend: Backend, rows: Ownership, columns: Ownership
) -> None:
    def checksum(*tables: NDArray[Any]) -> str:
        return "-".join(f"{zlib.crc32(table.tobytes()):08x}" for table in tables)

    require_agreement(
        transport,
        {
            "the shape": str(matrix.shape),
            "the pattern's checksum": checksum(matrix.rows, matrix.columns),
            "the partition's checksum": checksum(rows.places, columns.places),
        },
        "were given different patterns or partitions",
        "Pass the whole matrix on each, and seed anything random.",
    )
    require_agreement(
        transport,
        software() | {"the matrix's dtype": str(matrix.values.dtype), "the back end": backend.name},
        "would send different messages",
        "Give every rank the same environment and dtype. If one has no C compiler, "
        'pass backend="xla" on all.',
    )


def _place(transport: Transport, by_rank: Mapping[int, Mapping[str, NDArray[Any]]]) -> Tables:
    """Each named array, padded to its length in the fullest block."""
    own = {rank: {name: len(a) for name, a in arrays.items()} for rank, arrays in by_rank.items()}
    lengths = from_all_blocks(transport, own)
    longest = {name: max(1, *(each[name] for each in lengths)) for name in lengths[0]}
    if max(longest.values()) >= NOWHERE:
        raise InputError("a block of the matrix needs 2**31 places or more", "Use more blocks.")

    def padded(name: str, rank: int) -> NDArray[Any]:
        array = by_rank[rank][name]
        if array.dtype.kind == "i":
            block = np.full(longest[name], NOWHERE, np.int32)
        else:
            block = np.zeros(longest[name], array.dtype)
        block[: len(array)] = array
        return block

    return {name: transport.place(functools.partial(padded, name)) for name in longest}
