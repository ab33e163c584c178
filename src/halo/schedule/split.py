"""Settles how a model is run: by the caller's choice, or else by its `run` section."""

from __future__ import annotations

from collections.abc import Callable

from ..backends.registry import NATIVE
from ..declare.settings import check_blocks
from ..errors import under
from ..model import Model, program_of
from ..parallel.decomposition import BlockRequest, Decomposition, choose_decomposition
from ..parallel.resources import fair_threads
from ..parallel.transport import Transport, connect_blocks, load_transport, resolve_transport
from .threads_or_blocks import blocks_beside_threads


def transport_for(model: Model, chosen: str | None) -> str:
    if chosen is not None:
        return resolve_transport(chosen)
    with model._source.blame(), under("run", "transport"):
        return resolve_transport(model.run.transport)


def split_model(
    model: Model, chosen: BlockRequest | None, offered: Callable[[], range]
) -> Decomposition:
    widths, whole = program_of(model).narrowest_blocks, program_of(model).line_axes
    if chosen is not None:
        return choose_decomposition(model.grid, check_blocks(chosen), widths, offered, whole)
    if model.run.blocks is None:
        return choose_decomposition(model.grid, None, widths, offered, whole)
    with model._source.blame(), under("run", "blocks"):
        return choose_decomposition(model.grid, model.run.blocks, widths, offered, whole)


def split_in_process(
    model: Model, chosen: BlockRequest | None, offered: Callable[[], range], backend: str | None
) -> Decomposition:
    """The split for blocks in one process, whose cores the back end's threads may use instead."""
    program, name = program_of(model), backend or model.run.backend
    return split_model(model, chosen, lambda: blocks_beside_threads(program, name, offered()))


def connect_model(
    model: Model, transport: str | None, blocks: BlockRequest | None, backend: str | None = None
) -> tuple[str, Transport, Decomposition]:
    """The name of the transport that runs the model, that transport, and the split."""
    offered = load_transport(transport_for(model, transport)).offered_blocks
    decomposition = split_in_process(model, blocks, offered, backend)
    asked = model.run.transport if transport is None else transport
    name, connected = connect_blocks(asked, decomposition.blocks)
    NATIVE.threads = fair_threads(connected.allgather)
    return name, connected, decomposition
