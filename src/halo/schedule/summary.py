"""What a step of a model exchanges on a given split, as plain data for `halo plan`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..exchange.plan import Halo, Message
from ..grid.topology import SIDE_NAMES
from ..model import Model, program_of
from ..parallel.decomposition import Decomposition
from ..program.stage import widest
from ..program.stepping import field_of, is_slope
from .rounds import plan_round
from .temporal_blocking import steps_per_exchange, storage_for


def summarise(model: Model, decomposition: Decomposition) -> dict[str, Any]:
    program, grid = program_of(model), model.grid
    backend = "xla" if model.run.backend == "xla" else "native"
    storage = storage_for(model, decomposition, backend)
    stages = [stage for stage in program.step if stage.halos]
    step = _traffic(model, decomposition, [stage.plan(storage).messages for stage in stages])
    steps, deep = steps_per_exchange(model, decomposition, backend), None
    if program.series:  # a run stops after every step to sample them
        steps = 1
    if steps > 1:
        deep = _traffic(model, decomposition, [plan_round(program, storage, steps).messages])

    halos: dict[str, list[Halo]] = {name: [] for name in model.fields}
    for stage in (*stages, program.constants):
        for array, halo in stage.halos.items():
            halos[field_of(array)].append(halo)
    return {
        "model": model.name,
        "blocks": decomposition.blocks,
        "block_cells": {
            name: [int(sizes.min()), int(sizes.max())]
            for name, sizes in zip(grid, decomposition.sizes, strict=True)
        },
        "block_shape": list(storage.shape),
        "widths": {
            name: dict(zip(grid, map(list, widest(each, len(grid))), strict=True))
            for name, each in halos.items()
        },
        "corners": [name for name, each in halos.items() if any(halo.corners for halo in each)],
        "exchanged_once": list(program.constants.halos),
        "exchanges_per_step": len(stages),
        "messages": step.pop("list"),
        **{f"{key}_per_step": value for key, value in step.items()},
        "steps_per_exchange": steps,
        "deep_exchange": deep,
    }


def _traffic(
    model: Model, decomposition: Decomposition, exchanges: Sequence[Sequence[Message]]
) -> dict[str, Any]:
    """Each message, then the totals of the busiest block and of all blocks."""
    listed, itemsize = [], np.dtype(model.dtype).itemsize
    sent, sent_bytes = np.zeros((2, decomposition.size), int)
    for number, messages in enumerate(exchanges, start=1):
        for message in messages:
            senders = message.sources[message.sources >= 0]
            sent[senders] += 1
            sent_bytes[senders] += message.elements * itemsize
            strips = [parcel.strip for parcel in message.parcels]
            listed.append(
                {
                    "exchange": number,
                    "axis": model.grid.names[message.axis],
                    "fills": SIDE_NAMES[message.side],
                    "fields": [*dict.fromkeys(_label(strip.array) for strip in strips)],
                    "layers": max(strip.shape[message.axis] for strip in strips),
                    "bytes": message.elements * itemsize,
                    "senders": len(senders),
                }
            )
    return {
        "list": listed,
        "messages": int(sent.max()),
        "bytes": int(sent_bytes.max()),
        "total_messages": int(sent.sum()),
        "total_bytes": int(sent_bytes.sum()),
    }


def _label(array: str) -> str:
    return "history" if is_slope(array) else field_of(array)
