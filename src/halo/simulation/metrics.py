"""Gives each block its part of the metrics that vary along several axes."""

from __future__ import annotations

import functools
from typing import Any

import jax
from jax import Array
from numpy.typing import NDArray

from ..grid.metrics import Metric
from ..interpreter.graphs import metric_on_block
from ..parallel.blocks import Blocks
from ..program.program import Program


def load_metrics(program: Program, blocks: Blocks) -> dict[str, Array]:
    """Each is stored like an input, so that no compiled program holds the whole of it."""
    storage = blocks.storage

    def block_of(metric: Metric, rank: int) -> NDArray[Any]:
        position = dict(enumerate(storage.decomposition.position(rank)))
        return metric_on_block(metric, storage, position, program.model.dtype)

    with jax.ensure_compile_time_eval():
        return {
            metric.name: blocks.transport.place(functools.partial(block_of, metric))
            for metric in program.metrics
        }
