"""What a step of a model exchanges on a given split, as plain data for `halo plan`."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..declare.boundary import SIDE_NAMES
from ..exchange.decomposition import Decomposition
from ..exchange.plan import Halo
from .model import Model
from .stage import widest
from .stepping import field_of


def summarise(model: Model, decomposition: Decomposition) -> dict[str, Any]:
    program, grid = model._program, model.grid
    storage, itemsize = program.storage(decomposition), np.dtype(model.dtype).itemsize
    stages = [stage for stage in program.step if stage.halos]
    messages, sent, sent_bytes = (
        [],
        np.zeros(decomposition.size, int),
        np.zeros(decomposition.size, int),
    )
    for number, stage in enumerate(stages, start=1):
        for message in stage.plan(storage).messages:
            senders = message.sources[message.sources >= 0]
            sent[senders] += 1
            sent_bytes[senders] += message.elements * itemsize
            messages.append(
                {
                    "exchange": number,
                    "axis": grid.names[message.axis],
                    "fills": SIDE_NAMES[message.side],
                    "fields": [field_of(parcel.strip.array) for parcel in message.parcels],
                    "bytes": message.elements * itemsize,
                    "senders": len(senders),
                }
            )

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
        "messages": messages,
        "messages_per_step": int(sent.max()),
        "bytes_per_step": int(sent_bytes.max()),
        "total_messages_per_step": int(sent.sum()),
        "total_bytes_per_step": int(sent_bytes.sum()),
    }
