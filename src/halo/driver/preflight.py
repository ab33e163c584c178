"""What all processes settle together before a simulation does any work."""

from __future__ import annotations

import contextlib
import hashlib
import math
import os
import platform
from collections import Counter
from pathlib import Path

import jax
import numpy as np

from ..declare.outline import Outline, describe_difference, outline
from ..errors import InputError
from ..model import Model, program_of
from ..parallel.blocks import Blocks
from ..parallel.transport import Transport

_GROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def preflight(model: Model, blocks: Blocks, choices: Outline) -> None:
    """`choices` names what the schedule was built from, besides the model and the split."""
    split = {"the split": str(blocks.storage.decomposition.blocks)}
    require_agreement(blocks.transport, outline(model) | split, "loaded different models")
    with model._source.blame():
        _require_memory(model, blocks)


def require_agreement(transport: Transport, own: Outline, fault: str) -> None:
    digests = transport.allgather(hashlib.sha256(repr(own).encode()).digest())
    odd = next((rank for rank, digest in enumerate(digests) if digest != digests[0]), 0)
    if odd:
        outlines = transport.allgather(own if transport.process in (0, odd) else {})
        difference = describe_difference(outlines[0], outlines[odd], "on rank 0", f"on rank {odd}")
        raise InputError(
            f"the ranks {fault}: {difference or f'rank {odd} has its keys in another order'}",
            "Give every rank the same file and the same options.",
        )


def state_bytes(model: Model, blocks: Blocks) -> int:
    """Of all blocks: the fields, the scheme's arrays and the recorded definitions."""
    arrays = len(program_of(model).placements) * blocks.storage.decomposition.size
    return arrays * math.prod(blocks.storage.shape) * np.dtype(model.dtype).itemsize


def _require_memory(model: Model, blocks: Blocks) -> None:
    # Every process must reach one verdict, so each judges every host.
    hosts = blocks.transport.allgather((platform.node(), _memory()))
    each = state_bytes(model, blocks) / len(hosts)
    for (host, available), processes in Counter(hosts).items():
        if (needed := each * processes) > available:
            cells = " x ".join(str(axis.cells) for axis in model.grid.axes)
            raise InputError(
                f"{cells} cells need at least {needed / 2**30:,.1f} GiB of memory, "
                f"and {host or 'this host'} has {available / 2**30:,.1f} GiB",
                "Use fewer cells, or more hosts.",
                path=("grid",),
            )


def _memory() -> float:
    """Bytes: of the host, or of its container. An accelerator's allocator speaks for itself."""
    limits = [math.inf]
    if jax.default_backend() == "cpu":
        with contextlib.suppress(AttributeError, ValueError, OSError):
            limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
        for file in _GROUP_LIMITS:
            with contextlib.suppress(OSError, ValueError):
                limits.append(int(Path(file).read_text()))
    return min(limits)
