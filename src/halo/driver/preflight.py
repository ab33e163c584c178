"""What all processes settle together before a simulation does any work."""

from __future__ import annotations

import functools
import hashlib
import math
import platform
from collections import Counter
from importlib.metadata import version

import jax
import numpy as np

from ..declare.outline import Outline, describe_difference, outline
from ..errors import InputError
from ..grid.grid import axes_at
from ..model import Model, program_of
from ..parallel.blocks import Blocks
from ..parallel.resources import memory_limits
from ..parallel.transport import Transport
from ..stepping.statistics import accumulators


def preflight(model: Model, blocks: Blocks, choices: Outline, input_bytes: int) -> None:
    """Refuse a run whose ranks would send messages that do not fit, or that lacks memory.

    `choices` names what the schedule was built from, besides the model and the split.
    `input_bytes` is what the inputs take on each process.
    """
    transport = blocks.transport
    require_agreement(transport, outline(model) | _split(blocks), "loaded different models")
    require_agreement(
        transport,
        _data(model),
        "found different data",
        "Give every host the same files at the same paths.",
    )
    require_same_messages(blocks, choices)
    with model._source.blame():
        require_memory(model, blocks, input_bytes)


def require_same_messages(blocks: Blocks, choices: Outline) -> None:
    """Refuse ranks that differ in their software, in their storage, or in these `choices`."""
    storage = {"a block's shape": f"{blocks.storage.shape} with padding {blocks.storage.padding}"}
    require_agreement(
        blocks.transport,
        software() | choices | _split(blocks) | storage,
        "would send different messages",
        "Give every rank the same environment and options. If one has no C compiler, "
        "choose the xla back end on all.",
    )


def software() -> Outline:
    """What decides a rank's messages, whatever it computes."""
    return {
        "halo's version": _halo_version(),
        "JAX's version": jax.__version__,
        "jax_enable_x64": str(jax.dtypes.canonicalize_dtype(float) == np.float64),
    }


@functools.cache
def _halo_version() -> str:
    return version("halo-stencil")


def _split(blocks: Blocks) -> Outline:
    return {"the split": str(blocks.storage.decomposition.blocks)}


def _data(model: Model) -> Outline:
    """The shapes and times of the inputs, which each rank has read from its own files."""
    found = {}
    for name, matched in program_of(model).inputs.items():
        dimensions = matched.dimensions
        found[f"the shape of {name}"] = str(matched.shape)
        found[f"the location of {name}"] = str(dimensions.points or dimensions.place)
        for record, time in enumerate(dimensions.times):
            found[f"the time of record {record} of {name}"] = str(model._time.start + time)
    return found


def require_agreement(
    transport: Transport,
    own: Outline,
    fault: str,
    remedy: str = "Give every rank the same file and the same options.",
) -> None:
    """Unless all processes have the same outline, raise an error on each that names differences."""
    digests = transport.allgather(hashlib.sha256(repr(own).encode()).digest())
    odd = next((rank for rank, digest in enumerate(digests) if digest != digests[0]), 0)
    if odd:
        outlines = transport.allgather(own if transport.process in (0, odd) else {})
        difference = describe_difference(outlines[0], outlines[odd], "on rank 0", f"on rank {odd}")
        raise InputError(
            f"the ranks {fault}: {difference or f'rank {odd} has its keys in another order'}",
            remedy,
        )


def state_bytes(model: Model, blocks: Blocks) -> int:
    """The size of the fields, the scheme's arrays and all that is recorded, on all blocks."""
    storage, program = blocks.storage, program_of(model)
    arrays = [(each.place, np.dtype(model.dtype)) for each in program.placements.values()]
    arrays += [(each.place, each.dtype) for each in accumulators(program)]
    sizes = (math.prod(storage.shape_along(axes_at(at))) * dtype.itemsize for at, dtype in arrays)
    return sum(sizes) * storage.decomposition.size


def require_memory(model: Model, blocks: Blocks, input_bytes: int, advice: str = "") -> None:
    """Refuse a state that does not fit, with inputs of so many bytes on each process."""
    # An accelerator's allocator gives its own error.
    limits = memory_limits() if jax.default_backend() == "cpu" else {}
    # Every process must reach the same verdict, so each judges the limits of all.
    processes = blocks.transport.allgather([(platform.node(), *each) for each in limits.items()])
    own = state_bytes(model, blocks) / len(processes)
    bytes_each, is_inputs = own + input_bytes, input_bytes > own
    sharers = Counter(limit for each in processes for limit in each)
    for (host, cgroup, available), count in sharers.items():
        if (needed := bytes_each * count) > available:
            cells = " x ".join(str(axis.cells) for axis in model.grid.axes)
            what = f"{cells} cells and their inputs" if is_inputs else f"{cells} cells"
            owner, more = host or "this host", "more hosts"
            if cgroup is not None:
                owner, more = f"the job's cgroup on {owner}", "give the job more memory"
            raise InputError(
                f"{what} need at least {needed / 2**30:,.1f} GiB of memory, "
                f"and {owner} has {available / 2**30:,.1f} GiB",
                advice or f"Use fewer cells, or {more}.",
                path=("inputs",) if is_inputs and model.inputs else ("grid",),
            )
